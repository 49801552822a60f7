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

// openTable loads the library and fills the table. If that fails, it returns 0 with the reason in why.
// It reads dlerror itself, because that belongs to the thread, which a goroutine may leave between two calls.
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
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// Library is the name under which the NVIDIA driver installs its library.
const Library = "libcuda.so.1"

// symbols names each entry of the C function table, for traces and errors. Load fills both.
var symbols [C.CUDA_CALL_COUNT]calltrace.Symbol

// Load opens the library, and lists the calls that we need and it lacks. Its error is the dynamic loader's.
// Call it once.
func Load(path string) (missing []string, err error) {
	FindMountedDriver()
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
		return callError(id, NotSupported)
	}
	return nil
}

// has reports whether the loaded driver has a call.
func has(id int) bool { return C.ncclrun_cuda_table[id] != nil }

// call is a driver call in progress. Every binding has the form begin(id).end(C.call_X(...)), which traces the
// C call because Go evaluates it from left to right.
type call struct {
	trace calltrace.Call
	id    int
}

func begin(id int) call { return call{trace: symbols[id].Begin(), id: id} }

// end finishes the trace of the call, and turns its result into an error.
func (c call) end(result C.CUresult) error {
	c.trace.End()
	if result == 0 {
		return nil
	}
	return callError(c.id, Result(result))
}

// endQuery is end for a call whose result "not ready" is an answer rather than a failure.
func (c call) endQuery(result C.CUresult) (done bool, err error) {
	if result == C.CUDA_ERROR_NOT_READY {
		return false, c.end(0)
	}
	return result == 0, c.end(result)
}
