// Package nccl is the raw binding to libnccl, which it opens at run time. It checks no argument and takes no lock.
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
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

const soname = "libnccl.so.2"

// Function is an entry of the function table.
type Function struct {
	calltrace.Symbol
	feature string
	since   Version
	index   int
}

var functions []*Function

// declare adds a function to the table. Only package-level variables may call it.
func declare(name, feature string, since Version) *Function {
	f := &Function{calltrace.Symbol{Library: "NCCL", Name: name}, feature, since, len(functions)}
	functions = append(functions, f)
	return f
}

// core declares a function that every served release has.
func core(name string) *Function { return declare(name, name, Oldest) }

var getVersion = core("ncclGetVersion")

// Library is a loaded libnccl. It is never unloaded.
type Library struct {
	Path      string
	Version   Version
	addresses []C.uintptr_t
	forgiven  atomic.Value // a string
}

// NotFoundError lists where libnccl was looked for, each place with what was wrong. It matches errors.ErrUnsupported.
type NotFoundError struct{ Tried []string }

func (e *NotFoundError) Error() string {
	return "cannot load NCCL (" + soname + "). Tried " + strings.Join(e.Tried, "; ") + ". Install NCCL, or set NCCL_HOME to the folder that holds lib/" + soname
}

func (e *NotFoundError) Unwrap() error { return errors.ErrUnsupported }

// Open loads the library at path, a file or a folder. With no path it tries NCCL_HOME, then the loader's path.
func Open(path string) (*Library, error) {
	places := filesAt(cmp.Or(path, os.Getenv("NCCL_HOME")))
	if path == "" {
		places = append(places, soname)
	}
	var tried []string
	for _, place := range places {
		handle, why := dlopen(place)
		if handle != nil {
			return resolve(handle, place)
		}
		if place == soname {
			tried = append(tried, fmt.Sprintf("the loader's path, with LD_LIBRARY_PATH=%q (%s)", os.Getenv("LD_LIBRARY_PATH"), why))
			continue
		}
		tried = append(tried, fmt.Sprintf("%s (%s)", place, why))
		if _, err := os.Stat(place); err == nil {
			break // the one that was meant is broken, and another must not stand in for it
		}
	}
	return nil, &NotFoundError{tried}
}

func filesAt(path string) []string {
	if path == "" {
		return nil
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute // the loader would search for a name with no slash
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	return []string{filepath.Join(path, "lib", soname), filepath.Join(path, "lib64", soname), filepath.Join(path, soname)}
}

func dlopen(path string) (handle unsafe.Pointer, why string) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var message *C.char
	handle = C.openLibrary(name, &message)
	defer C.free(unsafe.Pointer(message))
	return handle, strings.TrimPrefix(C.GoString(message), path+": ")
}

func resolve(handle unsafe.Pointer, place string) (*Library, error) {
	l := &Library{addresses: make([]C.uintptr_t, len(functions))}
	for i, f := range functions {
		name := C.CString(f.Name)
		l.addresses[i] = C.uintptr_t(uintptr(C.dlsym(handle, name)))
		C.free(unsafe.Pointer(name))
	}
	t, err := l.target(getVersion, 0)
	if err != nil {
		return nil, &NotFoundError{[]string{place + " (not an NCCL library)"}}
	}
	defer getVersion.Begin().End()
	l.Path, l.Version = C.GoString(C.fileOf(t.function)), Version(C.getVersion(t))
	if err := l.Version.Require("this program", Oldest); err != nil {
		return nil, fmt.Errorf("%s: %w", l.Path, err)
	}
	return l, nil
}

// Has reports whether the library exports f.
func (l *Library) Has(f *Function) bool { return l.addresses[f.index] != 0 }

// Require refuses the feature that f stands for, if the library lacks it.
func (l *Library) Require(f *Function) error {
	if l.Has(f) {
		return nil
	}
	return &VersionError{Feature: f.feature, Needs: f.since, Loaded: l.Version}
}

// target readies a call of f in a CUDA context, which is 0 if the call needs none.
func (l *Library) target(f *Function, context uintptr) (C.Target, error) {
	return C.Target{function: l.addresses[f.index], context: C.uintptr_t(context)}, l.Require(f)
}
