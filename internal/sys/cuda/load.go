// Package cuda binds CUDA's driver library, which it opens at run time.
// Nothing but Load may be called until Load has succeeded, and most calls need a current context.
package cuda

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include "table.h"

void *ncclrun_cuda_table[CUDA_CALL_COUNT];

#define NAME(symbol, parameters, arguments) #symbol,
static const char *symbolName(int id) {
  static const char *const names[] = {CUDA_CALLS(NAME)};
  return names[id];
}

// dlerror belongs to the thread, so it is read in the same call.
static int openTable(const char *path, char *why, size_t size) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library) {
    snprintf(why, size, "%s", dlerror());
    return 0;
  }
  for (int id = 0; id < CUDA_CALL_COUNT; id++) ncclrun_cuda_table[id] = dlsym(library, symbolName(id));
  return 1;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// Library is the name under which the NVIDIA driver installs it.
const Library = "libcuda.so.1"

var symbols [C.CUDA_CALL_COUNT]calltrace.Symbol

// Load opens the library, once, and lists the calls that it lacks and we need. Its error is the loader's.
func Load(path string) (missing []string, err error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var why [1024]C.char
	if C.openTable(name, &why[0], C.size_t(len(why))) == 0 {
		return nil, errors.New(C.GoString(&why[0]))
	}
	for id := range symbols {
		symbols[id] = calltrace.Symbol{Library: "CUDA", Name: C.GoString(C.symbolName(C.int(id)))}
		if !has(id) && !isOptional(id) {
			missing = append(missing, symbols[id].Name)
		}
	}
	return missing, nil
}

// isOptional reports whether a driver that lacks the call is still usable. Such a call checks for itself.
func isOptional(id int) bool {
	switch id {
	case C.id_cuFuncGetParamInfo, C.id_cuStreamGetCtx,
		C.id_cuCtxGetStreamPriorityRange, C.id_cuStreamCreateWithPriority, C.id_cuStreamGetPriority:
		return true
	}
	return false
}

// require fails with NotSupported if the driver lacks an optional call.
func require(id int) error {
	if !has(id) {
		return &Error{Call: symbols[id].Name, Result: NotSupported}
	}
	return nil
}

func has(id int) bool { return C.ncclrun_cuda_table[id] != nil }

// Result is a CUresult.
type Result int

// The results that callers tell apart.
const (
	InvalidValue       Result = C.CUDA_ERROR_INVALID_VALUE
	OutOfMemory        Result = C.CUDA_ERROR_OUT_OF_MEMORY
	StubLibrary        Result = C.CUDA_ERROR_STUB_LIBRARY
	DeviceUnavailable  Result = C.CUDA_ERROR_DEVICE_UNAVAILABLE
	NoDevice           Result = C.CUDA_ERROR_NO_DEVICE
	InvalidDevice      Result = C.CUDA_ERROR_INVALID_DEVICE
	NoBinaryForGPU     Result = C.CUDA_ERROR_NO_BINARY_FOR_GPU
	UncorrectableECC   Result = C.CUDA_ERROR_ECC_UNCORRECTABLE
	UnsupportedPTX     Result = C.CUDA_ERROR_UNSUPPORTED_PTX_VERSION
	NotFound           Result = C.CUDA_ERROR_NOT_FOUND
	IllegalAddress     Result = C.CUDA_ERROR_ILLEGAL_ADDRESS
	NotSupported       Result = C.CUDA_ERROR_NOT_SUPPORTED
	SystemNotReady     Result = C.CUDA_ERROR_SYSTEM_NOT_READY
	DriverMismatch     Result = C.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
	CompatNotSupported Result = C.CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
	NoMPSConnection    Result = C.CUDA_ERROR_MPS_CONNECTION_FAILED
)

// String gives the driver's words and name for the result. It works with no driver too.
func (r Result) String() string {
	var name, text *C.char
	if !has(C.id_cuGetErrorName) || !has(C.id_cuGetErrorString) ||
		C.call_cuGetErrorName(C.CUresult(r), &name) != 0 || C.call_cuGetErrorString(C.CUresult(r), &text) != 0 {
		return fmt.Sprintf("CUDA error %d", int(r))
	}
	return fmt.Sprintf("%s (%s)", C.GoString(text), C.GoString(name))
}

// Error is a failed call.
type Error struct {
	Call   string
	Result Result
}

func (e *Error) Error() string { return e.Call + ": " + e.Result.String() }

// Is reports whether err is a call that failed with result.
func Is(err error, result Result) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Result == result
}

// call is a traced call in progress. Go evaluates begin(id).end(C.call_X()) from left to right.
type call struct {
	trace calltrace.Call
	id    int
}

func begin(id int) call { return call{symbols[id].Begin(), id} }

func (c call) end(result C.CUresult) error {
	c.trace.End()
	if result == 0 {
		return nil
	}
	return &Error{symbols[c.id].Name, Result(result)}
}

// endQuery is end for a call to which "not ready" is an answer.
func (c call) endQuery(result C.CUresult) (done bool, err error) {
	if result == C.CUDA_ERROR_NOT_READY {
		return false, c.end(0)
	}
	return result == 0, c.end(result)
}

// explain words the failure of a call on a tape.
func explain(id int) func(status int) error {
	return func(status int) error { return &Error{symbols[id].Name, Result(status)} }
}
