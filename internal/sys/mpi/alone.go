//go:build !mpi

package mpi

import (
	"context"
	"errors"
	"os"
)

// This file gives each function's meaning in a world of one process. They are documented beside the real ones.

const Linked = false

var errNoPeer = errors.New("a build without MPI has no other rank")

func Init() error                   { return nil }
func Finalize()                     {}
func Abort(code int)                { os.Exit(code) }
func Library() string               { return "" }
func Rank() int                     { return 0 }
func Size() int                     { return 1 }
func Barrier() error                { return nil }
func Broadcast(int, []byte) error   { return nil }
func AllReduce(Op, []float64) error { return nil }
func Gather(all, mine []byte) error { return AllGather(all, mine) }

func AllGather(all, mine []byte) error {
	copy(all, mine)
	return nil
}

type Outgoing struct{}

type Message struct {
	From int
	Data []byte
}

func Post(Channel, int, int, []byte) (*Outgoing, error)         { return nil, errNoPeer }
func (*Outgoing) Done() (bool, error)                           { return false, errNoPeer }
func Take(context.Context, Channel, int, int) (*Message, error) { return nil, errNoPeer }

type Comm struct{}

func NewComm([]int) (*Comm, error)       { return &Comm{}, nil }
func (*Comm) Wait(context.Context) error { return nil }
func (*Comm) Busy() bool                 { return false }
func (*Comm) Free() error                { return nil }

func (*Comm) Start(t *Transfer) error {
	if t.Kind != KindBroadcast {
		copy(t.Recv, t.Send)
	}
	return nil
}
