package nccl

// static void call(void *function) { ((void (*)(void))function)(); }
import "C"

import (
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// resetLog is not among functions, because NCCL exports it but no longer counts it as part of its API.
var resetLog = calltrace.Symbol{Library: "NCCL", Name: "ncclResetDebugInit"}

// CanResetLog reports whether ResetLog works on the loaded library at path.
func CanResetLog(path string) bool { return findResetLog(path) != nil }

// ResetLog has the loaded library at path read the variables of its log again, if it can.
func ResetLog(path string) {
	if function := findResetLog(path); function != nil {
		defer resetLog.Begin().End()
		C.call(function)
	}
}

// findResetLog is cheap, since opening a library that is already loaded only finds it.
func findResetLog(path string) unsafe.Pointer {
	handle, _ := dlopen(path)
	if handle == nil {
		return nil
	}
	return dlsym(handle, resetLog.Name)
}
