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
	return c.enqueue(&request{call: nccl.AllReduce, send: describe(send), recv: describe(recv), sends: 1, receives: 1, op: op}, stream)
}

// Reduce combines every rank's send into root's recv. Other ranks' recv is not used, and may be the zero value.
func Reduce[B Buffer](c *Comm, send, recv B, op Op, root int, stream *gpu.Stream) error {
	return c.enqueue(&request{call: nccl.Reduce, send: describe(send), recv: describe(recv), sends: 1, receives: c.atRoot(root, 1), op: op, peer: root}, stream)
}

// ReduceScatter combines every rank's send, which is Size times as long as recv, and gives piece r to rank r.
// In place, recv is that piece of send.
func ReduceScatter[B Buffer](c *Comm, send, recv B, op Op, stream *gpu.Stream) error {
	return c.enqueue(&request{call: nccl.ReduceScatter, send: describe(send), recv: describe(recv), sends: c.size, receives: 1, op: op}, stream)
}

// Broadcast copies root's send into every rank's recv. Other ranks' send is not used, and may be the zero value.
func Broadcast[B Buffer](c *Comm, send, recv B, root int, stream *gpu.Stream) error {
	return c.enqueue(&request{call: nccl.Broadcast, send: describe(send), recv: describe(recv), sends: c.atRoot(root, 1), receives: 1, peer: root, op: Sum}, stream)
}

// AllGather copies rank r's send into piece r of every rank's recv, which is Size times as long.
// In place, send is that piece of recv.
func AllGather[B Buffer](c *Comm, send, recv B, stream *gpu.Stream) error {
	return c.enqueue(&request{call: nccl.AllGather, send: describe(send), recv: describe(recv), sends: 1, receives: c.size, op: Sum}, stream)
}

// Gather is AllGather for root alone. Other ranks' recv is not used, and may be the zero value.
func Gather[B Buffer](c *Comm, send, recv B, root int, stream *gpu.Stream) error {
	return c.enqueue(&request{call: nccl.Gather, send: describe(send), recv: describe(recv), sends: 1, receives: c.atRoot(root, c.size), peer: root, op: Sum}, stream)
}

// Scatter copies piece r of root's send into rank r's recv. Other ranks' send is not used, and may be the zero value.
func Scatter[B Buffer](c *Comm, send, recv B, root int, stream *gpu.Stream) error {
	return c.enqueue(&request{call: nccl.Scatter, send: describe(send), recv: describe(recv), sends: c.atRoot(root, c.size), receives: 1, peer: root, op: Sum}, stream)
}

// AllToAll copies piece j of rank i's send into piece i of rank j's recv. Both have Size pieces, and must not overlap.
func AllToAll[B Buffer](c *Comm, send, recv B, stream *gpu.Stream) error {
	return c.enqueue(&request{call: nccl.AllToAll, send: describe(send), recv: describe(recv), sends: c.size, receives: c.size, op: Sum}, stream)
}

// Send copies send to the peer's matching Recv. It holds up the stream until then, so put exchanges in a Group.
func Send[B Buffer](c *Comm, send B, peer int, stream *gpu.Stream) error {
	return c.enqueue(&request{call: nccl.Send, send: describe(send), sends: 1, peer: peer, op: Sum}, stream)
}

// Recv fills recv from the peer's matching Send, which must have the same length and type.
func Recv[B Buffer](c *Comm, recv B, peer int, stream *gpu.Stream) error {
	return c.enqueue(&request{call: nccl.Recv, recv: describe(recv), receives: 1, peer: peer, op: Sum}, stream)
}

func (c *Comm) atRoot(root, pieces int) int {
	if c.rank != root {
		return 0
	}
	return pieces
}
