package gpu

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Module is compiled code on a device.
type Module struct {
	res *resource
	raw cuda.Module
}

// Load loads a fatbin, a cubin or PTX text, as nvcc makes them.
func (d *Device) Load(image []byte) (*Module, error) {
	if len(image) == 0 {
		return nil, errors.New("the module's image is empty")
	}
	var raw cuda.Module
	res, err := d.create("module", func() (_ func() error, err error) {
		raw, err = cuda.LoadModule(image)
		return raw.Unload, err
	})
	if err != nil {
		return nil, err
	}
	return &Module{res, raw}, nil
}

// Close unloads the module, and so ends its kernels.
func (m *Module) Close() error { return m.res.destroy() }

// Kernel is a __global__ function.
type Kernel struct {
	module *resource
	raw    cuda.Function
	name   string
	params []int // their sizes; nil if the driver cannot tell

	mu            sync.Mutex
	sharedAllowed int
	occupancy     map[Shape]int // blocks on one multiprocessor, by the shape of a block
}

// Kernel finds a kernel that is declared extern "C".
func (m *Module) Kernel(name string) (*Kernel, error) {
	k := &Kernel{module: m.res, name: name, occupancy: map[Shape]int{}}
	err := m.res.use(func() (err error) {
		if k.raw, err = m.raw.Function(name); cuda.Is(err, cuda.NotFound) {
			return fmt.Errorf(`the module has no kernel %q, or it is not extern "C": %w`, name, public(err))
		} else if err != nil {
			return err
		}
		k.params, err = k.raw.ParamSizes()
		return err
	})
	if err != nil {
		return nil, err
	}
	return k, nil
}

// Shape is the size of a launch, in one dimension.
type Shape struct {
	Blocks      int
	Threads     int // in each block
	SharedBytes int // of dynamic shared memory in each block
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
func (k *Kernel) LaunchCooperative(s *Stream, shape Shape, args ...any) (err error) {
	if shape.Blocks, err = k.Resident(shape); err != nil {
		return err
	}
	return k.launch(s, true, shape, args)
}

// Resident is how many blocks can run at once on this rank's share of the GPU, which the device's Sharers
// and MPS's limits narrow. If shape.Blocks is not 0, it is at most that.
func (k *Kernel) Resident(shape Shape) (int, error) {
	var each int
	err := k.module.use(func() (err error) {
		each, err = k.prepare(shape)
		return err
	})
	if err != nil {
		return 0, err
	}
	dev := k.module.dev
	blocks := each * dev.info.Multiprocessors / dev.Sharers()
	if blocks == 0 {
		return 0, fmt.Errorf("kernel %s: GPU %d holds %d blocks of %d threads, too few for %d ranks: use smaller blocks",
			k.name, dev.info.Index, each*dev.info.Multiprocessors, shape.Threads, dev.Sharers())
	}
	if shape.Blocks > 0 {
		blocks = min(blocks, shape.Blocks)
	}
	return blocks, nil
}

// prepare readies the kernel for blocks of a shape, and says how many fit on a multiprocessor.
func (k *Kernel) prepare(shape Shape) (int, error) {
	if min(shape.Blocks, shape.Threads-1, shape.SharedBytes) < 0 || max(shape.Blocks, shape.Threads, shape.SharedBytes) > math.MaxInt32 {
		return 0, fmt.Errorf("kernel %s cannot have the shape %+v", k.name, shape)
	}
	shape.Blocks = 0
	k.mu.Lock()
	defer k.mu.Unlock()
	if blocks, known := k.occupancy[shape]; known {
		return blocks, nil
	}
	if shape.SharedBytes > k.sharedAllowed { // more than 48 KiB must be asked for
		if err := k.raw.AllowSharedBytes(shape.SharedBytes); err != nil {
			return 0, fmt.Errorf("kernel %s cannot have %d bytes of shared memory: %w", k.name, shape.SharedBytes, public(err))
		}
		k.sharedAllowed = shape.SharedBytes
	}
	blocks, err := k.raw.BlocksPerMultiprocessor(shape.Threads, shape.SharedBytes)
	if err == nil {
		k.occupancy[shape] = blocks
	}
	return blocks, err
}

func (k *Kernel) launch(s *Stream, cooperative bool, shape Shape, args []any) error {
	var params cuda.Params
	if err := k.pack(&params, args); err != nil {
		return fmt.Errorf("kernel %s: %w", k.name, err)
	}
	return s.queue(k.module, func() error {
		if _, err := k.prepare(shape); err != nil {
			return err
		}
		if err := k.raw.Launch(s.raw, cooperative, shape.Blocks, shape.Threads, shape.SharedBytes, &params); err != nil {
			return fmt.Errorf("launching %s as %d blocks of %d threads: %w", k.name, shape.Blocks, shape.Threads, public(err))
		}
		return nil
	})
}
