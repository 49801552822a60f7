// Package trace records every CUDA, NCCL and MPI call that this module's packages make in a process.
// It cannot see calls made inside those libraries.
package trace

import (
	"io"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// Trace is a recording in progress, or one that has stopped.
type Trace struct{ recorder *calltrace.Recorder }

// Start records from now on, and replaces any trace that is running. It keeps the first maxEvents calls, at 24 bytes
// each. Later calls are still counted in the summary.
func Start(maxEvents int) *Trace { return &Trace{recorder: calltrace.Start(max(maxEvents, 0))} }

// Phase ends the current phase and starts another, in which the calls from now on are nested.
// A phase is also an NVTX range, which a profiler shows even when no trace is running.
func Phase(name string) { calltrace.EnterPhase(name, nil) }

// Stop ends the recording. It may be called more than once.
func (t *Trace) Stop() { t.recorder.Stop() }

// WriteChrome stops the trace, and writes it as the JSON that Perfetto opens.
func (t *Trace) WriteChrome(out io.Writer) error {
	return calltrace.WriteChrome(out, []*calltrace.Recording{t.recorder.Stop()})
}

// WriteSummary stops the trace, and prints a line for each function that was called.
func (t *Trace) WriteSummary(out io.Writer) error {
	return calltrace.WriteSummary(out, []*calltrace.Recording{t.recorder.Stop()})
}
