package command

import (
	"cmp"
	"fmt"
	"io"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/jobtrace"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// Tracing records a command's calls of CUDA, NCCL and MPI.
type Tracing struct {
	// Summary asks for the time spent in each call to be printed after the results.
	Summary bool

	trace *jobtrace.Trace
}

// Start begins to record, and has the job collect every process's calls at its end.
// It adds to config.Annotate and config.Conclude, so the command must have set those already.
func (t *Tracing) Start(config *job.Config, stdout io.Writer) {
	t.trace = jobtrace.Start(bootstrap.Launch(config.Start.Launch()))
	config.Collect = t.trace.Collect
	config.Annotate = t.withNote(config.Annotate)
	if t.Summary {
		config.Conclude = t.withSummary(config.Conclude, stdout)
	}
}

// WriteFile writes the recorded calls in the format that Perfetto reads.
func (t *Tracing) WriteFile(out io.Writer, _ *result.Report) error {
	return calltrace.WriteChrome(out, t.trace.Recordings())
}

// withNote gives a function that calls annotate, which may be nil, and then notes whether the trace is incomplete.
func (t *Tracing) withNote(annotate func(*result.Report)) func(*result.Report) {
	return func(report *result.Report) {
		if annotate != nil {
			annotate(report)
		}
		if !t.trace.Collected() {
			report.Note("The job ended before the traces could be collected, " +
				"so the trace is that of the reporting rank alone.")
		}
	}
}

// withSummary gives a function that calls conclude, which may be nil, and then prints the summary.
func (t *Tracing) withSummary(conclude func(*result.Report) error, stdout io.Writer) func(*result.Report) error {
	return func(report *result.Report) error {
		var concludeErr error
		if conclude != nil {
			concludeErr = conclude(report)
		}
		if report.ExitCode == int(exit.Usage) {
			return concludeErr
		}

		fmt.Fprintln(stdout)
		summaryErr := calltrace.WriteSummary(stdout, t.trace.Recordings())
		return cmp.Or(concludeErr, summaryErr)
	}
}
