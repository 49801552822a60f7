// Package compare is the command that shows how two saved runs differ, and fails on a regression.
package compare

import (
	"io"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Options name the two files, and say how strictly they are compared.
type Options struct {
	Before, After string
	comparison.Rules
}

// Run compares the files, records what it found, and prints the comparison.
func Run(j *job.Job, options Options, stdout io.Writer) error {
	before, err := runfile.Load(options.Before)
	if err != nil {
		return err
	}
	after, err := runfile.Load(options.After)
	if err != nil {
		return err
	}
	compared, err := options.Compare(before, after)
	if err != nil {
		return err
	}

	j.Record(func(report *result.Report) {
		report.Comparison = compared
		report.Backend = after.Runs[0].Backend
		report.Findings = append(report.Findings, compared.Findings...)
		report.Notes = append(report.Notes, compared.Notes...)
	})
	j.Print(func() { err = compared.Print(stdout) })
	return err
}
