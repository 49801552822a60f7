package host

import (
	"context"

	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// carrier runs a communicator's transfers, one at a time.
type carrier interface {
	// run returns when this member's part of the transfer is done, or ctx ends.
	run(ctx context.Context, t *mpi.Transfer) error
	// wait returns nil once no transfer is unfinished.
	wait(ctx context.Context) error
	// usesBuffers reports whether a transfer that was given up on may still touch its memory, even after abort.
	usesBuffers() bool
	// close frees the carrier in good order. Every member calls it.
	close() error
	// abort frees what it can without the other members.
	abort()
}

// mpiCarrier runs each transfer as one MPI operation.
type mpiCarrier struct{ comm *mpi.Comm }

func newMPICarrier(members []int) (carrier, error) {
	comm, err := mpi.NewComm(members)
	return mpiCarrier{comm: comm}, err
}

func (c mpiCarrier) run(ctx context.Context, t *mpi.Transfer) error {
	if err := c.comm.Start(t); err != nil {
		return err
	}
	return c.comm.Wait(ctx)
}

func (c mpiCarrier) wait(ctx context.Context) error { return c.comm.Wait(ctx) }
func (c mpiCarrier) usesBuffers() bool              { return c.comm.Busy() }
func (c mpiCarrier) close() error                   { return c.comm.Free() }

// abort leaves the communicator, since MPI can neither cancel a collective nor free a communicator on one rank alone.
func (mpiCarrier) abort() {}
