package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/jobtrace"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// tracing is the flags that record calls.
type tracing struct {
	file    *output
	summary bool
	trace   *jobtrace.Trace
}

func (t *tracing) flags(in *invocation) {
	t.file = in.outputFlag("trace", "", "record every CUDA, NCCL and MPI call in this `file`, for Perfetto", func(out io.Writer, _ *result.Report) error {
		return calltrace.WriteChrome(out, t.trace.Recordings())
	})
	in.flags.BoolVar(&t.summary, "trace-summary", false, "print the time spent in each such call")
}

func (t *tracing) attach(config *job.Config, stdout io.Writer) {
	on := t.summary || t.file != nil && t.file.path != ""
	if config.Arguments["tracing"] = fmt.Sprint(on); !on {
		return
	}
	t.trace = jobtrace.Start()
	config.Collect = t.trace.Collect
	conclude := config.Conclude
	config.Conclude = func(report *result.Report) (err error) {
		if !t.trace.Collected() {
			report.Note("The job ended before the traces could be collected, so the trace is that of the reporting rank alone.")
		}
		if conclude != nil {
			err = conclude(report)
		}
		if !t.summary || report.ExitCode == int(exit.Usage) {
			return err
		}
		fmt.Fprintln(stdout)
		return cmp.Or(err, calltrace.WriteSummary(stdout, t.trace.Recordings()))
	}
}
