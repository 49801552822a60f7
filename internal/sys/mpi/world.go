//go:build mpi

package mpi

// #cgo pkg-config: ompi
// #include "shim.h"
import "C"

import (
	"fmt"
	"slices"
	"strings"

	empi "github.com/emer/empi/mpi"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// Linked says whether this build has MPI.
const Linked = true

var world *empi.Comm

func symbol(name string) *calltrace.Symbol { return &calltrace.Symbol{Library: "MPI", Name: name} }

var (
	initThread, finalize    = symbol("MPI_Init_thread"), symbol("MPI_Finalize")
	setErrhandler, commDup  = symbol("MPI_Comm_set_errhandler"), symbol("MPI_Comm_dup")
	commGroup               = symbol("MPI_Comm_group")
	commRank, commSize      = symbol("MPI_Comm_rank"), symbol("MPI_Comm_size")
	libraryVersion, barrier = symbol("MPI_Get_library_version"), symbol("MPI_Barrier")
	bcast, allreduce        = symbol("MPI_Bcast"), symbol("MPI_Allreduce")
	allgather, gather       = symbol("MPI_Allgather"), symbol("MPI_Gather")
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
func Init() error {
	empi.LogErrors = false
	C.shim_save_signals()
	call := initThread.Begin()
	err := empi.InitThreadSafe()
	call.End()
	C.shim_restore_signals()
	if err != nil {
		return fmt.Errorf("this MPI library does not support threads; use a build that does: %w", err)
	}
	if err := check(setErrhandler, setErrhandler.Begin(), C.shim_return_errors()); err != nil {
		return err
	}
	for _, channel := range []Channel{RollCalls, Groups, Creation} {
		if err := check(commDup, commDup.Begin(), C.shim_open_channel(C.int(channel))); err != nil {
			return err
		}
	}
	defer commGroup.Begin().End()
	world, err = empi.NewComm(nil)
	return err
}

// Finalize ends MPI. It waits for every rank.
func Finalize() {
	defer finalize.Begin().End()
	empi.Finalize()
}

// Abort asks the launcher to end every rank and exit with code.
func Abort(code int) { C.shim_abort(C.int(code)) }

// Library names the MPI library and its version. It works before Init.
func Library() string {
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
	defer commRank.Begin().End()
	return world.Rank()
}

// Size is the number of processes.
func Size() int {
	defer commSize.Begin().End()
	return world.Size()
}

// Barrier waits for every rank.
func Barrier() error {
	defer barrier.Begin().End()
	return world.Barrier()
}

// Broadcast copies root's data, which is not empty, to every rank.
func Broadcast(root int, data []byte) error {
	defer bcast.Begin().End()
	return world.BcastU8(root, data)
}

// AllGather fills all with every rank's mine, which is not empty.
func AllGather(all, mine []byte) error {
	defer allgather.Begin().End()
	return world.AllGatherU8(all, mine)
}

// Gather is AllGather to rank 0 alone. The others pass a nil all.
func Gather(all, mine []byte) error {
	defer gather.Begin().End()
	return world.GatherU8(0, all, mine)
}

// AllReduce combines values, which is not empty, in place.
func AllReduce(op Op, values []float64) error {
	defer allreduce.Begin().End()
	// Not empi's in-place form: it holds MPI_IN_PLACE, which is 1, as a Go pointer, and that is fatal if the stack moves.
	return world.AllReduceF64([...]empi.Op{Sum: empi.OpSum, Max: empi.OpMax}[op], values, slices.Clone(values))
}
