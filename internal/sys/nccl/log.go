package nccl

/*
#include <dlfcn.h>
#include <stdlib.h>

static void call(void *function) { ((void (*)(void))function)(); }
*/
import "C"

import (
	"sync"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// resetLog is apart from the function table: NCCL exports it, but no longer counts it as part of its API.
var resetLog struct {
	sync.Once
	symbol  calltrace.Symbol
	address unsafe.Pointer
}

// CanResetLog reports whether ResetLog works on the loaded library at path.
func CanResetLog(path string) bool {
	resetLog.Do(func() {
		resetLog.symbol = calltrace.Symbol{Library: "NCCL", Name: "ncclResetDebugInit"}
		name := C.CString(resetLog.symbol.Name)
		defer C.free(unsafe.Pointer(name))
		if handle, _ := dlopen(path); handle != nil {
			resetLog.address = C.dlsym(handle, name)
		}
	})
	return resetLog.address != nil
}

// ResetLog has NCCL read the variables of its log again.
func ResetLog(path string) {
	if CanResetLog(path) {
		defer resetLog.symbol.Begin().End()
		C.call(resetLog.address)
	}
}
