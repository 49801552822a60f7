package cli

import (
	"errors"
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/compare"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
)

func compareCommand() subcommand {
	return subcommand{
		name:     "compare",
		operands: "BEFORE AFTER | DIR [RUN]",
		summary:  "hold a saved run to another, or to a folder of nights, and fail on a regression",
		about: "Each file is ncclrun's JSON, or the text or JSON of nccl-tests. " +
			"With repeats (-N or -I 1) on both sides, noise is told from change by a test. " +
			"A run that failed, was cut short or measured nothing does not pass, on either side. " +
			"Given a folder of nightly checks, it holds each host, GPU and rail of RUN, or of the latest check, " +
			"to its own past.",
		examples: []string{
			"ncclrun compare last-week.json today.json",
			"ncclrun compare all_reduce_perf.log run.json --tolerance 3%",
			"ncclrun compare --history nightly/ tonight.json --exclude-file bad-hosts",
		},
		common: []string{"tolerance"},
		alone:  true,
		define: defineCompare,
	}
}

func defineCompare(in *invocation) prepareFunc {
	var options compare.Options
	in.config.Conclude = in.concludeComparison

	in.flags.Var((*percent)(&options.Tolerance), "tolerance",
		"how much slower still passes (10%; 5% with repeats; 4% against a part's past)")
	in.allowDifferentFlag(&options.AllowDifferent)
	dir := in.historyFlags()
	in.commonFlags()

	return func(paths []string) (runFunc, error) {
		if in.flags.Changed("history") {
			paths = append([]string{*dir}, paths...)
		}
		if err := in.protectRuns(paths); err != nil {
			return nil, err
		}

		options.History = in.flags.Changed("history") || len(paths) > 0 && runfile.IsFolder(paths[0])
		switch {
		case options.History && (len(paths) > 2 || slices.Contains(paths, "")):
			return nil, errors.New("give a folder, and at most one run: ncclrun compare --history DIR [RUN]")
		case options.History:
		case len(paths) != 2:
			return nil, errors.New("give two files: ncclrun compare BEFORE AFTER; or a folder of nightly runs")
		case in.asksForHostFiles():
			return nil, errors.New("only a history names hosts: give --history DIR, or drop the files of hosts")
		}

		options.Before = paths[0]
		if len(paths) == 2 {
			options.After = paths[1]
		}
		return func(j *job.Job) error { return compare.Run(j, options, in.stdout) }, nil
	}
}
