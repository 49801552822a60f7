package nccl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/kernels"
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

// Connect makes a communicator over every device of every process in team.
func (b *Backend) Connect(ctx context.Context, team backend.Team, options plan.Comm) (backend.Comm, error) {
	c, err := b.NewComm(ctx, team, options)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// NewComm is Connect for callers that need NCCL itself.
func (b *Backend) NewComm(ctx context.Context, team backend.Team, options plan.Comm) (*Comm, error) {
	if options.BySplit {
		return b.split(ctx, team, options)
	}

	config := b.config(options)
	size := team.Size() * len(b.devices)
	// A process that refuses the options still takes part in the exchange, so that the others do not wait for it.
	ids, shareErr := collectives.ShareIDs(ctx, team, max(1, min(config.IDs, size)))
	if err := b.refusesOptions(options); err != nil {
		return nil, err
	}
	if shareErr != nil {
		return nil, shareErr
	}

	c := b.unconnected(team, options)
	batchSize := len(c.ranks)
	if options.ParallelInit {
		batchSize = b.perThread
	}
	batches := slices.Collect(slices.Chunk(c.ranks, batchSize))
	err := together(ctx, batches, func(ctx context.Context, ranks []*rank) error {
		gpus := make([]*gpu.Device, len(ranks))
		for i, r := range ranks {
			gpus[i] = r.gpu
		}
		comms, err := config.InitRanks(ctx, gpus, size, ranks[0].number, ids...)
		for i := range comms {
			ranks[i].comm = comms[i]
		}
		return err
	})
	if err != nil {
		_ = c.Abort() // The first error is the one to report.
		return nil, err
	}
	c.makeLanes()
	return c, nil
}

// split makes a communicator over the world, and splits it with a color for each team.
func (b *Backend) split(ctx context.Context, team backend.Team, options plan.Comm) (*Comm, error) {
	options.BySplit = false
	parent, err := b.NewComm(ctx, b.world, options)
	if err != nil {
		return nil, err
	}

	c := b.unconnected(team, options)
	c.parent = parent
	color := c.processes[0]
	err = c.derive(ctx, parent, func(ctx context.Context, from *collectives.Comm, rank int) (*collectives.Comm, error) {
		return from.Split(ctx, color, rank, nil)
	})
	if err != nil {
		_ = c.Abort() // The first error is the one to report.
		return nil, err
	}
	c.makeLanes()
	return c, nil
}

// derivation makes the NCCL communicator of a rank from an older one on the same device.
type derivation func(ctx context.Context, from *collectives.Comm, rank int) (*collectives.Comm, error)

// derive makes each rank's NCCL communicator from the one that its device has in parent.
func (c *Comm) derive(ctx context.Context, parent *Comm, child derivation) error {
	return together(ctx, c.ranks, func(ctx context.Context, r *rank) (err error) {
		from := parent.ranks[r.number%len(c.ranks)].comm
		r.comm, err = child(ctx, from, r.number)
		return err
	})
}

// unconnected gives a communicator whose ranks have their numbers, but no NCCL communicators yet.
func (b *Backend) unconnected(team backend.Team, options plan.Comm) *Comm {
	c := &Comm{backend: b, options: options, processes: team.Members()}
	for i, d := range b.devices {
		c.ranks = append(c.ranks, &rank{
			device:  d,
			number:  team.Rank()*len(b.devices) + i,
			kernels: map[plan.Collective]*kernels.Loaded{},
		})
	}
	return c
}

// makeLanes divides the connected ranks among the threads.
func (c *Comm) makeLanes() {
	for ranks := range slices.Chunk(c.ranks, c.backend.perThread) {
		c.lanes = append(c.lanes, newLane(ranks, c.options))
	}
}

// FirstRank gives the NCCL communicator and the stream of this process's first device, for work that is no collective.
func (c *Comm) FirstRank() (*collectives.Comm, *gpu.Stream) {
	return c.ranks[0].comm, c.ranks[0].stream
}

func (c *Comm) Lanes() []backend.Lane {
	all := make([]backend.Lane, len(c.lanes))
	for i, l := range c.lanes {
		all[i] = l
	}
	return all
}

func (c *Comm) Register(ctx context.Context) error {
	if c.options.Register == plan.Unregistered {
		return nil
	}
	return together(ctx, c.ranks, func(ctx context.Context, r *rank) error { return r.register(ctx, c.options.Register) })
}

// register falls back from windows to plain registration, and keeps the reason.
func (r *rank) register(ctx context.Context, how plan.Registration) (err error) {
	for i, buffer := range r.buffers {
		if how == plan.Symmetric && r.noWindows == nil {
			if r.windows[i], err = r.comm.RegisterWindow(ctx, buffer); errors.Is(err, errors.ErrUnsupported) {
				r.noWindows = err
			}
		}
		if how == plan.Local || r.noWindows != nil {
			_, err = r.comm.Register(buffer)
		}
		if err != nil {
			return fmt.Errorf("registering the buffers: %w", err)
		}
	}
	return nil
}

func (c *Comm) Notes() (notes []string) {
	if why := c.ranks[0].noWindows; why != nil {
		notes = append(notes, fmt.Sprintf("The buffers were registered as by -R 1, because %v.", why))
	}
	if c.untried {
		notes = append(notes, "This device kernel was written from NCCL's documentation, and was not run on hardware before release.")
	}
	return notes
}

// Shrink uses NCCL's own if every survivor can. If one's release lacks it, or its communicator has failed or is still
// connecting to the lost rank, all start afresh.
func (c *Comm) Shrink(ctx context.Context, survivors backend.Team) (backend.Comm, error) {
	var excluded []int
	staying := slices.Sorted(slices.Values(survivors.Members()))
	for member, process := range c.processes {
		if _, stays := slices.BinarySearch(staying, process); !stays {
			for d := range c.ranks {
				excluded = append(excluded, member*len(c.ranks)+d)
			}
		}
	}
	unfit, err := collectives.Agree(ctx, survivors, c.fitToShrink())
	if err != nil {
		return nil, errors.Join(err, c.Abort())
	}
	if len(unfit) > 0 || len(excluded) == 0 {
		if err := c.Abort(); err != nil {
			return nil, err
		}
		return c.backend.Connect(ctx, survivors, c.options)
	}
	next := c.backend.unconnected(survivors, c.options)
	err = next.derive(ctx, c, func(ctx context.Context, from *collectives.Comm, _ int) (*collectives.Comm, error) {
		return from.Shrink(ctx, excluded, collectives.AbortWork)
	})
	abortErr := c.Abort()
	if err := cmp.Or(err, abortErr); err != nil {
		_ = next.Abort() // The first error is the one to report.
		return nil, err
	}
	next.makeLanes()
	return next, nil
}

func (c *Comm) fitToShrink() error {
	err := c.backend.library.Version.Require("shrink", hasShrink)
	for _, r := range c.ranks {
		if err = cmp.Or(err, r.comm.Err()); r.comm.Busy() {
			return errors.New("a call is in progress")
		}
	}
	return err
}

func (c *Comm) Close(ctx context.Context) error {
	err := cmp.Or(c.closeGraphs(), each(c.ranks, func(r *rank) error {
		if err := r.comm.Finalize(ctx); errors.Is(err, collectives.ErrClosed) {
			return nil
		} else if err != nil {
			return errors.Join(fmt.Errorf("closing the communicator: %w", err), r.comm.Abort())
		}
		return r.comm.Close()
	}))
	if c.parent != nil {
		err = cmp.Or(err, c.parent.Close(ctx))
	}
	return err
}

func (c *Comm) Abort() error {
	err := cmp.Or(c.closeGraphs(), each(c.ranks, func(r *rank) error {
		if r.comm == nil {
			return nil
		}
		return r.comm.Abort()
	}))
	if c.parent != nil {
		err = cmp.Or(err, c.parent.Abort())
	}
	return err
}

// closeGraphs comes first, since NCCL does not let go of a communicator that a graph still uses.
func (c *Comm) closeGraphs() (err error) {
	for _, l := range c.lanes {
		l.graphs.Range(func(g, _ any) bool {
			err = cmp.Or(err, g.(*graph).Close())
			return true
		})
	}
	return err
}
