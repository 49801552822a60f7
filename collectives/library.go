// Package collectives is NCCL for Go: communicators, collectives, groups, windows and one-sided calls.
//
// libnccl is opened at run time, and any release from 2.18 on will do. A feature that it lacks is refused with a
// [*VersionError]. Everything may be called from any goroutine; none needs runtime.LockOSThread.
//
// The package does not use MPI. Anything that can broadcast a few bytes can start a communicator: see [World] and [ID].
//
// NCCL needs thread stacks of 8 MiB, and `ulimit -s unlimited` gives them only 2. So in a program that imports this
// package, the default stack of a new thread is at least 8 MiB.
package collectives

import (
	"sync"
	"sync/atomic"

	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Version is a release as NCCL codes it: 2.28.3 is 22803.
type Version int

// String formats v as 2.28.3, or as 2.28 if its patch level is 0.
func (v Version) String() string { return nccl.Version(v).String() }

// Require gives a [*VersionError] if the feature needs a later release than v.
func (v Version) Require(feature string, needs Version) error {
	if v >= needs {
		return nil
	}
	return &VersionError{Feature: feature, Needs: needs, Loaded: v}
}

// Library is the libnccl of this process.
type Library struct {
	Path    string
	Version Version
}

// A process has one NCCL, because NCCL keeps its groups and its settings in globals.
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
	return Library{Path: lib.Path, Version: Version(lib.Version)}, nil
}

func load(path string) (*nccl.Library, error) {
	if lib := loaded.Load(); lib != nil && path == "" {
		return lib, nil
	}

	loading.Lock()
	defer loading.Unlock()
	opened, err := nccl.OpenWith(path, publicError)
	if err != nil {
		return nil, err
	}

	inUse := loaded.Load()
	if inUse == nil {
		loaded.Store(opened)
		return opened, nil
	}
	if path != "" && inUse.Path != opened.Path {
		return nil, invalid("%s is already in use, and a process has one NCCL: call Load first", inUse.Path)
	}
	return inUse, nil
}

// LastWarning is the last thing that NCCL warned of since a communicator was last made, or empty.
func LastWarning() string {
	if lib := loaded.Load(); lib != nil {
		return lib.LastWarning()
	}
	return ""
}
