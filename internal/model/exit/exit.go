// Package exit ties errors to the exit codes that the command documents.
package exit

import (
	"context"
	"errors"
	"fmt"
)

// Code is a process exit code.
type Code int

// The exit codes. An interrupted run exits with 128 plus the signal's number.
const (
	OK          Code = 0
	Internal    Code = 1 // also MPI, launcher and file errors
	CUDA        Code = 2
	NCCL        Code = 3
	Timeout     Code = 4 // also a rank that is absent or lost
	Unsupported Code = 5 // also too few GPUs
	DeviceAPI   Code = 6
	BadVerdict  Code = 7
	Usage       Code = 255
)

// SignalBase plus a signal's number is the exit code of a process or job that the signal ended.
const SignalBase = 128

var kinds = map[Code]string{
	Internal:    "error",
	CUDA:        "cuda_error",
	NCCL:        "nccl_error",
	Timeout:     "timeout",
	Unsupported: "unsupported",
	DeviceAPI:   "device_api",
	BadVerdict:  "bad_verdict",
	Usage:       "usage",
}

// Kind returns the kind of the finding that reports a failure with this code.
func (c Code) Kind() string { return kinds[c] }

// Under errors.Is, every error of the CUDA driver matches ErrCUDA, and every error of NCCL matches ErrNCCL.
// That lets this package classify them without importing the bindings, which need cgo.
var (
	ErrCUDA = errors.New("an error of the CUDA driver")
	ErrNCCL = errors.New("an error of NCCL")
)

// ErrLost is matched by the error for a process that has left the job. Like a stall, that gives Timeout.
var ErrLost = errors.New("a rank has left the job")

// codedError is an error that carries its exit code.
type codedError struct {
	error
	code Code
}

func (e codedError) Unwrap() error { return e.error }

// Errorf formats an error that ends the command with code. The text should give the cause, then the fix.
func Errorf(code Code, format string, args ...any) error {
	return codedError{error: fmt.Errorf(format, args...), code: code}
}

// CodeOf gives the exit code for err: that of the outermost Errorf in its chain, or else the one its type implies.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, ErrLost):
		return Timeout
	case errors.Is(err, errors.ErrUnsupported):
		return Unsupported
	case errors.Is(err, ErrNCCL):
		return NCCL
	case errors.Is(err, ErrCUDA):
		return CUDA
	}
	return Internal
}
