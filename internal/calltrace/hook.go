// Package calltrace records the CUDA, NCCL and MPI calls that the raw bindings make.
package calltrace

import (
	"fmt"
	"sync/atomic"
	"time"
)

// Symbol is a C function, under the name that is really called.
type Symbol struct {
	Library string // "CUDA", "NCCL" or "MPI"
	Name    string
}

// Sink receives each finished call, on the goroutine that made it.
type Sink interface {
	Called(symbol *Symbol, start, end time.Duration)
}

var (
	sink  atomic.Pointer[Sink]
	epoch = time.Now()
)

// Call is a C call in progress.
type Call struct {
	symbol *Symbol
	start  time.Duration
}

// Begin goes just before a C call, and End just after: defer symbol.Begin().End().
func (s *Symbol) Begin() Call {
	if sink.Load() == nil {
		return Call{}
	}
	return Call{s, time.Since(epoch)}
}

// End reports the call, if tracing was on when it began.
func (c Call) End() {
	if c.symbol == nil {
		return
	}
	if to := sink.Load(); to != nil {
		(*to).Called(c.symbol, c.start, time.Since(epoch))
	}
}

// EnterPhase ends the phase before, and starts another. detail may be nil.
func EnterPhase(string, fmt.Stringer) {}
