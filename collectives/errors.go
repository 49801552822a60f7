package collectives

import (
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// The errors to look for with errors.Is.
var (
	// ErrClosed is the use of anything after it was closed, or of a communicator that was finalized or aborted.
	ErrClosed = gpu.ErrClosed
	// ErrInvalid is an argument that was refused before NCCL was called.
	ErrInvalid = errors.New("invalid argument")
	// ErrNotAvailable is a window or pointer that NCCL cannot give on this hardware. It matches errors.ErrUnsupported.
	ErrNotAvailable error = notAvailableError{}
)

type notAvailableError struct{}

func (notAvailableError) Error() string { return "not available here" }
func (notAvailableError) Unwrap() error { return errors.ErrUnsupported }

// invalid formats an error that matches ErrInvalid.
func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// Error is a call that NCCL failed. Find it with errors.As.
type Error struct {
	Call   string // NCCL's function, such as "ncclAllReduce"
	Code   int    // the ncclResult_t, such as CodeRemoteError
	Text   string // NCCL's description of Code
	Detail string // the last warning that NCCL gave in this process, if any, which usually names the cause
}

// The values of Error.Code. No Error has ncclInProgress, since this package waits for such a call to finish.
const (
	CodeUnhandledCUDAError = 1 // A call of CUDA's failed.
	CodeSystemError        = 2 // A call of the system's or the network's failed.
	CodeInternalError      = 3 // NCCL has a bug, or its memory is corrupt.
	CodeInvalidArgument    = 4 // An argument has a wrong value.
	CodeInvalidUsage       = 5 // The calls or the settings do not fit together.
	CodeRemoteError        = 6 // A peer has ended, or the network to it has failed.
	CodeTimeout            = 8 // One of NCCL's own time limits has passed. Older releases never give it.
)

// Error gives the call, NCCL's description, and the warning.
func (e *Error) Error() string { return (*nccl.Error)(e).Error() }

// Is lets the ncclrun command choose its exit code. To tell one failure from another, compare Code.
func (e *Error) Is(target error) bool { return (*nccl.Error)(e).Is(target) }

// VersionError is a feature that the loaded NCCL is too old for. It matches errors.ErrUnsupported.
type VersionError struct {
	Feature string  // what was asked for, such as "shrinking a communicator"
	Needs   Version // the first release that has it
	Loaded  Version // the release in use
}

// Error names the feature and both releases.
func (e *VersionError) Error() string {
	raw := nccl.VersionError{Feature: e.Feature, Needs: nccl.Version(e.Needs), Loaded: nccl.Version(e.Loaded)}
	return raw.Error()
}

// Unwrap gives errors.ErrUnsupported.
func (e *VersionError) Unwrap() error { return errors.ErrUnsupported }

// publicError turns an error of the raw binding into this package's type for it, and leaves any other alone.
func publicError(err error) error {
	switch raw := err.(type) { //nolint:errorlint // The binding converts its errors before anything wraps them.
	case *nccl.Error:
		return (*Error)(raw)
	case *nccl.VersionError:
		return &VersionError{Feature: raw.Feature, Needs: Version(raw.Needs), Loaded: Version(raw.Loaded)}
	}
	return err
}

// unlessInProgress drops the answer by which a non-blocking communicator says that a call has begun well.
func unlessInProgress(err error) error {
	if errors.Is(err, nccl.ErrInProgress) {
		return nil
	}
	return err
}
