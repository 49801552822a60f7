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

type comm struct {
	backend   *ncclBackend
	options   plan.Comm
	processes []int // the world rank of each member
	ranks     []*rank
	lanes     []*lane
	parent    backend.Comm // if this one was split from it
	untried   bool         // it has a kernel that has never run on hardware
}

func (b *ncclBackend) Connect(ctx context.Context, team backend.Team, options plan.Comm) (backend.Comm, error) {
	if options.BySplit {
		return b.split(ctx, team, options)
	}
	config, size := b.config(options), team.Size()*len(b.devices)
	ids, err := collectives.ShareIDs(ctx, team, max(1, min(config.IDs, size)))
	if err = cmp.Or(b.refusesOptions(options), err); err != nil {
		return nil, err
	}
	c := b.newComm(team, options)
	batch := len(c.ranks)
	if options.ParallelInit {
		batch = b.perThread
	}
	err = together(ctx, slices.Collect(slices.Chunk(c.ranks, batch)), func(ctx context.Context, ranks []*rank) error {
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
	return c.start(err)
}

// split gives each team a color of a communicator over the world.
func (b *ncclBackend) split(ctx context.Context, team backend.Team, options plan.Comm) (backend.Comm, error) {
	options.BySplit = false
	parent, err := b.Connect(ctx, b.world, options)
	if err != nil {
		return nil, err
	}
	c := b.newComm(team, options)
	c.parent = parent
	return c.start(c.derive(ctx, parent.(*comm), func(ctx context.Context, from *collectives.Comm, rank int) (*collectives.Comm, error) {
		return from.Split(ctx, c.processes[0], rank, nil)
	}))
}

// derive makes each rank's NCCL communicator from the one that its device has in parent.
func (c *comm) derive(ctx context.Context, parent *comm, child func(context.Context, *collectives.Comm, int) (*collectives.Comm, error)) error {
	return together(ctx, c.ranks, func(ctx context.Context, r *rank) (err error) {
		r.comm, err = child(ctx, parent.ranks[r.number%len(c.ranks)].comm, r.number)
		return err
	})
}

// newComm lacks its NCCL communicators.
func (b *ncclBackend) newComm(team backend.Team, options plan.Comm) *comm {
	c := &comm{backend: b, options: options, processes: team.Members()}
	for i, d := range b.devices {
		c.ranks = append(c.ranks, &rank{device: d, number: team.Rank()*len(b.devices) + i, kernels: map[plan.Collective]*kernels.Loaded{}})
	}
	return c
}

// start takes the outcome of making the NCCL communicators.
func (c *comm) start(err error) (backend.Comm, error) {
	if err != nil {
		_ = c.Abort() // err says more
		return nil, err
	}
	for ranks := range slices.Chunk(c.ranks, c.backend.perThread) {
		c.lanes = append(c.lanes, newLane(ranks, c.options))
	}
	return c, nil
}

func (c *comm) Lanes() []backend.Lane {
	all := make([]backend.Lane, len(c.lanes))
	for i, l := range c.lanes {
		all[i] = l
	}
	return all
}

func (c *comm) Register(ctx context.Context) error {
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

func (c *comm) Notes() (notes []string) {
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
func (c *comm) Shrink(ctx context.Context, survivors backend.Team) (backend.Comm, error) {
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
	next := c.backend.newComm(survivors, c.options)
	err = next.derive(ctx, c, func(ctx context.Context, from *collectives.Comm, _ int) (*collectives.Comm, error) {
		return from.Shrink(ctx, excluded, collectives.AbortWork)
	})
	return next.start(cmp.Or(err, c.Abort()))
}

func (c *comm) fitToShrink() error {
	err := c.backend.library.Version.Require("shrink", hasShrink)
	for _, r := range c.ranks {
		if err = cmp.Or(err, r.comm.Err()); r.comm.Busy() {
			return errors.New("a call is in progress")
		}
	}
	return err
}

func (c *comm) Close(ctx context.Context) error {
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

func (c *comm) Abort() error {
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
func (c *comm) closeGraphs() (err error) {
	for _, l := range c.lanes {
		l.graphs.Range(func(g, _ any) bool {
			err = cmp.Or(err, g.(*graph).Close())
			return true
		})
	}
	return err
}
