// Package calltrace records the CUDA, NCCL and MPI calls that the raw bindings make.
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

var (
	active atomic.Pointer[Recorder]
	epoch  = time.Now()
)

// On reports whether calls are being recorded.
func On() bool { return active.Load() != nil }

// Now is the time on the trace's clock.
func Now() time.Duration { return time.Since(epoch) }

// Call is a C call in progress.
type Call struct {
	symbol *Symbol
	start  time.Duration
}

// Begin goes just before a C call, and End just after: defer symbol.Begin().End().
func (s *Symbol) Begin() Call {
	if !On() {
		return Call{}
	}
	return Call{s, Now()}
}

// End reports the call, if tracing was on when it began.
func (c Call) End() {
	if c.symbol == nil {
		return
	}
	if r := active.Load(); r != nil {
		r.called(c.symbol, c.start, Now())
	}
}

// EnterPhase ends the phase before, and starts another, which is an NVTX range too. detail may be nil.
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
		r.enter(name)
	}
}

// OnDevice records the time that a rank's device spent on an operation.
func OnDevice(rank int, name string, start, took time.Duration) {
	if r := active.Load(); r != nil {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.addSpan(Span{Track: fmt.Sprintf("device of rank %d", rank), Name: name, Start: start, End: start + took})
	}
}
