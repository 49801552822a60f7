package nccl

/*
#include "shim.h"

static const char *errorString(Target t, int status) { return CALL(ncclGetErrorString, status); }
static const char *lastError(Target t) { return CALL(ncclGetLastError, NULL); }
*/
import "C"

import (
	"errors"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

var (
	getErrorString = core("ncclGetErrorString")
	getLastError   = core("ncclGetLastError")
)

// ErrInProgress is a non-blocking communicator's answer until a call has finished. It is never wrapped.
var ErrInProgress = errors.New("NCCL operation in progress")

// Error is a failed NCCL call.
type Error struct {
	Call   string // such as ncclAllReduce
	Code   int    // the ncclResult_t
	Text   string // NCCL's words for Code
	Detail string // the last warning that NCCL gave in this process, if any
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Call + ": " + e.Text
	}
	// With the warning at hand, the advice to run again for it is noise.
	text, _, _ := strings.Cut(e.Text, " (run with")
	return e.Call + ": " + text + ": " + e.Detail
}

// Is marks e as an error of NCCL, which decides the exit code of a command that it ends.
func (e *Error) Is(target error) bool { return target == exit.ErrNCCL }

// LastError is the last warning that NCCL gave in this process, unless that was forgiven.
func (l *Library) LastError() string {
	if last := l.lastError(); last != l.forgiven.Load() {
		return last
	}
	return ""
}

// ClearLastWarning keeps the last warning, which did no harm, from passing for the cause of a later error.
func (l *Library) ClearLastWarning() { l.forgiven.Store(l.lastError()) }

func (l *Library) lastError() string {
	t, _ := l.target(getLastError, 0)
	defer getLastError.Begin().End()
	return strings.Join(strings.Fields(C.GoString(C.lastError(t))), " ")
}

func (l *Library) check(f *Function, status C.int) error {
	switch status {
	case 0:
		return nil
	case C.IN_PROGRESS:
		return ErrInProgress
	}
	t, _ := l.target(getErrorString, 0)
	return &Error{Call: f.Name, Code: int(status), Text: C.GoString(C.errorString(t, status)), Detail: l.LastError()}
}

// call makes one traced call of f.
func (l *Library) call(f *Function, context uintptr, wrapper func(C.Target) C.int) error {
	t, err := l.target(f, context)
	if err != nil {
		return err
	}
	traced := f.Begin()
	status := wrapper(t)
	traced.End()
	return l.check(f, status)
}
