// Package calltrace records the CUDA, NCCL and MPI calls that the raw bindings make, and writes them as a timeline
// or a summary.
package calltrace

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/internal/sys/nvtx"
)

// Symbol is a C function, under the name that is really called.
type Symbol struct {
	Library string // "CUDA", "NCCL" or "MPI"
	Name    string
}

// active is the running Recorder, or nil. It belongs to the process because the raw bindings, like the C calls that
// they wrap, take no argument that could carry it.
var active atomic.Pointer[Recorder]

// epoch is the zero of the trace's clock.
var epoch = time.Now()

// On reports whether calls are being recorded.
func On() bool { return active.Load() != nil }

// Now returns the time on the trace's clock.
func Now() time.Duration { return time.Since(epoch) }

// Call is a C call in progress.
type Call struct {
	symbol *Symbol // It is nil if tracing was off when the call began.
	start  time.Duration
}

// Begin goes just before a C call, and End just after: defer symbol.Begin().End().
func (s *Symbol) Begin() Call {
	if !On() {
		return Call{}
	}
	return Call{symbol: s, start: Now()}
}

// End records the call, if tracing was on when it began and still is.
func (c Call) End() {
	if c.symbol == nil {
		return
	}
	if r := active.Load(); r != nil {
		r.addCall(c.symbol, c.start, Now())
	}
}

// EnterPhase ends the current phase and starts another, which is an NVTX range too.
// detail may be nil, and is formatted only if a trace or a profiler will show it.
func EnterPhase(name string, detail fmt.Stringer) {
	r := active.Load()
	if r == nil && !nvtx.Attached() {
		return
	}
	if detail != nil {
		name += ": " + detail.String()
	}

	nvtx.Enter(name)
	if r != nil {
		r.enterPhase(name)
	}
}

// OnDevice records the time that a rank's device spent on an operation.
func OnDevice(rank int, name string, start, took time.Duration) {
	r := active.Load()
	if r == nil {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.addSpan(Span{Track: fmt.Sprintf("device of rank %d", rank), Name: name, Start: start, End: start + took})
}
