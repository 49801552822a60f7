// Package cublas binds the matrix products of cuBLASLt, which it opens at run time. It serves the releases that came
// with CUDA 11.8, 12 and 13. All calls but Open need a current context.
//
// Only cuBLAS 13.1 has run on a GPU. Tests hold the declarations to the real header, and run them on a stand-in.
package cublas

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include "table.h"

#define NAME(result, symbol, parameters, arguments) #symbol,
static const char *symbolName(int id) {
  static const char *const names[] = {CUBLAS_CALLS(NAME)};
  return names[id];
}

// The loader's message belongs to the thread, so it is copied at once.
static void *openLibrary(const char *path, char **why) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) *why = strdup(dlerror());
  return library;
}

// identify gives the library's version and file, or 0 if it is not cuBLASLt.
static size_t identify(void *library, const char **file) {
  size_t (*getVersion)(void) = dlsym(library, "cublasLtGetVersion");
  Dl_info info;
  if (!getVersion || !dladdr(getVersion, &info)) return 0;
  *file = info.dli_fname;
  return getVersion();
}
*/
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// Version is a release of cuBLAS, as 10000 * major + 100 * minor + patch.
type Version int

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v/10000, v/100%100, v%100) }

// Library is a loaded libcublasLt. It is never unloaded.
type Library struct {
	Path    string
	Version Version

	addresses [C.CUBLAS_CALL_COUNT]C.uintptr_t
	symbols   [C.CUBLAS_CALL_COUNT]calltrace.Symbol
}

// These say why a place gave no library, where the loader has no more to say.
var (
	errAbsent = errors.New("there is no such file")
	errTooOld = errors.New("too old")
)

// load opens the library at place, which is a path or a name for the loader to search for.
func load(place string, oldest Version) (*Library, error) {
	handle, err := dlopen(place)
	if err != nil {
		return nil, err
	}
	var file *C.char
	version := Version(C.identify(handle, &file))
	if version == 0 {
		return nil, errors.New("it is not cuBLASLt")
	}
	if version < oldest {
		return nil, fmt.Errorf("%v is %w: this GPU needs %v", version, errTooOld, oldest)
	}

	l := &Library{Path: C.GoString(file), Version: version}
	for id := range l.addresses {
		name := C.symbolName(C.int(id))
		l.symbols[id] = calltrace.Symbol{Library: "cuBLAS", Name: C.GoString(name)}
		l.addresses[id] = C.uintptr_t(uintptr(C.dlsym(handle, name)))
		if l.addresses[id] == 0 {
			return nil, fmt.Errorf("it lacks %s", l.symbols[id].Name)
		}
	}
	return l, nil
}

// dlopen gives the handle of a shared library. Its error is errAbsent, or else the loader's reason.
func dlopen(place string) (unsafe.Pointer, error) {
	name := C.CString(place)
	defer C.free(unsafe.Pointer(name))
	var message *C.char
	if handle := C.openLibrary(name, &message); handle != nil {
		return handle, nil
	}
	defer C.free(unsafe.Pointer(message))

	why := strings.TrimPrefix(C.GoString(message), place+": ")
	if strings.HasPrefix(why, "cannot open shared object file") {
		return nil, errAbsent
	}
	return nil, errors.New(why)
}

// call traces f, which calls the function with this id at the address that it is given.
func (l *Library) call(id int, f func(address C.uintptr_t) C.cublasStatus_t) error {
	trace := l.symbols[id].Begin()
	status := f(l.addresses[id])
	trace.End()
	if status == 0 {
		return nil
	}
	name := C.call_cublasLtGetStatusName(l.addresses[C.id_cublasLtGetStatusName], status)
	return &Error{Call: l.symbols[id].Name, Status: int(status), name: C.GoString(name)}
}
