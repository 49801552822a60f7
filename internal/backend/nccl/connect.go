package nccl

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/kernels"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Connect makes a communicator over every device of every process in team.
func (b *Backend) Connect(ctx context.Context, team exchange.Team, options plan.Comm) (backend.Comm, error) {
	c, err := b.NewComm(ctx, team, options)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// NewComm is Connect for callers that need NCCL itself.
func (b *Backend) NewComm(ctx context.Context, team exchange.Team, options plan.Comm) (*Comm, error) {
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
	err := concurrentlyUntilError(ctx, batches, func(ctx context.Context, ranks []*rank) error {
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
func (b *Backend) split(ctx context.Context, team exchange.Team, options plan.Comm) (*Comm, error) {
	options.BySplit = false
	parent, err := b.NewComm(ctx, b.world, options)
	if err != nil {
		return nil, err
	}

	c, err := parent.Split(ctx, team)
	if err != nil {
		_ = parent.Abort() // The first error is the one to report.
		return nil, err
	}
	c.parent = parent
	return c, nil
}

// derivation makes the NCCL communicator of a rank from an older one on the same device.
type derivation func(ctx context.Context, from *collectives.Comm, rank int) (*collectives.Comm, error)

// derive makes each rank's NCCL communicator from the one that its device has in parent.
func (c *Comm) derive(ctx context.Context, parent *Comm, child derivation) error {
	return concurrentlyUntilError(ctx, c.ranks, func(ctx context.Context, r *rank) (err error) {
		from := parent.ranks[r.number%len(c.ranks)].comm
		r.comm, err = child(ctx, from, r.number)
		return err
	})
}

// unconnected gives a communicator whose ranks have their numbers, but no NCCL communicators yet.
func (b *Backend) unconnected(team exchange.Team, options plan.Comm) *Comm {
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
		c.lanes = append(c.lanes, newLane(ranks, c.options.Kernel > 0, c.NonBlocking()))
	}
}

// Shrink stops the work in flight and gives a communicator over survivors, which all call it.
//
// It uses NCCL's own shrink if every survivor can. Otherwise all abort, and connect afresh.
func (c *Comm) Shrink(ctx context.Context, survivors exchange.Team) (backend.Comm, error) {
	excluded := c.ranksOutside(survivors)
	unfit, err := exchange.Any(ctx, survivors, !c.canShrink())
	if err != nil {
		return nil, errors.Join(err, c.Abort())
	}
	if unfit || len(excluded) == 0 {
		if err := c.Abort(); err != nil {
			return nil, err
		}
		return c.backend.Connect(ctx, survivors, c.options)
	}

	next := c.backend.unconnected(survivors, c.options)
	shrink := func(ctx context.Context, from *collectives.Comm, _ int) (*collectives.Comm, error) {
		return from.Shrink(ctx, excluded, collectives.AbortWork)
	}
	shrinkErr := next.derive(ctx, c, shrink)
	abortErr := c.Abort()
	if err := cmp.Or(shrinkErr, abortErr); err != nil {
		_ = next.Abort() // The first error is the one to report.
		return nil, err
	}
	next.makeLanes()
	return next, nil
}

// ranksOutside lists the communicator's ranks whose processes are not in team.
func (c *Comm) ranksOutside(team exchange.Team) []int {
	staying := slices.Sorted(slices.Values(team.Members()))
	var outside []int
	for member, process := range c.processes {
		if _, stays := slices.BinarySearch(staying, process); stays {
			continue
		}
		for d := range c.ranks {
			outside = append(outside, member*len(c.ranks)+d)
		}
	}
	return outside
}

// canShrink reports whether this process can use NCCL's shrink. It cannot if its release lacks that, or if a
// communicator has failed or is still connecting to the lost rank.
func (c *Comm) canShrink() bool {
	for _, r := range c.ranks {
		failure := r.comm.Err() // This also finds out whether the last call has finished.
		if failure != nil || r.comm.Busy() {
			return false
		}
	}
	return c.backend.library.Version >= hasShrink
}
