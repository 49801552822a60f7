// Package status is the command that asks a running NCCL job, through NCCL's RAS service, whether it is stuck.
package status

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/inspect/ras"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Options say whom to ask, and how often.
type Options struct {
	Client ras.Client
	// Interval is the time between two looks at the job.
	Interval time.Duration
	// Watch keeps looking until the job ends, or the user interrupts.
	Watch bool
	// NoDiagnostics leaves out NCCL's own checks.
	NoDiagnostics bool
}

// Configure leaves signals to Run, because an interrupt is how a watch normally ends.
// It also drops the job's closing lines, since Run prints a verdict with each look.
func Configure(config *job.Config) {
	config.OwnSignals = true
	config.Conclude = nil
}

// Address completes the address that the user gave. If there is none, it takes the one that NCCL itself would use.
func Address(given string) (string, error) {
	if given == "" {
		given = ncclenv.Resolve(ncclenv.Local(), 0).Get("NCCL_RAS_ADDR")
	}
	return ras.Address(given)
}

// Run prints each look at the job. The report keeps the last one.
func Run(j *job.Job, options Options, stdout io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	save := func(look result.RAS, findings []result.Finding) {
		j.Record(func(report *result.Report) {
			report.RAS = &look
			report.Findings = findings
		})
	}
	o := observer{options: options, recordings: recordings{read: readLocal}, save: save, print: j.Print, out: stdout}
	ended, err := o.run(ctx)
	if !ended {
		return err
	}

	j.Note("The job ended while it was watched.")
	j.Print(func() { _, err = fmt.Fprintln(stdout, "The job has ended.") })
	return err
}
