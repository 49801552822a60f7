// Package nccl is the raw binding to libnccl, which it opens at run time. It checks no argument and takes no lock:
// package collectives does both.
//
// Importing it raises the stacks of the process's threads to 8 MiB, which NCCL needs (see stack.c).
package nccl

/*
#cgo LDFLAGS: -ldl -lpthread
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include "shim.h"

// The loader's message belongs to the thread, so it is copied at once.
static void *openLibrary(const char *path, char **why) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) *why = strdup(dlerror());
  return library;
}

static const char *fileOf(uintptr_t function) {
  Dl_info info;
  return dladdr((void *)function, &info) ? info.dli_fname : "";
}

static int getVersion(Target t) {
  int version = 0;
  CALL(ncclGetVersion, &version);
  return version;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

const soname = "libnccl.so.2"

var getVersion = core("ncclGetVersion")

// Library is a loaded libnccl. It is never unloaded.
type Library struct {
	Path    string
	Version Version

	addresses      []C.uintptr_t     // of each of functions, or 0 for one that this release lacks
	convert        func(error) error // see OpenWith; it may be nil
	clearedWarning atomic.Value      // the string that ClearLastWarning last saw

	readBlocking     sync.Once
	blockingVariable int // the value of NCCL_COMM_BLOCKING
}

// NotFoundError lists where libnccl was looked for, each place with what was wrong. It matches errors.ErrUnsupported.
type NotFoundError struct{ Tried []string }

func (e *NotFoundError) Error() string {
	const format = "cannot load NCCL (%s). Tried %s. Install NCCL, or set NCCL_HOME to the folder that holds lib/%[1]s"
	return fmt.Sprintf(format, soname, strings.Join(e.Tried, "; "))
}

func (e *NotFoundError) Unwrap() error { return errors.ErrUnsupported }

// Open loads the library at path, a file or a folder. With no path it tries NCCL_HOME, then the loader's path,
// then the copy that pip installed for PyTorch.
func Open(path string) (*Library, error) { return OpenWith(path, nil) }

// OpenWith is Open for a caller that has error types of its own. Each *Error and *VersionError that the library or
// its communicators would give passes through convert first, also when a recorded call is replayed.
func OpenWith(path string, convert func(error) error) (*Library, error) {
	var tried []string
	for place := range searchOrder(path) {
		handle, why := dlopen(place)
		if handle != nil {
			return newLibrary(handle, place, convert)
		}
		shown := place
		if place == soname {
			shown = fmt.Sprintf("the loader's path, with LD_LIBRARY_PATH=%q", os.Getenv("LD_LIBRARY_PATH"))
		}
		tried = append(tried, fmt.Sprintf("%s (%s)", shown, why))
		if !isAbsent(place, why) {
			// The library that the user meant is broken, and another must not silently replace it.
			return nil, &NotFoundError{Tried: tried}
		}
	}
	if path == "" {
		tried = append(tried, "Python's packages (none has "+pipFile+")")
	}
	return nil, &NotFoundError{Tried: tried}
}

// searchOrder gives the places to try. Python's packages are searched only once the other places have failed.
func searchOrder(path string) iter.Seq[string] {
	if path != "" {
		return slices.Values(filesAt(path))
	}
	return func(yield func(string) bool) {
		for _, place := range append(filesAt(os.Getenv("NCCL_HOME")), soname) {
			if !yield(place) {
				return
			}
		}
		slices.Values(pipLibraries())(yield)
	}
}

// isAbsent reports whether a place that could not be opened, for the loader's reason why, holds no library at all.
func isAbsent(place, why string) bool {
	if place == soname {
		return strings.HasPrefix(why, "cannot open shared object file")
	}
	return !exists(place)
}

// filesAt lists where the library may be, given a file or an install's folder.
func filesAt(path string) []string {
	if path == "" {
		return nil
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute // The loader would search its own path for a name with no slash.
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	return []string{
		filepath.Join(path, "lib", soname),
		filepath.Join(path, "lib64", soname),
		filepath.Join(path, soname),
	}
}

// dlopen gives the handle of a shared library, or nil and the loader's reason.
func dlopen(path string) (handle unsafe.Pointer, why string) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))

	var message *C.char
	handle = C.openLibrary(name, &message)
	defer C.free(unsafe.Pointer(message))
	return handle, strings.TrimPrefix(C.GoString(message), path+": ")
}

// dlsym gives the address of a symbol, or nil.
func dlsym(handle unsafe.Pointer, symbol string) unsafe.Pointer {
	name := C.CString(symbol)
	defer C.free(unsafe.Pointer(name))
	return C.dlsym(handle, name)
}

// newLibrary looks up every function in the library that was opened from place, and checks its release.
func newLibrary(handle unsafe.Pointer, place string, convert func(error) error) (*Library, error) {
	l := &Library{addresses: make([]C.uintptr_t, len(functions)), convert: convert}
	for i, f := range functions {
		l.addresses[i] = C.uintptr_t(uintptr(dlsym(handle, f.Name)))
	}

	t, err := l.target(getVersion, 0)
	if err != nil {
		return nil, &NotFoundError{Tried: []string{place + " (not an NCCL library)"}}
	}
	defer getVersion.Begin().End()
	l.Path = C.GoString(C.fileOf(t.function))
	l.Version = Version(C.getVersion(t))

	if err := l.Version.Require("this program", Oldest); err != nil {
		return nil, fmt.Errorf("%s: %w", l.Path, l.converted(err))
	}
	return l, nil
}
