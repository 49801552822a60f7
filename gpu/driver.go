// Package gpu drives NVIDIA GPUs: devices, typed buffers, streams, events, graphs and kernels.
// It opens CUDA's driver library when first used, so building needs no CUDA toolkit.
//
// Everything may be called from any goroutine, with no runtime.LockOSThread. Closing twice is harmless,
// use after Close gives [ErrClosed], and closing a [Device] closes all that was made on it.
// Nothing is freed by the garbage collector.
package gpu

import (
	"fmt"
	"sync"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// oldestDriver is CUDA 12.0, the first that runs machine code from CUDA 12's compiler.
const oldestDriver = 12000

var loadDriver = sync.OnceValues(func() (version int, err error) {
	missing, err := cuda.Load(cuda.Library)
	if err != nil {
		return 0, fmt.Errorf("%w (%w): install it, or give the container its GPUs (docker run --gpus all)", ErrNoDriver, err)
	}
	if version, err = cuda.DriverVersion(); err != nil {
		return 0, public(err)
	}
	const fix = "install driver 525 or later"
	switch {
	case version < oldestDriver:
		err = fmt.Errorf("%w: it supports CUDA %d.%d, and 12.0 is needed: %s", ErrOldDriver, version/1000, version%1000/10, fix)
	case missing != nil:
		err = fmt.Errorf("%w: %s lacks %s: %s", ErrOldDriver, cuda.Library, human.List(missing), fix)
	}
	return version, err
})

var countDevices = sync.OnceValues(func() (int, error) {
	if _, err := loadDriver(); err != nil {
		return 0, err
	}
	go startNVML() // both take long to start, and neither needs the other
	if err := cuda.Init(); cuda.Is(err, cuda.NoDevice) {
		return 0, nil
	} else if err != nil {
		return 0, public(err)
	}
	count, err := cuda.DeviceCount()
	return count, public(err)
})

// DriverVersion is the newest CUDA that the driver supports, as 1000 * major + 10 * minor.
func DriverVersion() (int, error) { return loadDriver() }

// Count is the number of GPUs that this process can see. CUDA reads CUDA_VISIBLE_DEVICES once, at first use.
func Count() (int, error) { return countDevices() }
