package gpu

import (
	"fmt"
	"math"
	"sync"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Kernel is a __global__ function.
type Kernel struct {
	module *resource
	raw    cuda.Function
	name   string

	// paramSizes is the size in bytes of each parameter, or nil if the driver cannot tell.
	paramSizes []int
	// argumentKinds caches kindOf by reflect.Type, because walking a type is too slow to do at every launch.
	argumentKinds sync.Map

	mu            sync.Mutex
	sharedAllowed int           // The most dynamic shared memory that the driver has been asked to allow.
	occupancy     map[Shape]int // The blocks that fit on one multiprocessor, by a Shape whose Blocks is 0.
}

// Kernel finds a kernel that is declared extern "C".
func (m *Module) Kernel(name string) (*Kernel, error) {
	k := &Kernel{module: m.res, name: name, occupancy: map[Shape]int{}}
	err := m.res.use(func() (err error) {
		k.raw, err = m.raw.Function(name)
		if cuda.Is(err, cuda.NotFound) {
			return fmt.Errorf(`the module has no kernel %q, or it is not extern "C": %w`, name, publicError(err))
		}
		if err != nil {
			return err
		}
		k.paramSizes, err = k.raw.ParamSizes()
		return err
	})
	if err != nil {
		return nil, err
	}
	return k, nil
}

// Shape is the size of a launch, in one dimension.
type Shape struct {
	Blocks      int // The number of blocks in the grid.
	Threads     int // The number of threads in each block.
	SharedBytes int // The dynamic shared memory of each block.
}

// isValid reports whether the driver can be asked about the shape. Blocks may be 0, as it is for Resident.
func (s Shape) isValid() bool {
	largest := max(s.Blocks, s.Threads, s.SharedBytes)
	return s.Blocks >= 0 && s.Threads >= 1 && s.SharedBytes >= 0 && largest <= math.MaxInt32
}

// Launch queues the kernel on s, and allocates nothing. Each argument is one of these:
//   - a Buffer or View, which arrives as a pointer;
//   - a number, or an array or struct with no pointers in it, laid out as the kernel's parameter is;
//   - a []byte, holding a parameter's bytes.
//
// From CUDA 12.4 on, the number and sizes of the arguments are checked against the kernel.
func (k *Kernel) Launch(s *Stream, shape Shape, args ...any) error {
	return k.launch(s, false, shape, args)
}

// LaunchCooperative is Launch for a kernel that synchronises its whole grid, so that all its blocks must run at once.
// It launches the number of blocks that Resident gives: the kernel must stride over its data by gridDim.
func (k *Kernel) LaunchCooperative(s *Stream, shape Shape, args ...any) error {
	blocks, err := k.Resident(shape)
	if err != nil {
		return err
	}
	shape.Blocks = blocks
	return k.launch(s, true, shape, args)
}

// Resident returns how many blocks can run at once on this rank's share of the GPU. That share depends on
// [Device.Sharers] and on MPS's limits. If shape.Blocks is not 0, the result is at most that.
func (k *Kernel) Resident(shape Shape) (int, error) {
	var perMultiprocessor int
	err := k.module.use(func() (err error) {
		perMultiprocessor, err = k.prepare(shape)
		return err
	})
	if err != nil {
		return 0, err
	}

	dev := k.module.dev
	onGPU := perMultiprocessor * dev.info.Multiprocessors
	blocks := onGPU / dev.Sharers()
	if blocks == 0 {
		const fix = "use smaller blocks"
		return 0, fmt.Errorf("kernel %s: GPU %d holds %d blocks of %d threads, too few for %d ranks: %s",
			k.name, dev.info.Index, onGPU, shape.Threads, dev.Sharers(), fix)
	}
	if shape.Blocks > 0 {
		blocks = min(blocks, shape.Blocks)
	}
	return blocks, nil
}

// prepare readies the kernel for blocks of a shape, and returns how many fit on a multiprocessor.
// It calls the driver only the first time for each shape, and needs the device's context to be current.
func (k *Kernel) prepare(shape Shape) (int, error) {
	if !shape.isValid() {
		return 0, fmt.Errorf("kernel %s cannot have the shape %+v", k.name, shape)
	}
	shape.Blocks = 0 // The answer does not depend on the grid.

	k.mu.Lock()
	defer k.mu.Unlock()
	if blocks, known := k.occupancy[shape]; known {
		return blocks, nil
	}

	// The driver gives a block more than 48 KiB of shared memory only if it is asked first.
	if bytes := shape.SharedBytes; bytes > k.sharedAllowed {
		if err := k.raw.AllowSharedBytes(bytes); err != nil {
			return 0, fmt.Errorf("kernel %s cannot have %d bytes of shared memory: %w", k.name, bytes, publicError(err))
		}
		k.sharedAllowed = bytes
	}

	blocks, err := k.raw.BlocksPerMultiprocessor(shape.Threads, shape.SharedBytes)
	if err != nil {
		return 0, err
	}
	k.occupancy[shape] = blocks
	return blocks, nil
}

// launch queues a plain or cooperative launch of exactly this shape.
func (k *Kernel) launch(s *Stream, cooperative bool, shape Shape, args []any) error {
	var params cuda.Params
	if err := k.pack(&params, args); err != nil {
		return fmt.Errorf("kernel %s: %w", k.name, err)
	}

	return s.queue(k.module, func() error {
		if _, err := k.prepare(shape); err != nil {
			return err
		}
		err := k.raw.Launch(s.raw, cooperative, shape.Blocks, shape.Threads, shape.SharedBytes, &params)
		if err != nil {
			return fmt.Errorf("launching %s as %d blocks of %d threads: %w",
				k.name, shape.Blocks, shape.Threads, publicError(err))
		}
		return nil
	})
}
