package cuda

// #include "table.h"
import "C"

import (
	"errors"
	"fmt"
)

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

// String returns the driver's description and name of the result, or its number if no driver can tell.
func (r Result) String() string {
	number := fmt.Sprintf("CUDA error %d", int(r))
	if !has(C.id_cuGetErrorName) || !has(C.id_cuGetErrorString) {
		return number
	}

	var name, description *C.char
	if C.call_cuGetErrorName(C.CUresult(r), &name) != 0 {
		return number
	}
	if C.call_cuGetErrorString(C.CUresult(r), &description) != 0 {
		return number
	}
	return fmt.Sprintf("%s (%s)", C.GoString(description), C.GoString(name))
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

// callError is the failure of the call with this id.
func callError(id int, result Result) error { return &Error{Call: symbols[id].Name, Result: result} }

// replayError returns the function that turns the status of a recorded call into its error.
func replayError(id int) func(status int) error {
	return func(status int) error { return callError(id, Result(status)) }
}
