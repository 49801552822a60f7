package nccl

import (
	"context"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Split gives a communicator over team, and leaves c as it is. Every member of c calls it, each with its own team.
func (c *Comm) Split(ctx context.Context, team exchange.Team) (*Comm, error) {
	color := team.Members()[0]
	return c.child(ctx, team, func(ctx context.Context, from *collectives.Comm, rank int) (*collectives.Comm, error) {
		return from.Split(ctx, color, rank, nil)
	})
}

// ShrinkIdle is NCCL's own shrink of a communicator that has no work in flight. Only the survivors call it.
// Unlike Shrink, it leaves c as it is.
func (c *Comm) ShrinkIdle(ctx context.Context, survivors exchange.Team) (*Comm, error) {
	excluded := c.ranksOutside(survivors)
	return c.child(ctx, survivors, func(ctx context.Context, from *collectives.Comm, _ int) (*collectives.Comm, error) {
		return from.Shrink(ctx, excluded, collectives.WhenIdle)
	})
}

// CheckShrink says why ShrinkIdle cannot run with this NCCL. It is nil if it can.
func (b *Backend) CheckShrink() error { return b.library.Version.Require("shrink", hasShrink) }

// child derives from c a communicator over team.
func (c *Comm) child(ctx context.Context, team exchange.Team, derive derivation) (*Comm, error) {
	child := c.backend.unconnected(team, c.options)
	if err := child.derive(ctx, c, derive); err != nil {
		_ = child.Abort() // The first error is the one to report.
		return nil, err
	}
	child.makeLanes()
	return child, nil
}
