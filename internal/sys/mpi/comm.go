//go:build mpi

package mpi

// #cgo noescape shim_testall
// #cgo nocallback shim_testall
// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"context"
	"sync"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

var (
	createGroup, commFree = symbol("MPI_Comm_create_group"), symbol("MPI_Comm_free")
	opCreate, irecv       = symbol("MPI_Op_create"), symbol("MPI_Irecv")

	starts = [...]*calltrace.Symbol{
		KindAllReduce: symbol("MPI_Iallreduce"), KindReduce: symbol("MPI_Ireduce"),
		KindReduceScatter: symbol("MPI_Ireduce_scatter_block"), KindBroadcast: symbol("MPI_Ibcast"),
		KindAllGather: symbol("MPI_Iallgather"), KindGather: symbol("MPI_Igather"), KindScatter: symbol("MPI_Iscatter"),
		KindAllToAll: symbol("MPI_Ialltoall"), KindAllToAllV: symbol("MPI_Ialltoallv"), KindExchange: isend,
	}

	operators     = map[unsafe.Pointer]C.MPI_Op{}
	operatorsLock sync.Mutex
)

// Comm runs transfers, one at a time, among some of the world's ranks.
type Comm struct {
	state   *commState
	uneven  []int32 // in C's memory, as MPI reads it until the transfer ends
	pending int
}

// commState is apart from Comm because C may not be shown memory that holds Go pointers.
type commState struct {
	handle   C.MPI_Comm
	requests [2]C.MPI_Request
}

// NewComm is called by every one of members, and by no other rank. It blocks until all have.
func NewComm(members []int) (*Comm, error) {
	ranks := make([]C.int, len(members))
	for i, member := range members {
		ranks[i] = C.int(member)
	}
	counts := 4 * len(members)
	c := &Comm{state: &commState{}, uneven: unsafe.Slice((*int32)(C.malloc(C.size_t(4*counts))), counts)}
	return c, check(createGroup, createGroup.Begin(),
		C.shim_create_group(C.int(Creation), C.int(len(ranks)), &ranks[0], &c.state.handle))
}

// Start begins a transfer. Wait must have returned nil for the one before.
func (c *Comm) Start(t *Transfer) error {
	op, err := operator(t.Reducer)
	if err != nil {
		return err
	}
	copy(c.uneven, t.Uneven)
	send, recv := unsafe.Pointer(unsafe.SliceData(t.Send)), unsafe.Pointer(unsafe.SliceData(t.Recv))
	width, count, peer, state := C.int(t.Width), C.int(t.Count), t.Root, c.state
	c.pending = 1
	if t.Kind == KindExchange {
		c.pending, peer = 2, t.To
		err := check(irecv, irecv.Begin(), C.shim_irecv(recv, width, count, C.int(t.From), state.handle, &state.requests[1]))
		if err != nil {
			return err
		}
	}
	return check(starts[t.Kind], starts[t.Kind].Begin(), C.shim_start(C.int(t.Kind), send, recv, width, count, op,
		C.int(peer), (*C.int)(&c.uneven[0]), state.handle, &state.requests[0]))
}

// Wait drives the transfer until it or ctx ends.
func (c *Comm) Wait(ctx context.Context) error {
	if c.pending == 0 {
		return nil
	}
	if err := await(ctx, c.pending, &c.state.requests[0]); err != nil {
		return err
	}
	c.pending = 0
	return nil
}

// Busy reports whether MPI may still use the last transfer's memory.
func (c *Comm) Busy() bool { return c.pending != 0 }

// Free releases a communicator that is not busy.
func (c *Comm) Free() error {
	C.free(unsafe.Pointer(&c.uneven[0]))
	return check(commFree, commFree.Begin(), C.MPI_Comm_free(&c.state.handle))
}

func await(ctx context.Context, count int, requests *C.MPI_Request) error {
	for {
		var done C.int
		if err := check(testall, testall.Begin(), C.shim_testall(C.int(count), requests, &done)); err != nil || done != 0 {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
}

func operator(reducer unsafe.Pointer) (C.MPI_Op, error) {
	operatorsLock.Lock()
	defer operatorsLock.Unlock()
	if op, made := operators[reducer]; made || reducer == nil {
		return op, nil
	}
	var op C.MPI_Op
	err := check(opCreate, opCreate.Begin(), C.shim_op_create(reducer, &op))
	if err == nil {
		operators[reducer] = op
	}
	return op, err
}
