//go:build !mpi

package mpi

import (
	"context"
	"os"
)

// This file implements the package for a build without MPI. The files with the mpi tag document each function.

const Build = Absent

func Loaded() bool      { return false }
func Preloaded() string { return "" }
func Load(string) error { return errCannotLoad }

func Init() error                      { return nil }
func Finalize()                        {}
func Abort(code int)                   { os.Exit(code) }
func Library() string                  { return "" }
func Rank() int                        { return 0 }
func Size() int                        { return 1 }
func Barrier() error                   { return nil }
func Broadcast(int, []byte) error      { return nil }
func AllReduce(Op, []float64) error    { return nil }
func Gather(all, mine []byte) error    { return gatherAlone(all, mine) }
func AllGather(all, mine []byte) error { return gatherAlone(all, mine) }

type Outgoing struct{}

type Incoming struct{ From int }

func StartSend(Channel, int, []byte) (*Outgoing, error) { return nil, errNoPeer }
func (*Outgoing) Done() (bool, error)                   { return false, errNoPeer }
func StartReceive(Channel) (*Incoming, error)           { return nil, errNoPeer }
func (*Incoming) Done() ([]byte, bool, error)           { return nil, false, errNoPeer }

type Comm struct{}

func NewComm(members []int) (*Comm, error) { return newCommAlone(members) }
func (*Comm) Start(t *Transfer) error      { return transferAlone(t) }
func (*Comm) Wait(context.Context) error   { return nil }
func (*Comm) Busy() bool                   { return false }
func (*Comm) Free() error                  { return nil }
