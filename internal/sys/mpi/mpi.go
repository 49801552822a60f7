// Package mpi is the raw layer over MPI: empi for what it has, and C for what it lacks.
// While MPI is not running, which without the mpi build tag is always, it is a world of one process.
package mpi

// #include <stdlib.h>
import "C"

import (
	"errors"
	"unsafe"
)

// BuildKind is a way for a program to get MPI.
type BuildKind int

// The kinds of build.
const (
	Absent BuildKind = iota // with no tag
	Linked                  // with the mpi tag
	Opened                  // with the mpi and anympi tags: Load opens a library at run time
)

var errCannotLoad = errors.New("this build cannot open an MPI library: use one that plain `make build` made")

// Op combines the values of all ranks.
type Op int

// The operators of AllReduce.
const (
	Sum Op = iota
	Max
)

// Channel is a private copy of the world, so that messages for different purposes never meet.
type Channel int

// The channels.
const (
	RollCalls Channel = iota // the questions and answers of roll calls
	Exchanges                // the messages of exchanges within a group
	Creation                 // the making of the host back end's communicators
)

// Kind is a way to move data between ranks.
type Kind int

// The kinds of Transfer.
const (
	KindAllReduce Kind = iota
	KindReduce
	KindReduceScatter
	KindBroadcast
	KindAllGather
	KindGather
	KindScatter
	KindAllToAll
	KindAllToAllV
	KindExchange
)

// Transfer is one operation on memory that Go does not manage, since MPI keeps using it after the call.
type Transfer struct {
	Kind Kind
	// Send and Recv are the same memory for an in-place all-reduce, and otherwise do not overlap.
	// Broadcast uses Recv alone.
	Send, Recv []byte
	Width      int // bytes in an element
	Count      int // elements, for each rank where the data is cut into chunks
	// Reducer is a C function of MPI_User_function's shape.
	Reducer unsafe.Pointer
	Root    int
	To      int // KindExchange sends to To and receives from From
	From    int
	// Uneven holds KindAllToAllV's four lists in a row: send counts and offsets, then receive counts and offsets.
	Uneven []int32
}

// Exit leaves through C's exit, whose handlers MPICH needs in order to see a clean end.
func Exit(code int) { C.exit(C.int(code)) }
