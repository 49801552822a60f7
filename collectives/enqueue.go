package collectives

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// span is a Buffer with its static type taken off.
type span struct {
	address  uintptr
	length   int
	dataType gpu.DataType
	device   *gpu.Device
	err      error
}

func describe[B Buffer](b B) span {
	address, err := b.Pointer()
	return span{address, b.Len(), b.Type(), b.Device(), err}
}

func (s *span) bytes() int { return s.length * s.dataType.Size() }

// request is an operation that has not been checked yet.
type request struct {
	call            *nccl.Operation
	send, recv      span
	sends, receives int // equal pieces in each buffer; 0 if this rank does not use it
	op              Op
	peer            int // or the root
}

// enqueue is the one way by which an operation reaches NCCL. It allocates nothing.
func (c *Comm) enqueue(r *request, stream *gpu.Stream) error {
	var transfer nccl.Transfer
	if err := c.checkRequest(r, stream, &transfer); err != nil {
		return fmt.Errorf("%s: %w", r.call.Name, err)
	}
	if !c.raw.Has(r.call.Function) {
		return c.exchange(r, transfer)
	}
	g, err := c.enter()
	if err != nil {
		return err
	}
	return c.leave(g, c.launch(r, &transfer))
}

func (c *Comm) launch(r *request, transfer *nccl.Transfer) (err error) {
	scaled, ok := r.op.(preMulSum)
	if !ok {
		return c.raw.Enqueue(r.call, transfer)
	}
	if transfer.Op, err = scaled.create(c, gpu.DataType(transfer.Type)); err != nil {
		return err
	}
	err = c.raw.Enqueue(r.call, transfer)
	return cmp.Or(c.raw.DestroyOp(transfer.Op), err)
}

// exchange does all-to-all, gather and scatter by sends and receives, for releases before 2.28.
func (c *Comm) exchange(r *request, whole nccl.Transfer) error {
	piece := uintptr(whole.Count * gpu.DataType(whole.Type).Size())
	move := func(call *nccl.Operation, pieces, i int) error {
		if i >= pieces || piece == 0 {
			return nil
		}
		one := whole
		if pieces == c.size {
			one.Peer, one.Send, one.Recv = i, one.Send+uintptr(i)*piece, one.Recv+uintptr(i)*piece
		}
		return unlessInProgress(c.raw.Enqueue(call, &one))
	}
	return Group(context.Background(), func() error {
		_, err := c.enter()
		for i := 0; i < c.size && err == nil; i++ {
			err = cmp.Or(move(nccl.Send, r.sends, i), move(nccl.Recv, r.receives, i))
		}
		return err
	})
}

func (c *Comm) checkRequest(r *request, stream *gpu.Stream, transfer *nccl.Transfer) (err error) {
	if transfer.Stream, err = c.streamHandle(stream); err != nil {
		return err
	}
	if err := c.checkRank(r.peer); err != nil {
		return err
	}
	if builtin, ok := r.op.(Builtin); r.op == nil || ok && (builtin < Sum || builtin > Avg) {
		return invalid("no such operator")
	} else if ok {
		transfer.Op = int32(builtin)
	}
	// The count comes from the buffer with the fewest pieces.
	first, pieces := &r.send, r.sends
	if r.receives != 0 && (r.sends == 0 || r.receives < r.sends) {
		first, pieces = &r.recv, r.receives
	}
	count := first.length / pieces
	if r.sends != 0 {
		err = c.checkSpan("send buffer", &r.send, count*r.sends)
	}
	if r.receives != 0 && err == nil {
		err = c.checkSpan("receive buffer", &r.recv, count*r.receives)
	}
	if err == nil && r.sends != 0 && r.receives != 0 && r.send.dataType != r.recv.dataType {
		err = invalid("the send buffer holds %s, and the receive buffer %s", r.send.dataType, r.recv.dataType)
	}
	// An unused buffer's address goes along too: with windows, NCCL picks its kernel by both, on every rank alike.
	transfer.Send, transfer.Recv = r.send.address, r.recv.address
	transfer.Count, transfer.Type, transfer.Peer = count, int32(first.dataType), r.peer
	return cmp.Or(err, c.checkType(first.dataType))
}

func (c *Comm) checkType(dataType gpu.DataType) error {
	if dataType < gpu.Float8E4M3 {
		return nil
	}
	return c.raw.Version.Require("fp8", 22400)
}

func (c *Comm) checkSpan(name string, s *span, length int) error {
	switch {
	case s.err != nil:
		return fmt.Errorf("the %s: %w", name, s.err)
	case !c.isOn(s.device):
		return c.elsewhere(name, s.device)
	case s.length != length:
		return invalid("the %s has %d elements where %d are needed, with %d ranks", name, s.length, length, c.size)
	}
	return nil
}

func (c *Comm) streamHandle(stream *gpu.Stream) (uintptr, error) {
	if stream == nil {
		return 0, invalid("a nil stream")
	}
	if !c.isOn(stream.Device()) {
		return 0, c.elsewhere("stream", stream.Device())
	}
	return stream.Handle()
}

// isOn allows for a GPU that was opened twice.
func (c *Comm) isOn(dev *gpu.Device) bool {
	return dev == c.device || dev != nil && dev.Info().Index == c.device.Info().Index
}

func (c *Comm) elsewhere(name string, dev *gpu.Device) error {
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
