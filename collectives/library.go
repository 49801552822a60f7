// Package collectives is NCCL for Go: communicators, collectives, groups, windows and one-sided calls.
//
// libnccl is opened at run time, and any release from 2.18 on will do. A feature that it lacks is refused with a
// *VersionError. Everything may be called from any goroutine; none needs runtime.LockOSThread.
//
// The package does not use MPI. Anything that can broadcast a few bytes can start a communicator: see World and ID.
package collectives

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Version is a release as NCCL codes it: 2.28.3 is 22803.
type Version = nccl.Version

// Error is a failed NCCL call: its name (Call), the ncclResult_t (Code, Text), and NCCL's last warning (Detail).
type Error = nccl.Error

// VersionError says that a Feature Needs a later release than the one Loaded. It matches errors.ErrUnsupported.
type VersionError = nccl.VersionError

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

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// Library is the libnccl of this process.
type Library struct {
	Path    string
	Version Version
}

var (
	loading sync.Mutex
	loaded  atomic.Pointer[nccl.Library]
)

// Load opens libnccl at path, which is the file or an install's folder. With an empty path it gives the library that is
// already open, or else looks in NCCL_HOME and then on the loader's path, as the first use of the package would.
// If there is none, the error lists the places tried and matches errors.ErrUnsupported.
func Load(path string) (Library, error) {
	lib, err := load(path)
	if err != nil {
		return Library{}, err
	}
	return Library{lib.Path, lib.Version}, nil
}

func load(path string) (*nccl.Library, error) {
	if lib := loaded.Load(); lib != nil && path == "" {
		return lib, nil
	}
	loading.Lock()
	defer loading.Unlock()
	lib, err := nccl.Open(path)
	if err != nil {
		return nil, err
	}
	if !loaded.CompareAndSwap(nil, lib) && path != "" && loaded.Load().Path != lib.Path {
		return nil, invalid("%s is already in use, and a process has one NCCL: call Load first", loaded.Load().Path)
	}
	return loaded.Load(), nil
}

// LastWarning is the last thing that NCCL warned of since a communicator was last made, or empty.
func LastWarning() string {
	if lib := loaded.Load(); lib != nil {
		return lib.LastError()
	}
	return ""
}
