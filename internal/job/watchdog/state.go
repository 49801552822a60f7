package watchdog

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// State is a process's answer to a roll call.
type State struct {
	Phase  string
	Detail string
	// Step counts the steps that the process has entered, and Idle is the time since it last made progress.
	Step    uint64
	Idle    time.Duration
	Failure *Failure `json:",omitempty"`
	// Warnings are NCCL's, from a process that has stalled.
	Warnings string `json:",omitempty"`
	// Aside says that the process has no part in the work that it waits for.
	Aside bool `json:",omitempty"`
	// Writing names the outputs that the process is writing.
	Writing string `json:",omitempty"`
}

// Activity says what the process is doing, for use after "in".
func (s State) Activity() string {
	if s.Detail == "" {
		return "phase " + s.Phase
	}
	return fmt.Sprintf("phase %s (%s)", s.Phase, s.Detail)
}

// Failure is an error in a form that can be sent to another process.
type Failure struct {
	Code    exit.Code
	Message string
	// Culprits lists the processes at fault, if the message names them itself.
	Culprits []int `json:",omitempty"`
}

// culpritsError is an error that knows which processes are at fault.
type culpritsError interface {
	error
	Ranks() []int
}

// FailureOf converts an error.
func FailureOf(err error) *Failure {
	f := &Failure{Code: exit.CodeOf(err), Message: err.Error()}
	if named, ok := errors.AsType[culpritsError](err); ok {
		f.Culprits = named.Ranks()
	}
	return f
}

// IsInterruption reports whether an exit code stands for a signal.
func IsInterruption(code exit.Code) bool { return code > exit.SignalBase && code != exit.Usage }

// isSignal reports whether the failure, which may be nil, is that signal.
func (f *Failure) isSignal(signal syscall.Signal) bool {
	return f != nil && f.Code == exit.SignalBase+exit.Code(signal)
}

func (f *Failure) kind() string {
	if IsInterruption(f.Code) {
		return "interrupted"
	}
	return f.Code.Kind()
}

// Finding reports the failure, and blames no one.
func (f *Failure) Finding() result.Finding {
	return result.Finding{Severity: result.Error, Kind: f.kind(), Message: f.Message}
}
