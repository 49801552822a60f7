package gpu

import (
	"fmt"
	"sync"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// oldestDriver is CUDA 12.0, the first that runs machine code from CUDA 12's compiler.
const oldestDriver = 12000

// A process loads and starts the driver only once, so the outcomes are kept.
var (
	loadDriverOnce  = sync.OnceValues(loadDriver)
	startDriverOnce = sync.OnceValues(startDriver)
)

// DriverVersion returns the newest CUDA that the driver supports, as 1000 * major + 10 * minor.
func DriverVersion() (int, error) { return loadDriverOnce() }

// Count returns the number of GPUs that this process can see. CUDA reads CUDA_VISIBLE_DEVICES once, at first use.
func Count() (int, error) { return startDriverOnce() }

// loadDriver opens the driver's library, and checks that it is new enough.
func loadDriver() (version int, err error) {
	missing, err := cuda.Load(cuda.Library)
	if err != nil {
		const fix = "install it, or give the container its GPUs (docker run --gpus all)"
		return 0, fmt.Errorf("%w (%w): %s", ErrNoDriver, err, fix)
	}
	version, err = cuda.DriverVersion()
	if err != nil {
		return 0, publicError(err)
	}

	const fix = "install driver 525 or later"
	if version < oldestDriver {
		supported := fmt.Sprintf("%d.%d", version/1000, version%1000/10)
		return version, fmt.Errorf("%w: it supports CUDA %s, and 12.0 is needed: %s", ErrOldDriver, supported, fix)
	}
	if missing != nil {
		return version, fmt.Errorf("%w: %s lacks %s: %s", ErrOldDriver, cuda.Library, human.List(missing), fix)
	}
	return version, nil
}

// startDriver initialises the driver, and counts the GPUs. Having none is not an error.
func startDriver() (count int, err error) {
	if _, err := loadDriverOnce(); err != nil {
		return 0, err
	}

	go startNVML() // NVML and CUDA both take long to start, and neither needs the other.
	err = cuda.Init()
	if cuda.Is(err, cuda.NoDevice) {
		return 0, nil
	}
	if err != nil {
		return 0, publicError(err)
	}

	count, err = cuda.DeviceCount()
	return count, publicError(err)
}
