package cli

import (
	"errors"

	"github.com/ncclrun/ncclrun/internal/command/report"
	"github.com/ncclrun/ncclrun/internal/job"
)

func reportCommand() subcommand {
	return subcommand{
		name:     "report",
		operands: "FILE...",
		summary:  "draw saved runs as one HTML page that works offline",
		about: "Each file is ncclrun's JSON, or the text or JSON of nccl-tests. " +
			"Those after the first are also compared with it. " +
			"A folder stands for the runs in it, such as a check from each night: the latest gives the verdict.",
		examples: []string{
			"ncclrun report run.json",
			"ncclrun report before.log after.json -o upgrade.html",
			"ncclrun report nightly/ -o fleet.html",
		},
		alone:  true,
		define: defineReport,
	}
}

func defineReport(in *invocation) prepareFunc {
	page := new(report.Page)
	pageFile := in.mainOutputFlag("report.html", "the `file` to write", page.Write)
	in.commonFlags()

	return func(paths []string) (runFunc, error) {
		if len(paths) == 0 || pageFile.path == "" {
			return nil, errors.New("give the files or the folder to draw: ncclrun report FILE... -o report.html")
		}
		if err := in.protectInputs(report.Files(paths)...); err != nil {
			return nil, err
		}

		options := report.Options{Inputs: paths, Output: pageFile.path}
		return func(j *job.Job) error { return report.Run(j, options, page) }, nil
	}
}
