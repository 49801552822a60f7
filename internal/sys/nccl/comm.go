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
static int split(Target t, int color, int key, void **out, Config *config) { return CALL(ncclCommSplit, COMM, color, key, out, config); }
static int shrink(Target t, int *excluded, int n, void **out, int flags) { return CALL(ncclCommShrink, COMM, excluded, n, out, NULL, flags); }
static int finalize(Target t) { return CALL(ncclCommFinalize, COMM); }
static int destroy(Target t) { return CALL(ncclCommDestroy, COMM); }
static int abortComm(Target t) { return CALL(ncclCommAbort, COMM); }
static int count(Target t, int *size) { return CALL(ncclCommCount, COMM, size); }
static int userRank(Target t, int *rank) { return CALL(ncclCommUserRank, COMM, rank); }

static int asyncError(Target t) {
  ncclResult_t state = 0, status = CALL(ncclCommGetAsyncError, COMM, &state);
  return status ? status : state;
}
*/
import "C"

import "unsafe"

// The optional parts of a communicator's life.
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

// NewID starts listening for the ranks of a new communicator.
func (l *Library) NewID() (id ID, err error) {
	err = l.call(getUniqueID, 0, func(t C.Target) C.int { return C.getUniqueID(t, (*C.UniqueID)(unsafe.Pointer(&id))) })
	return id, err
}

// Comm is an ncclComm_t with its CUDA context.
type Comm struct {
	*Library
	context uintptr
	// cells are C memory, because NCCL may write a result after the call has returned.
	cells *cells
}

type cells struct{ handle, result unsafe.Pointer }

// NewComm gives a communicator to Init. Destroy or Abort frees it, whether or not that worked.
func (l *Library) NewComm(context uintptr) *Comm {
	return &Comm{l, context, (*cells)(C.calloc(1, C.size_t(unsafe.Sizeof(cells{}))))}
}

// call makes one traced call of f for the communicator.
func (c *Comm) call(f *Function, wrapper func(C.Target) C.int) error {
	return c.Library.call(f, c.context, func(t C.Target) C.int {
		t.comm = C.uintptr_t(uintptr(c.cells.handle))
		return wrapper(t)
	})
}

// Init joins as one rank of size.
func (c *Comm) Init(size, rank int, ids []ID, config *Config) error {
	first := (*C.UniqueID)(unsafe.Pointer(&ids[0]))
	if len(ids) == 1 {
		return c.call(commInitRankConfig, func(t C.Target) C.int {
			return C.initRank(t, &c.cells.handle, C.int(size), C.int(rank), first, config.pointer())
		})
	}
	return c.call(CommInitRankScalable, func(t C.Target) C.int {
		return C.initScalable(t, &c.cells.handle, C.int(size), C.int(rank), C.int(len(ids)), first, config.pointer())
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

func (c *Comm) emptyResult() *unsafe.Pointer {
	c.cells.result = nil
	return &c.cells.result
}

// Child takes what a finished Split or Shrink made. It is nil for a rank that was left out.
func (c *Comm) Child() *Comm {
	if c.cells.result == nil {
		return nil
	}
	child := c.NewComm(c.context)
	child.cells.handle, c.cells.result = c.cells.result, nil
	return child
}

// Place gives the communicator's rank and size.
func (c *Comm) Place() (rank, size int, err error) {
	var r, n C.int
	if err = c.call(commUserRank, func(t C.Target) C.int { return C.userRank(t, &r) }); err == nil {
		err = c.call(commCount, func(t C.Target) C.int { return C.count(t, &n) })
	}
	return int(r), int(n), err
}

// State is nil, ErrInProgress, or the error that NCCL met in the background.
func (c *Comm) State() error {
	return c.call(commGetAsyncError, func(t C.Target) C.int { return C.asyncError(t) })
}

func (c *Comm) Finalize() error {
	return c.call(commFinalize, func(t C.Target) C.int { return C.finalize(t) })
}

func (c *Comm) Destroy() error {
	defer C.free(unsafe.Pointer(c.cells))
	return c.call(commDestroy, func(t C.Target) C.int { return C.destroy(t) })
}

func (c *Comm) Abort() error {
	defer C.free(unsafe.Pointer(c.cells))
	return c.call(commAbort, func(t C.Target) C.int { return C.abortComm(t) })
}
