package collectives

import (
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Buffer is a gpu.Buffer of any element type, or a gpu.View. An operation uses the whole of each buffer: slice it to
// use less. Operations only queue work on the stream, and Comm.Wait waits for it.
type Buffer interface {
	Pointer() (uintptr, error)
	Len() int
	Type() gpu.DataType
	Device() *gpu.Device
}

// AllReduce combines every rank's send into every rank's recv, which has the same length and may be the same buffer.
func AllReduce[B Buffer](c *Comm, send, recv B, op Op, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.AllReduce,
		send:       spanOf(send),
		recv:       spanOf(recv),
		sendPieces: 1,
		recvPieces: 1,
		op:         op,
	}, stream)
}

// Reduce combines every rank's send into root's recv. Other ranks' recv is not used, and may be the zero value.
func Reduce[B Buffer](c *Comm, send, recv B, op Op, root int, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.Reduce,
		send:       spanOf(send),
		recv:       spanOf(recv),
		sendPieces: 1,
		recvPieces: c.onlyAtRoot(root, 1),
		op:         op,
		peer:       root,
	}, stream)
}

// ReduceScatter combines every rank's send, which is Size times as long as recv, and gives piece r to rank r.
// In place, recv is that piece of send.
func ReduceScatter[B Buffer](c *Comm, send, recv B, op Op, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.ReduceScatter,
		send:       spanOf(send),
		recv:       spanOf(recv),
		sendPieces: c.Size(),
		recvPieces: 1,
		op:         op,
	}, stream)
}

// Broadcast copies root's send into every rank's recv. Other ranks' send is not used, and may be the zero value.
func Broadcast[B Buffer](c *Comm, send, recv B, root int, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.Broadcast,
		send:       spanOf(send),
		recv:       spanOf(recv),
		sendPieces: c.onlyAtRoot(root, 1),
		recvPieces: 1,
		op:         Sum,
		peer:       root,
	}, stream)
}

// AllGather copies rank r's send into piece r of every rank's recv, which is Size times as long.
// In place, send is that piece of recv.
func AllGather[B Buffer](c *Comm, send, recv B, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.AllGather,
		send:       spanOf(send),
		recv:       spanOf(recv),
		sendPieces: 1,
		recvPieces: c.Size(),
		op:         Sum,
	}, stream)
}

// Gather is AllGather for root alone. Other ranks' recv is not used, and may be the zero value.
func Gather[B Buffer](c *Comm, send, recv B, root int, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.Gather,
		send:       spanOf(send),
		recv:       spanOf(recv),
		sendPieces: 1,
		recvPieces: c.onlyAtRoot(root, c.Size()),
		op:         Sum,
		peer:       root,
	}, stream)
}

// Scatter copies piece r of root's send into rank r's recv. Other ranks' send is not used, and may be the zero value.
func Scatter[B Buffer](c *Comm, send, recv B, root int, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.Scatter,
		send:       spanOf(send),
		recv:       spanOf(recv),
		sendPieces: c.onlyAtRoot(root, c.Size()),
		recvPieces: 1,
		op:         Sum,
		peer:       root,
	}, stream)
}

// AllToAll copies piece j of rank i's send into piece i of rank j's recv. Both have Size pieces, and must not overlap.
// For pieces of different lengths, use [AllToAllV].
func AllToAll[B Buffer](c *Comm, send, recv B, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.AllToAll,
		send:       spanOf(send),
		recv:       spanOf(recv),
		sendPieces: c.Size(),
		recvPieces: c.Size(),
		op:         Sum,
	}, stream)
}

// Send copies send to the peer's matching Recv. It holds up the stream until then, so put exchanges in a Group.
func Send[B Buffer](c *Comm, send B, peer int, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.Send,
		send:       spanOf(send),
		sendPieces: 1,
		op:         Sum,
		peer:       peer,
	}, stream)
}

// Recv fills recv from the peer's matching Send, which must have the same length and type.
func Recv[B Buffer](c *Comm, recv B, peer int, stream *gpu.Stream) error {
	return c.enqueue(&request{
		call:       nccl.Recv,
		recv:       spanOf(recv),
		recvPieces: 1,
		op:         Sum,
		peer:       peer,
	}, stream)
}

// onlyAtRoot gives pieces on the root, and 0 on the other ranks, which do not use that buffer.
func (c *Comm) onlyAtRoot(root, pieces int) int {
	if c.Rank() != root {
		return 0
	}
	return pieces
}
