package mpi

import "errors"

// This file is what a world of one process does in place of calling MPI.

var errNoPeer = errors.New("MPI is not running, so there is no other rank")

func gatherAlone(all, mine []byte) error {
	copy(all, mine)
	return nil
}

func newCommAlone(members []int) (*Comm, error) {
	if len(members) > 1 {
		return nil, errNoPeer
	}
	return &Comm{}, nil
}

func transferAlone(t *Transfer) error {
	if t.Kind != KindBroadcast {
		copy(t.Recv, t.Send)
	}
	return nil
}
