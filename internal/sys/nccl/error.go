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
	Text   string // NCCL's description of Code
	Detail string // the last warning that NCCL gave in this process, if any
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Call + ": " + e.Text
	}
	// NCCL's advice to run again for the warning is noise when the warning follows.
	text, _, _ := strings.Cut(e.Text, " (run with")
	return e.Call + ": " + text + ": " + e.Detail
}

// Is marks e as an error of NCCL, which decides the exit code of a command that it ends.
func (e *Error) Is(target error) bool { return target == exit.ErrNCCL }

// LastWarning is the last warning that NCCL gave in this process, or empty if ClearLastWarning has seen it.
func (l *Library) LastWarning() string {
	warning := l.readWarning()
	if warning == l.clearedWarning.Load() {
		return ""
	}
	return warning
}

// ClearLastWarning keeps the last warning, which did no harm, from being shown as the cause of a later error.
// NCCL has no call that clears it.
func (l *Library) ClearLastWarning() { l.clearedWarning.Store(l.readWarning()) }

// readWarning gives NCCL's last warning on one line.
func (l *Library) readWarning() string {
	t, _ := l.target(getLastError, 0) // Every release has it.
	defer getLastError.Begin().End()
	return strings.Join(strings.Fields(C.GoString(C.lastError(t))), " ")
}

// check turns the status of a call of f into an error.
func (l *Library) check(f *Function, status C.int) error {
	switch status {
	case 0:
		return nil
	case C.IN_PROGRESS:
		return ErrInProgress
	}

	t, _ := l.target(getErrorString, 0) // Every release has it.
	return l.converted(&Error{
		Call:   f.Name,
		Code:   int(status),
		Text:   C.GoString(C.errorString(t, status)),
		Detail: l.LastWarning(),
	})
}

// converted applies the conversion that OpenWith was given.
func (l *Library) converted(err error) error {
	if l.convert == nil {
		return err
	}
	return l.convert(err)
}
