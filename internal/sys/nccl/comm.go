package nccl

/*
#include <stdlib.h>
#include "shim.h"

static int getUniqueID(Target t, UniqueID *id) { return CALL(ncclGetUniqueId, id); }
static int initRank(Target t, void **out, int size, int rank, UniqueID *id, Config *config) {
  return CALL(ncclCommInitRankConfig, out, size, *id, rank, config);
}
static int initScalable(Target t, void **out, int size, int rank, int n, UniqueID *ids, Config *config) {
  return CALL(ncclCommInitRankScalable, out, size, rank, n, ids, config);
}
static int split(Target t, int color, int key, void **out, Config *config) {
  return CALL(ncclCommSplit, COMM, color, key, out, config);
}
static int shrink(Target t, int *excluded, int n, void **out, int flags) {
  return CALL(ncclCommShrink, COMM, excluded, n, out, NULL, flags);
}
static int finalize(Target t) { return CALL(ncclCommFinalize, COMM); }
static int destroy(Target t) { return CALL(ncclCommDestroy, COMM); }
static int abortComm(Target t) { return CALL(ncclCommAbort, COMM); }
static int count(Target t, int *size) { return CALL(ncclCommCount, COMM, size); }
static int userRank(Target t, int *rank) { return CALL(ncclCommUserRank, COMM, rank); }

static int asyncError(Target t) {
  ncclResult_t state = 0;
  ncclResult_t status = CALL(ncclCommGetAsyncError, COMM, &state);
  return status ? status : state;
}
*/
import "C"

import "unsafe"

// The functions for communicators that older releases lack.
var (
	CommInitRankScalable = declare("ncclCommInitRankScalable", "init with several ids", 22300)
	CommShrink           = declare("ncclCommShrink", "shrinking a communicator", 22700)
)

var (
	getUniqueID        = core("ncclGetUniqueId")
	commInitRankConfig = core("ncclCommInitRankConfig")
	commSplit          = core("ncclCommSplit")
	commFinalize       = core("ncclCommFinalize")
	commDestroy        = core("ncclCommDestroy")
	commAbort          = core("ncclCommAbort")
	commCount          = core("ncclCommCount")
	commUserRank       = core("ncclCommUserRank")
	commGetAsyncError  = core("ncclCommGetAsyncError")
)

// NoColor leaves a rank out of a split.
const NoColor = C.NO_COLOR

// ID is an ncclUniqueId.
type ID = [C.sizeof_UniqueID]byte

// NewID makes the id of a new communicator, and starts listening for its ranks.
func (l *Library) NewID() (id ID, err error) {
	err = l.call(getUniqueID, 0, func(t C.Target) C.int {
		return C.getUniqueID(t, (*C.UniqueID)(unsafe.Pointer(&id)))
	})
	return id, err
}

// Comm is an ncclComm_t with its CUDA context.
type Comm struct {
	*Library
	context uintptr
	outputs *outputs
}

// outputs is where NCCL writes handles. It is C memory, because NCCL may write after the call has returned.
type outputs struct {
	comm   unsafe.Pointer // the communicator itself
	result unsafe.Pointer // the child, registration or window that it last made
}

// NewComm gives a communicator to Init. Destroy or Abort frees it, whether or not that worked.
func (l *Library) NewComm(context uintptr) *Comm {
	memory := C.calloc(1, C.size_t(unsafe.Sizeof(outputs{})))
	return &Comm{Library: l, context: context, outputs: (*outputs)(memory)}
}

// handle is the ncclComm_t.
func (c *Comm) handle() C.uintptr_t { return C.uintptr_t(uintptr(c.outputs.comm)) }

// call makes one traced call of f for the communicator.
func (c *Comm) call(f *Function, wrapper func(C.Target) C.int) error {
	return c.Library.call(f, c.context, func(t C.Target) C.int {
		t.comm = c.handle()
		return wrapper(t)
	})
}

// Init joins the communicator that ids name, as one rank of size.
func (c *Comm) Init(size, rank int, ids []ID, config *Config) error {
	first := (*C.UniqueID)(unsafe.Pointer(&ids[0]))
	if len(ids) == 1 {
		return c.call(commInitRankConfig, func(t C.Target) C.int {
			return C.initRank(t, &c.outputs.comm, C.int(size), C.int(rank), first, config.pointer())
		})
	}
	return c.call(CommInitRankScalable, func(t C.Target) C.int {
		return C.initScalable(t, &c.outputs.comm, C.int(size), C.int(rank), C.int(len(ids)), first, config.pointer())
	})
}

// Split starts making a Child. A nil config is inherited.
func (c *Comm) Split(color, key int, config *Config) error {
	return c.call(commSplit, func(t C.Target) C.int {
		return C.split(t, C.int(color), C.int(key), c.emptyResult(), config.pointer())
	})
}

// Shrink starts making a Child without some ranks, first stopping the work in flight if abort is set.
func (c *Comm) Shrink(excluded []int32, abort bool) error {
	var flags C.int
	if abort {
		flags = C.SHRINK_ABORT
	}
	return c.call(CommShrink, func(t C.Target) C.int {
		return C.shrink(t, (*C.int)(&excluded[0]), C.int(len(excluded)), c.emptyResult(), flags)
	})
}

// emptyResult clears the place for the handle that the next call makes, and gives its address.
func (c *Comm) emptyResult() *unsafe.Pointer {
	c.outputs.result = nil
	return &c.outputs.result
}

// Child takes what a finished Split or Shrink made. It is nil for a rank that was left out.
func (c *Comm) Child() *Comm {
	if c.outputs.result == nil {
		return nil
	}
	child := c.NewComm(c.context)
	child.outputs.comm = c.outputs.result
	c.outputs.result = nil
	return child
}

// RankAndSize gives the communicator's rank and size.
func (c *Comm) RankAndSize() (rank, size int, err error) {
	var cRank, cSize C.int
	err = c.call(commUserRank, func(t C.Target) C.int { return C.userRank(t, &cRank) })
	if err != nil {
		return 0, 0, err
	}
	err = c.call(commCount, func(t C.Target) C.int { return C.count(t, &cSize) })
	return int(cRank), int(cSize), err
}

// State is nil, ErrInProgress, or the error that NCCL met in the background.
func (c *Comm) State() error {
	return c.call(commGetAsyncError, func(t C.Target) C.int { return C.asyncError(t) })
}

// Finalize starts flushing the communicator and releasing its network.
func (c *Comm) Finalize() error {
	return c.call(commFinalize, func(t C.Target) C.int { return C.finalize(t) })
}

// Destroy frees the communicator once its work is done. No call may follow.
func (c *Comm) Destroy() error {
	defer C.free(unsafe.Pointer(c.outputs))
	return c.call(commDestroy, func(t C.Target) C.int { return C.destroy(t) })
}

// Abort stops the communicator's work and frees it. No call may follow.
func (c *Comm) Abort() error {
	defer C.free(unsafe.Pointer(c.outputs))
	return c.call(commAbort, func(t C.Target) C.int { return C.abortComm(t) })
}
