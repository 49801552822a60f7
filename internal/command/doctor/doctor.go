// Package doctor is the command that examines each host, and compares the hosts. Package hostcheck has the checks.
package doctor

import (
	"io"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Options say how much is printed.
type Options struct {
	// All shows every host in full, however many there are.
	All bool
}

// Configure drops the job's closing lines, since Run prints the findings and the verdict itself.
func Configure(config *job.Config) { config.Conclude = nil }

// Run examines the hosts and prints the outcome. Every process calls it.
func Run(j *job.Job, devices plan.Devices, options Options, stdout io.Writer) error {
	exam, err := measure.Examine(j, devices)
	if err != nil || !j.IsLeader() {
		return err
	}

	j.Record(func(report *result.Report) { report.Notes = append(report.Notes, exam.Unchecked...) })
	for _, finding := range j.Snapshot().Findings {
		if finding.Kind == result.RanAlone { // The report has it already, but only the exam's findings are printed.
			exam.Findings = append(exam.Findings, finding)
		}
	}
	j.Print(func() { err = exam.Print(stdout, options.All) })
	return err
}
