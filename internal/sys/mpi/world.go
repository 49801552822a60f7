//go:build mpi

package mpi

// #cgo pkg-config: ompi
// #include "shim.h"
import "C"

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	empi "github.com/emer/empi/mpi"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// world is global because MPI has one world in a process.
var world *empi.Comm

// running is true from Init until Finalize has returned.
var running atomic.Bool

func symbol(name string) *calltrace.Symbol { return &calltrace.Symbol{Library: "MPI", Name: name} }

var (
	initThread     = symbol("MPI_Init_thread")
	finalize       = symbol("MPI_Finalize")
	setErrhandler  = symbol("MPI_Comm_set_errhandler")
	commDup        = symbol("MPI_Comm_dup")
	commGroup      = symbol("MPI_Comm_group")
	commRank       = symbol("MPI_Comm_rank")
	commSize       = symbol("MPI_Comm_size")
	libraryVersion = symbol("MPI_Get_library_version")
	barrier        = symbol("MPI_Barrier")
	bcast          = symbol("MPI_Bcast")
	allreduce      = symbol("MPI_Allreduce")
	allgather      = symbol("MPI_Allgather")
	gather         = symbol("MPI_Gather")
)

// check ends the call's trace record and turns its code into an error.
func check(s *calltrace.Symbol, call calltrace.Call, code C.int) error {
	call.End()
	if code == C.MPI_SUCCESS {
		return nil
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(code, &text[0], &length)
	return fmt.Errorf("%s: %s", s.Name, C.GoStringN(&text[0], length))
}

// Init starts MPI for use from any thread. Finalize must be called on the same thread.
// With no library loaded it does nothing.
func Init() error {
	if !Loaded() {
		return nil
	}
	empi.LogErrors = false
	C.shim_save_signals()
	call := initThread.Begin()
	err := empi.InitThreadSafe()
	call.End()
	C.shim_restore_signals()
	if err != nil {
		const fix = "use a build that does, and if it runs over UCX, a UCX configured with --enable-mt"
		return fmt.Errorf("this MPI library does not support threads; %s: %w", fix, err)
	}
	if err := check(setErrhandler, setErrhandler.Begin(), C.shim_return_errors()); err != nil {
		return err
	}
	for _, channel := range []Channel{RollCalls, Exchanges, Creation} {
		if err := check(commDup, commDup.Begin(), C.shim_open_channel(C.int(channel))); err != nil {
			return err
		}
	}
	defer commGroup.Begin().End()
	world, err = empi.NewComm(nil)
	running.Store(err == nil)
	return err
}

// Finalize ends MPI. It waits for every rank.
func Finalize() {
	if !running.Load() {
		return
	}
	defer finalize.Begin().End()
	empi.Finalize()
	running.Store(false)
}

// Abort asks the launcher to end every rank and exit with code. MPI must be running.
func Abort(code int) { C.shim_abort(C.int(code)) }

// Library names the MPI library and its version. It works before Init, and is empty with no library loaded.
func Library() string {
	if !Loaded() {
		return ""
	}
	defer libraryVersion.Begin().End()
	var text [C.MPI_MAX_LIBRARY_VERSION_STRING]C.char
	var length C.int
	C.MPI_Get_library_version(&text[0], &length)
	line, _, _ := strings.Cut(C.GoString(&text[0]), "\n")
	name, _, _ := strings.Cut(line, ",")
	return strings.Join(strings.Fields(strings.Replace(name, "Version:", "", 1)), " ")
}

// Rank is this process's place in the world.
func Rank() int {
	if !running.Load() {
		return 0
	}
	defer commRank.Begin().End()
	return world.Rank()
}

// Size is the number of processes.
func Size() int {
	if !running.Load() {
		return 1
	}
	defer commSize.Begin().End()
	return world.Size()
}

// Barrier waits for every rank.
func Barrier() error {
	if !running.Load() {
		return nil
	}
	defer barrier.Begin().End()
	return world.Barrier()
}

// Broadcast copies root's data, which is not empty, to every rank.
func Broadcast(root int, data []byte) error {
	if !running.Load() {
		return nil
	}
	defer bcast.Begin().End()
	return world.BcastU8(root, data)
}

// AllGather fills all with every rank's mine, which is not empty.
func AllGather(all, mine []byte) error {
	if !running.Load() {
		return gatherAlone(all, mine)
	}
	defer allgather.Begin().End()
	return world.AllGatherU8(all, mine)
}

// Gather is AllGather to rank 0 alone. The others pass a nil all.
func Gather(all, mine []byte) error {
	if !running.Load() {
		return gatherAlone(all, mine)
	}
	defer gather.Begin().End()
	return world.GatherU8(0, all, mine)
}

// AllReduce combines values, which is not empty, in place.
func AllReduce(op Op, values []float64) error {
	if !running.Load() {
		return nil
	}
	defer allreduce.Begin().End()
	empiOp := empi.OpSum
	if op == Max {
		empiOp = empi.OpMax
	}
	// empi's in-place form is avoided: it keeps MPI_IN_PLACE, whose value is 1, in a Go pointer.
	// Go ends the process if it finds such a pointer while moving a stack.
	return world.AllReduceF64(empiOp, values, slices.Clone(values))
}
