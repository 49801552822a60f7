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
	createGroup = symbol("MPI_Comm_create_group")
	commFree    = symbol("MPI_Comm_free")
	opCreate    = symbol("MPI_Op_create")
	irecv       = symbol("MPI_Irecv")

	// starts names, for the trace, the function that starts each kind of transfer.
	starts = [...]*calltrace.Symbol{
		KindAllReduce:     symbol("MPI_Iallreduce"),
		KindReduce:        symbol("MPI_Ireduce"),
		KindReduceScatter: symbol("MPI_Ireduce_scatter_block"),
		KindBroadcast:     symbol("MPI_Ibcast"),
		KindAllGather:     symbol("MPI_Iallgather"),
		KindGather:        symbol("MPI_Igather"),
		KindScatter:       symbol("MPI_Iscatter"),
		KindAllToAll:      symbol("MPI_Ialltoall"),
		KindAllToAllV:     symbol("MPI_Ialltoallv"),
		KindExchange:      isend,
	}
)

// operators holds the MPI operator of each reducing function. They are never freed, so the process shares them.
var (
	operators     = map[unsafe.Pointer]C.MPI_Op{}
	operatorsLock sync.Mutex
)

// Comm runs transfers, one at a time, among some of the world's ranks.
type Comm struct {
	// state is nil in a world of one that has no MPI.
	state *commState
	// uneven is a copy of Transfer.Uneven in C's memory, since MPI reads it until the transfer ends.
	uneven []int32
	// pending is the number of requests that the transfer in flight has.
	pending int
}

// commState is apart from Comm because C may not be shown memory that holds Go pointers.
type commState struct {
	handle   C.MPI_Comm
	requests [2]C.MPI_Request
}

// NewComm is called by every one of members, and by no other rank. It blocks until all have.
func NewComm(members []int) (*Comm, error) {
	if !running.Load() {
		return newCommAlone(members)
	}
	ranks := make([]C.int, len(members))
	for i, member := range members {
		ranks[i] = C.int(member)
	}
	const lists, countBytes = 4, 4
	counts := lists * len(members)
	uneven := (*int32)(C.malloc(C.size_t(counts * countBytes)))
	c := &Comm{state: &commState{}, uneven: unsafe.Slice(uneven, counts)}

	call := createGroup.Begin()
	code := C.shim_create_group(C.int(Creation), C.int(len(ranks)), &ranks[0], &c.state.handle)
	return c, check(createGroup, call, code)
}

// Start begins a transfer. Wait must have returned nil for the one before.
func (c *Comm) Start(t *Transfer) error {
	if c.state == nil {
		return transferAlone(t)
	}
	op, err := operator(t.Reducer)
	if err != nil {
		return err
	}
	copy(c.uneven, t.Uneven)
	send := unsafe.Pointer(unsafe.SliceData(t.Send))
	recv := unsafe.Pointer(unsafe.SliceData(t.Recv))
	width, count := C.int(t.Width), C.int(t.Count)
	state := c.state

	peer := t.Root
	c.pending = 1
	if t.Kind == KindExchange {
		peer = t.To
		c.pending = 2
		call := irecv.Begin()
		code := C.shim_irecv(recv, width, count, C.int(t.From), state.handle, &state.requests[1])
		if err := check(irecv, call, code); err != nil {
			return err
		}
	}
	call := starts[t.Kind].Begin()
	code := C.shim_start(C.int(t.Kind), send, recv, width, count, op, C.int(peer),
		(*C.int)(&c.uneven[0]), state.handle, &state.requests[0])
	return check(starts[t.Kind], call, code)
}

// Wait drives the transfer until it or ctx ends.
func (c *Comm) Wait(ctx context.Context) error {
	for c.pending > 0 {
		done, err := test(c.pending, &c.state.requests[0])
		switch {
		case err != nil:
			return err
		case done:
			c.pending = 0
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
	}
	return nil
}

// Busy reports whether MPI may still use the last transfer's memory.
func (c *Comm) Busy() bool { return c.pending != 0 }

// Free releases a communicator that is not busy.
func (c *Comm) Free() error {
	if c.state == nil {
		return nil
	}
	C.free(unsafe.Pointer(&c.uneven[0]))
	return check(commFree, commFree.Begin(), C.MPI_Comm_free(&c.state.handle))
}

// test reports whether count requests, which lie in a row, are all done.
func test(count int, requests *C.MPI_Request) (bool, error) {
	var done C.int
	call := testall.Begin()
	code := C.shim_testall(C.int(count), requests, &done)
	return done != 0, check(testall, call, code)
}

// operator gives the MPI operator for a reducing function, and makes it on first use.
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
