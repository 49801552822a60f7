package nccl

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// Comm is this process's part of a communicator: an NCCL communicator for each of its devices.
// backend.Comm documents its methods.
type Comm struct {
	backend   *Backend
	options   plan.Comm
	processes []int // the world rank of each member
	ranks     []*rank
	lanes     []*lane
	parent    *Comm // the communicator that this one was split from, if any
	untried   bool  // whether it has loaded a kernel that has never run on hardware
}

// FirstRank gives the NCCL communicator and the stream of this process's first device, for work that is no collective.
func (c *Comm) FirstRank() (*collectives.Comm, *gpu.Stream) {
	return c.ranks[0].comm, c.ranks[0].stream
}

// NonBlocking reports the mode that NCCL gave the communicator. It is the same for all ranks of a process.
func (c *Comm) NonBlocking() bool { return c.ranks[0].comm.NonBlocking() }

// Lanes has one entry for each thread.
func (c *Comm) Lanes() []backend.Lane {
	all := make([]backend.Lane, len(c.lanes))
	for i, l := range c.lanes {
		all[i] = l
	}
	return all
}

// Register makes the buffers known to NCCL, if the options ask for that.
func (c *Comm) Register(ctx context.Context) error {
	if c.options.Register == plan.Unregistered {
		return nil
	}
	return concurrentlyUntilError(ctx, c.ranks, func(ctx context.Context, r *rank) error {
		for buffer := range r.buffers {
			if err := c.register(ctx, r, plan.Buffer(buffer)); err != nil {
				return fmt.Errorf("registering the buffers: %w", err)
			}
		}
		return nil
	})
}

// register registers one buffer of a rank. Where symmetric windows are not to be had, it keeps the reason.
func (c *Comm) register(ctx context.Context, r *rank, buffer plan.Buffer) (err error) {
	if c.options.Register == plan.Symmetric && r.noWindows == nil {
		r.windows[buffer], err = r.comm.RegisterWindow(ctx, r.buffers[buffer])
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		r.noWindows = err
	}
	if r.noWindows != nil && !c.fallsBackToLocal() {
		return nil
	}
	_, err = r.comm.Register(r.buffers[buffer])
	return err
}

// fallsBackToLocal reports whether buffers that get no window are registered plainly. nccl-tests does that only with
// a release that has no windows at all.
func (c *Comm) fallsBackToLocal() bool {
	return !c.options.WindowsOnly || c.backend.library.Version < hasWindows
}

// Notes says what the user should know of how Register and Ready went.
func (c *Comm) Notes() (notes []string) {
	if why := c.ranks[0].noWindows; why != nil {
		how := "left unregistered"
		if c.fallsBackToLocal() {
			how = "registered as by -R 1"
		}
		notes = append(notes, fmt.Sprintf("The buffers were %s, because %v.", how, why))
	}
	if c.untried {
		notes = append(notes,
			"This device kernel was written from NCCL's documentation, and was not run on hardware before release.")
	}
	return notes
}

// Finalize flushes the communicator and its parent, and tells NCCL's threads to stop. Close waits until they have.
func (c *Comm) Finalize(ctx context.Context) error {
	graphsErr := c.closeGraphs()
	ranksErr := concurrently(c.ranks, func(r *rank) error { return r.comm.Finalize(ctx) })
	if err := cmp.Or(graphsErr, ranksErr); err != nil {
		return fmt.Errorf("closing the communicator: %w", err)
	}
	if c.parent != nil {
		return c.parent.Finalize(ctx)
	}
	return nil
}

// Close ends the communicator, and its parent, in good order. It goes on after an error, and gives the first.
func (c *Comm) Close(ctx context.Context) error {
	graphsErr := c.closeGraphs()
	ranksErr := concurrently(c.ranks, func(r *rank) error { return r.closeComm(ctx) })
	var parentErr error
	if c.parent != nil {
		parentErr = c.parent.Close(ctx)
	}
	return cmp.Or(graphsErr, ranksErr, parentErr)
}

func (r *rank) closeComm(ctx context.Context) error {
	err := r.comm.Finalize(ctx)
	if err != nil && !errors.Is(err, collectives.ErrClosed) {
		return errors.Join(fmt.Errorf("closing the communicator: %w", err), r.comm.Abort())
	}
	return r.comm.Close()
}

// Abort ends the communicator, and its parent, at once. It goes on after an error, and gives the first.
func (c *Comm) Abort() error {
	graphsErr := c.closeGraphs()
	ranksErr := concurrently(c.ranks, func(r *rank) error {
		if r.comm == nil { // Connecting failed.
			return nil
		}
		return r.comm.Abort()
	})
	var parentErr error
	if c.parent != nil {
		parentErr = c.parent.Abort()
	}
	return cmp.Or(graphsErr, ranksErr, parentErr)
}

// closeGraphs closes the graphs that are still open, since NCCL does not let go of a communicator that one uses.
func (c *Comm) closeGraphs() (first error) {
	for _, l := range c.lanes {
		for _, g := range l.openGraphs() {
			err := g.Close()
			first = cmp.Or(first, err)
		}
	}
	return first
}
