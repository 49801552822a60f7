package collectives

import (
	"fmt"
	"math"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// Alloc gives n elements from NCCL's allocator (NCCL 2.19), whose memory suits registration and windows.
// It is not cleared.
func Alloc[T gpu.Element](dev *gpu.Device, n int) (gpu.Buffer[T], error) {
	width := gpu.TypeOf[T]().Size()
	if n <= 0 || n > math.MaxInt/width {
		return gpu.Buffer[T]{}, invalid("cannot allocate %d elements", n)
	}

	view, err := allocBytes(dev, n*width)
	if err != nil {
		return gpu.Buffer[T]{}, err
	}
	return gpu.Typed[T](view), nil
}

func allocBytes(dev *gpu.Device, bytes int) (gpu.View, error) {
	lib, err := load("")
	if err != nil {
		return gpu.View{}, err
	}
	cudaContext, err := cudaContextOf(dev)
	if err != nil {
		return gpu.View{}, err
	}

	address, err := lib.Alloc(cudaContext, bytes)
	if err != nil {
		return gpu.View{}, explainAllocError(err, dev, int64(bytes))
	}
	return gpu.Wrap(dev, address, bytes, func() error { return lib.Free(cudaContext, address) })
}

// explainAllocError gives gpu.ErrOutOfMemory if the GPU has too little free, for which NCCL has no code of its own.
// Otherwise it gives allocErr.
func explainAllocError(allocErr error, dev *gpu.Device, bytes int64) error {
	free, err := dev.FreeBytes()
	if err != nil || free >= bytes {
		return allocErr
	}
	return fmt.Errorf("%w: allocating %s on GPU %d, which has %s free",
		gpu.ErrOutOfMemory, human.Bytes(bytes), dev.Info().Index, human.Bytes(free))
}

// Registration is a buffer that NCCL may use in place of its own staging buffers.
type Registration struct{ resource *resource }

// Register lets later operations on any part of buf skip a copy, where the hardware allows (NCCL 2.19). It needs no
// other rank, but in an operation either every rank's buffers are registered or none. Close it before buf.
func (c *Comm) Register(buf Buffer) (*Registration, error) {
	s, err := c.spanToRegister(buf)
	if err != nil {
		return nil, err
	}

	registration := new(Registration)
	err = c.callLocal(func() error {
		if err := c.raw.Register(s.address, s.bytes()); err != nil {
			return err
		}
		handle := c.raw.Handle()
		registration.resource = c.addResource(func() error {
			if handle == 0 {
				return nil // NCCL gives no handle when registration is turned off.
			}
			return c.raw.Deregister(handle)
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return registration, nil
}

// Close ends the registration, whose operations must have finished. It may be called more than once, and on nil.
func (r *Registration) Close() error {
	if r == nil {
		return nil
	}
	return r.resource.close()
}

// spanToRegister checks that buf can be registered with c, as a buffer or as a window.
func (c *Comm) spanToRegister(buf Buffer) (span, error) {
	if c == nil {
		return span{}, errNilComm
	}
	if buf == nil {
		return span{}, invalid("a nil buffer")
	}

	s := spanOf(buf)
	if err := c.checkSpan("buffer", &s, s.length); err != nil {
		return span{}, err
	}
	if s.length == 0 {
		return span{}, invalid("an empty buffer cannot be registered")
	}
	return s, nil
}
