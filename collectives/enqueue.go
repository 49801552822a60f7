package collectives

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// request is an operation that has not been checked yet.
type request struct {
	call       *nccl.Operation
	send, recv span
	// sendPieces and recvPieces are the number of equal pieces in each buffer, or 0 if this rank does not use it.
	sendPieces, recvPieces int
	op                     Op  // Sum for an operation that does not reduce
	peer                   int // or the root
}

// enqueue checks an operation and passes it to NCCL. It allocates nothing.
func (c *Comm) enqueue(r *request, stream *gpu.Stream) error {
	var transfer nccl.Transfer
	if err := c.checkRequest(r, stream, &transfer); err != nil {
		return fmt.Errorf("%s: %w", r.call.Name, err)
	}
	if !c.raw.Has(r.call.Function) {
		return c.enqueueAsSends(r, transfer)
	}

	g, err := c.beginCall(context.Background())
	if err != nil {
		return err
	}
	return c.endCall(g, c.enqueueLocked(r, &transfer))
}

// enqueueLocked makes the NCCL call, with an operator of its own if it needs one. The caller holds c.mu.
func (c *Comm) enqueueLocked(r *request, transfer *nccl.Transfer) error {
	scaled, isPreMulSum := r.op.(preMulSum)
	if !isPreMulSum {
		return c.raw.Enqueue(r.call, transfer)
	}

	op, err := scaled.create(c, gpu.DataType(transfer.Type))
	if err != nil {
		return err
	}
	transfer.Op = op
	enqueueErr := c.raw.Enqueue(r.call, transfer)
	destroyErr := c.raw.DestroyOp(op)
	return cmp.Or(destroyErr, enqueueErr) // enqueueErr is last, since it may say only that the call is in progress.
}

// enqueueAsSends does all-to-all, gather and scatter by sends and receives, for releases before 2.28.
func (c *Comm) enqueueAsSends(r *request, whole nccl.Transfer) error {
	pieceBytes := uintptr(whole.Count * gpu.DataType(whole.Type).Size())

	// enqueuePiece moves piece i of a buffer. Its peer is rank i if each rank has a piece, and otherwise the root.
	enqueuePiece := func(call *nccl.Operation, pieces, i int) error {
		if i >= pieces || pieceBytes == 0 {
			return nil
		}
		piece := whole
		if pieces == c.size {
			piece.Peer = i
			piece.Send += uintptr(i) * pieceBytes
			piece.Recv += uintptr(i) * pieceBytes
		}
		return unlessInProgress(c.raw.Enqueue(call, &piece))
	}

	return c.callInGroup(func() error {
		for i := range c.size {
			sendErr := enqueuePiece(nccl.Send, r.sendPieces, i)
			recvErr := enqueuePiece(nccl.Recv, r.recvPieces, i)
			if err := cmp.Or(sendErr, recvErr); err != nil {
				return err
			}
		}
		return nil
	})
}

// callInGroup runs queue with c.mu held, in a group that joins the caller's if there is one.
func (c *Comm) callInGroup(queue func() error) error {
	return Group(context.Background(), func() error { return c.callLocal(queue) })
}

// checkRequest checks an operation's arguments, and fills in transfer from them.
func (c *Comm) checkRequest(r *request, stream *gpu.Stream, transfer *nccl.Transfer) error {
	streamHandle, err := c.streamHandle(stream)
	if err != nil {
		return err
	}
	if err := c.checkRank(r.peer); err != nil {
		return err
	}
	builtin, isBuiltin := r.op.(Builtin)
	if r.op == nil || (isBuiltin && (builtin < Sum || builtin > Avg)) {
		return invalid("no such operator")
	}
	count, dataType := r.piece()
	if err := c.checkBuffers(r, count); err != nil {
		return err
	}

	// An unused buffer's address is passed too: with windows, NCCL picks its kernel by both, on every rank alike.
	*transfer = nccl.Transfer{
		Send:   r.send.address,
		Recv:   r.recv.address,
		Stream: streamHandle,
		Count:  count,
		Type:   int32(dataType),
		Op:     int32(builtin),
		Peer:   r.peer,
	}
	return c.checkType(dataType)
}

// piece gives the length and type of one piece, which it takes from the used buffer that has the fewest.
func (r *request) piece() (count int, dataType gpu.DataType) {
	if r.recvPieces != 0 && (r.sendPieces == 0 || r.recvPieces < r.sendPieces) {
		return r.recv.length / r.recvPieces, r.recv.dataType
	}
	return r.send.length / r.sendPieces, r.send.dataType
}

// checkBuffers checks the buffers that this rank uses, whose pieces have count elements.
func (c *Comm) checkBuffers(r *request, count int) error {
	if r.sendPieces != 0 {
		if err := c.checkSpan("send buffer", &r.send, count*r.sendPieces); err != nil {
			return err
		}
	}
	if r.recvPieces != 0 {
		if err := c.checkSpan("receive buffer", &r.recv, count*r.recvPieces); err != nil {
			return err
		}
	}
	if r.sendPieces != 0 && r.recvPieces != 0 {
		return checkSameType(&r.send, &r.recv)
	}
	return nil
}
