package gpu

import (
	"errors"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// These are the errors to look for with errors.Is. The error that a call returns says more, and names the fix.
var (
	// ErrNoDriver means that libcuda cannot be loaded, or is only the toolkit's stub.
	ErrNoDriver = withCauses("no NVIDIA driver", exit.ErrCUDA)

	// ErrOldDriver means that the driver is too old for this package, or for a module's PTX.
	ErrOldDriver = withCauses("the NVIDIA driver is too old", exit.ErrCUDA)

	// ErrOutOfMemory means that an allocation failed. The device is still usable.
	ErrOutOfMemory = withCauses("out of GPU memory", exit.ErrCUDA)

	// ErrClosed means that something was used after it, or its device, was closed.
	ErrClosed = errors.New("used after Close")

	// ErrTooFewGPUs means that the GPUs asked for are not all there. It is also an errors.ErrUnsupported.
	ErrTooFewGPUs = withCauses("too few GPUs", errors.ErrUnsupported)
)

// Error is a call that CUDA's driver failed.
type Error struct {
	Call string // The driver's function, such as "cuMemAlloc_v2".
	Code int    // The CUresult that it returned.
}

// Error names the call, gives the driver's description of the code, and adds the usual fix if there is one.
func (e *Error) Error() string {
	result := cuda.Result(e.Code)
	text := e.Call + ": " + result.String()
	if fix := fixFor(result); fix != "" {
		text += ": " + fix
	}
	return text
}

// Is makes errors.Is match [ErrOutOfMemory], [ErrNoDriver] or [ErrOldDriver], if e's code means one of them.
func (e *Error) Is(target error) bool {
	if target == exit.ErrCUDA {
		return true
	}
	switch cuda.Result(e.Code) {
	case cuda.OutOfMemory:
		return target == ErrOutOfMemory
	case cuda.StubLibrary:
		return target == ErrNoDriver
	case cuda.UnsupportedPTX:
		return target == ErrOldDriver
	}
	return false
}

// fixFor returns what usually mends a failure, or "".
func fixFor(result cuda.Result) string {
	switch result {
	case cuda.OutOfMemory:
		return "use smaller buffers, or end the other processes on this GPU (nvidia-smi lists them)"
	case cuda.StubLibrary:
		return "this libcuda is the CUDA toolkit's stub: take its stubs folder out of LD_LIBRARY_PATH"
	case cuda.DeviceUnavailable:
		return "another process holds this GPU in exclusive mode: end it, or start MPS to share the GPU"
	case cuda.InvalidDevice:
		return "check that CUDA_VISIBLE_DEVICES names each GPU at most once"
	case cuda.NoBinaryForGPU:
		return "compile the kernel for this GPU's compute capability"
	case cuda.UncorrectableECC:
		return "the memory of this GPU is faulty: see nvidia-smi -q -d ECC"
	case cuda.UnsupportedPTX:
		return "upgrade the driver, or compile the kernel with an older CUDA"
	case cuda.IllegalAddress:
		return "a kernel left its memory, and this process can use the GPU no more: compute-sanitizer finds the place"
	case cuda.SystemNotReady:
		return "start nvidia-fabricmanager, of the driver's own version"
	case cuda.DriverMismatch:
		return "libcuda and the kernel module differ in version: " +
			"reboot after a driver upgrade, or take the other libcuda out of LD_LIBRARY_PATH"
	case cuda.CompatNotSupported:
		return "take CUDA's compat folder out of the loader's path, or reboot after a driver upgrade"
	case cuda.NoMPSConnection:
		return "start nvidia-cuda-mps-control as this user, or unset CUDA_MPS_PIPE_DIRECTORY"
	}
	return ""
}

// ChooseError is what [Choose] and [ChooseN] return on every process when some processes could not list or open
// their GPUs.
type ChooseError struct {
	// Err is the failure of the lowest such rank. In a job of several processes its text names the ranks and hosts.
	Err error

	ranks []int
}

// Error returns the text of Err.
func (e *ChooseError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *ChooseError) Unwrap() error { return e.Err }

// Ranks lists the processes that had this failure, in ascending order.
func (e *ChooseError) Ranks() []int { return e.ranks }

// withCauses returns an error that matches its causes in errors.Is and errors.As, without repeating their text.
func withCauses(text string, causes ...error) error { return &causedError{text: text, causes: causes} }

type causedError struct {
	text   string
	causes []error
}

func (e *causedError) Error() string   { return e.text }
func (e *causedError) Unwrap() []error { return e.causes }

// publicError turns an error of the raw bindings into an *Error, and returns any other error as it is.
func publicError(err error) error {
	raw, ok := err.(*cuda.Error) //nolint:errorlint // Unwrapping would drop the text that a caller added.
	if !ok {
		return err
	}
	return &Error{Call: raw.Call, Code: int(raw.Result)}
}
