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
	cuda, err := contextOf(dev)
	if err != nil {
		return gpu.View{}, err
	}
	address, err := lib.Alloc(cuda, bytes)
	if err != nil {
		if free, unknown := dev.FreeBytes(); unknown == nil && free < int64(bytes) {
			err = fmt.Errorf("%w: allocating %s on GPU %d, which has %s free", gpu.ErrOutOfMemory, human.Bytes(int64(bytes)), dev.Info().Index, human.Bytes(free))
		}
		return gpu.View{}, err
	}
	return gpu.Wrap(dev, address, bytes, func() error { return lib.Free(cuda, address) })
}

// Registration is a buffer that NCCL may use in place of its own staging buffers.
type Registration struct{ *resource }

// Register lets later operations on any part of buf skip a copy, where the hardware allows (NCCL 2.19). It needs no
// other rank, but in an operation either every rank's buffers are registered or none. Close it before buf.
func (c *Comm) Register(buf Buffer) (*Registration, error) {
	s, err := c.registrable(buf)
	if err != nil {
		return nil, err
	}
	var r Registration
	err = c.local(func() error {
		if err := c.raw.Register(s.address, s.bytes()); err != nil {
			return err
		}
		handle := c.raw.Handle()
		r.resource = c.own(func() error {
			if handle == 0 { // registration is turned off
				return nil
			}
			return c.raw.Deregister(handle)
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &r, nil
}

// Close ends the registration, whose operations must have finished. It may be called more than once.
func (r *Registration) Close() error { return r.close() }

func (c *Comm) registrable(buf Buffer) (span, error) {
	if buf == nil {
		return span{}, invalid("a nil buffer")
	}
	s := describe(buf)
	if err := c.checkSpan("buffer", &s, s.length); err != nil {
		return s, err
	}
	if s.length == 0 {
		return s, invalid("an empty buffer cannot be registered")
	}
	return s, nil
}
