package cli

import (
	"errors"

	"github.com/ncclrun/ncclrun/internal/command/compare"
	"github.com/ncclrun/ncclrun/internal/job"
)

func compareCommand() subcommand {
	return subcommand{
		name:     "compare",
		operands: "BEFORE AFTER",
		summary:  "show how two saved runs differ, and fail on a regression",
		about: "Each file is ncclrun's JSON, or the text or JSON of nccl-tests. " +
			"With repeats (-N or -I 1) on both sides, noise is told from change by a test. " +
			"A run that failed, was cut short or measured nothing does not pass, on either side.",
		examples: []string{
			"ncclrun compare last-week.json today.json",
			"ncclrun compare all_reduce_perf.log run.json --tolerance 3%",
		},
		alone:  true,
		define: defineCompare,
	}
}

func defineCompare(in *invocation) prepareFunc {
	var options compare.Options
	in.config.Conclude = in.table.Remarks

	in.flags.Var((*percent)(&options.Tolerance), "tolerance", "how much slower still passes (10%, or 5% with repeats)")
	in.allowDifferentFlag(&options.AllowDifferent)
	in.commonFlags()

	return func(paths []string) (runFunc, error) {
		if len(paths) != 2 {
			return nil, errors.New("give two files: ncclrun compare BEFORE AFTER")
		}
		if err := in.protectInputs(paths...); err != nil {
			return nil, err
		}

		options.Before, options.After = paths[0], paths[1]
		return func(j *job.Job) error { return compare.Run(j, options, in.stdout) }, nil
	}
}
