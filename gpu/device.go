package gpu

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Device is an open GPU. It uses the GPU's primary context, as NCCL and CUDA's runtime library do.
type Device struct {
	info    Info
	context cuda.Context
	life    lifetime
	sharers atomic.Int64

	mu        sync.Mutex
	resources map[*resource]int // Each open resource, with its place in the order of creation.
	created   int               // The number of resources ever created.
}

// Open opens the GPU that CUDA gives this index, from 0 to Count()-1. In a job of several processes, use [Choose].
func Open(index int) (*Device, error) {
	count, err := Count()
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= count {
		const fix = "check CUDA_VISIBLE_DEVICES and nvidia-smi -L"
		return nil, fmt.Errorf("%w: there is no GPU %d, as this process sees %s: %s",
			ErrTooFewGPUs, index, gpus(count), fix)
	}

	raw, info, err := describe(index)
	if err != nil {
		return nil, err
	}
	context, err := raw.Retain()
	if err != nil {
		return nil, fmt.Errorf("opening GPU %d: %w", index, publicError(err))
	}
	return &Device{
		info:      info,
		context:   context,
		life:      lifetime{what: "device", free: raw.Release},
		resources: map[*resource]int{},
	}, nil
}

// Info describes the GPU.
func (d *Device) Info() Info { return d.info }

// Sharers returns the number of ranks that use this GPU, this one included.
func (d *Device) Sharers() int { return max(int(d.sharers.Load()), 1) }

// SetSharers says how many ranks use this GPU, so that cooperative launches leave room for the others.
// [ChooseN] does so itself.
func (d *Device) SetSharers(ranks int) { d.sharers.Store(int64(ranks)) }

// FreeBytes returns the GPU memory that is unused now.
func (d *Device) FreeBytes() (free int64, err error) {
	err = d.Do(func() (err error) {
		free, _, err = cuda.MemoryInfo()
		return err
	})
	return free, err
}

// Do runs f on one OS thread, with the device's context current, for calls to other CUDA libraries.
// It may be nested, also for different devices, and allocates nothing.
func (d *Device) Do(f func() error) error {
	if err := d.life.acquire(); err != nil {
		return err
	}
	defer d.life.release()
	return d.inContext(f)
}

// inContext runs f with the device's context current, and then restores the thread's previous context.
// A thread that had none keeps this one, so that the next call there need not set it.
func (d *Device) inContext(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	previous := cuda.Current()
	if previous != d.context {
		if err := d.context.SetCurrent(); err != nil {
			return publicError(err)
		}
		if previous != 0 {
			defer previous.SetCurrent() //nolint:errcheck // If this fails, its owner's next call says why.
		}
	}
	return publicError(f())
}

// Close closes all that was made on the device, then the device.
func (d *Device) Close() error {
	resourcesErr := d.destroyResources()
	deviceErr := publicError(d.life.close())
	return errors.Join(resourcesErr, deviceErr)
}

// checkSameGPU fails unless d and other are one GPU, which may have been opened twice.
// what names the thing that was made on other and is to be used on d.
func (d *Device) checkSameGPU(what string, other *Device) error {
	if d.context != other.context {
		return fmt.Errorf("the %s is on GPU %d, not GPU %d", what, other.info.Index, d.info.Index)
	}
	return nil
}
