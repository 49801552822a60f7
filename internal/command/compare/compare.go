// Package compare is the command that shows how two saved runs differ, and fails on a regression.
package compare

import (
	"io"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Options name what is compared, and say how strictly.
type Options struct {
	// Before is a file, or a folder of earlier runs. After is a file, or a folder that stands for its latest run.
	Before, After string
	// History says that Before is a folder. After may then be empty, for the latest run in it.
	History bool
	comparison.Rules
}

// Run compares the files, records what it found, and prints the comparison.
func Run(j *job.Job, options Options, stdout io.Writer) error {
	if options.History {
		return runHistory(j, options, stdout)
	}
	before, err := runfile.Load(options.Before)
	if err != nil {
		return err
	}
	after, err := loadRun(options.After)
	if err != nil {
		return err
	}
	compared, err := options.Compare(before, after)
	if err != nil {
		return err
	}
	return show(j, compared, after, stdout)
}

func show(j *job.Job, compared *comparison.Comparison, after runfile.File, stdout io.Writer) (err error) {
	j.Record(func(report *result.Report) {
		report.Comparison = compared
		report.Backend = after.Runs[0].Backend
		report.Findings = append(report.Findings, compared.Findings...)
		report.Notes = append(report.Notes, compared.Notes...)
	})
	j.Print(func() { err = compared.Print(stdout) })
	return err
}
