package gpu

import (
	"errors"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// The errors to look for with errors.Is. The error in hand says more, and names the fix.
var (
	ErrNoDriver    error = &explained{"no NVIDIA driver", []error{exit.ErrCUDA}}
	ErrOldDriver   error = &explained{"the NVIDIA driver is too old", []error{exit.ErrCUDA}}
	ErrOutOfMemory error = &explained{"out of GPU memory", []error{exit.ErrCUDA}}
	ErrClosed            = errors.New("used after Close")

	// ErrTooFewGPUs is also an errors.ErrUnsupported.
	ErrTooFewGPUs error = &explained{"too few GPUs", []error{errors.ErrUnsupported}}
)

// explained is an error whose text need not repeat that of its causes.
type explained struct { //nolint:errname // it reads as what is done to the causes
	text   string
	causes []error
}

func (e *explained) Error() string   { return e.text }
func (e *explained) Unwrap() []error { return e.causes }

// Error is a call that CUDA's driver failed.
type Error struct {
	Call string // such as "cuMemAlloc_v2"
	Code int    // its CUresult
}

var fixes = map[cuda.Result]string{
	cuda.OutOfMemory:        "use smaller buffers, or end the other processes on this GPU (nvidia-smi lists them)",
	cuda.StubLibrary:        "this libcuda is the CUDA toolkit's stub: take its stubs folder out of LD_LIBRARY_PATH",
	cuda.DeviceUnavailable:  "another process holds this GPU in exclusive mode: end it, or start MPS to share the GPU",
	cuda.InvalidDevice:      "check that CUDA_VISIBLE_DEVICES names each GPU at most once",
	cuda.NoBinaryForGPU:     "compile the kernel for this GPU's compute capability",
	cuda.UncorrectableECC:   "this GPU's memory is faulty: see nvidia-smi -q -d ECC",
	cuda.UnsupportedPTX:     "upgrade the driver, or compile the kernel with an older CUDA",
	cuda.IllegalAddress:     "a kernel left its memory, and this process can use the GPU no more: compute-sanitizer finds the place",
	cuda.SystemNotReady:     "start nvidia-fabricmanager, of the driver's own version",
	cuda.DriverMismatch:     "libcuda and the kernel module differ in version: reboot after a driver upgrade, or take the other libcuda out of LD_LIBRARY_PATH",
	cuda.CompatNotSupported: "take CUDA's compat folder out of the loader's path, or reboot after a driver upgrade",
	cuda.NoMPSConnection:    "start nvidia-cuda-mps-control as this user, or unset CUDA_MPS_PIPE_DIRECTORY",
}

func (e *Error) Error() string {
	text := e.Call + ": " + cuda.Result(e.Code).String()
	if fix, ok := fixes[cuda.Result(e.Code)]; ok {
		text += ": " + fix
	}
	return text
}

// Is matches the package's error for e's code, if there is one.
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

// public turns the raw layer's error into ours, and leaves any other alone.
func public(err error) error {
	if raw, ok := err.(*cuda.Error); ok { //nolint:errorlint // unwrapping would drop a caller's words
		return &Error{Call: raw.Call, Code: int(raw.Result)}
	}
	return err
}
