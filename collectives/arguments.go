package collectives

import (
	"fmt"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// span describes a Buffer of any static type. Passing the Buffer itself as an interface would allocate.
type span struct {
	address  uintptr
	length   int
	dataType gpu.DataType
	device   *gpu.Device
	err      error // why the buffer cannot be used, if it cannot
}

func spanOf[B Buffer](b B) span {
	address, err := b.Pointer()
	return span{address: address, length: b.Len(), dataType: b.Type(), device: b.Device(), err: err}
}

func (s *span) bytes() int { return s.length * s.dataType.Size() }

// checkSpan checks that a buffer is open, is on the communicator's GPU, and has the given length.
func (c *Comm) checkSpan(name string, s *span, length int) error {
	switch {
	case s.err != nil:
		return fmt.Errorf("the %s: %w", name, s.err)
	case !c.isOn(s.device):
		return c.wrongDeviceError(name, s.device)
	case s.length != length:
		return invalid("the %s has %d elements where %d are needed, with %d ranks", name, s.length, length, c.size)
	}
	return nil
}

func checkSameType(send, recv *span) error {
	if send.dataType != recv.dataType {
		return invalid("the send buffer holds %s, and the receive buffer %s", send.dataType, recv.dataType)
	}
	return nil
}

// require checks that c is not nil, and that the loaded NCCL has f.
func (c *Comm) require(f *nccl.Function) error {
	if c == nil {
		return errNilComm
	}
	return c.raw.Require(f)
}

// checkType checks that the loaded NCCL knows the element type.
func (c *Comm) checkType(dataType gpu.DataType) error {
	if dataType < gpu.Float8E4M3 {
		return nil
	}
	return c.version().Require("fp8", 22400)
}

// streamHandle gives the CUstream of a stream that c can use. Operations and waits call it first, so it also refuses
// a nil c for them.
func (c *Comm) streamHandle(stream *gpu.Stream) (uintptr, error) {
	switch {
	case c == nil:
		return 0, errNilComm
	case stream == nil:
		return 0, invalid("a nil stream")
	case !c.isOn(stream.Device()):
		return 0, c.wrongDeviceError("stream", stream.Device())
	}
	return stream.Handle()
}

// isOn reports whether dev is the communicator's GPU, even if that was opened twice.
func (c *Comm) isOn(dev *gpu.Device) bool {
	return dev == c.device || (dev != nil && dev.Info().Index == c.device.Info().Index)
}

func (c *Comm) wrongDeviceError(name string, dev *gpu.Device) error {
	if dev == nil {
		return invalid("the %s is on no GPU", name)
	}
	return invalid("the %s is on GPU %d, and the communicator on GPU %d", name, dev.Info().Index, c.device.Info().Index)
}

func (c *Comm) checkRank(rank int) error {
	if rank < 0 || rank >= c.size {
		return invalid("there is no rank %d among %d", rank, c.size)
	}
	return nil
}
