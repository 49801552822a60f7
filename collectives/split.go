package collectives

import (
	"context"
	"math"
	"slices"

	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// NoColor leaves a rank out of a Split.
const NoColor = nccl.NoColor

// Split makes a communicator for each color, whose ranks are ordered by key and then by their rank here. Every rank
// calls it, with no work in flight. One color for all gives a duplicate. With NoColor the result is nil, which may be
// closed like any other. A nil config is inherited.
func (c *Comm) Split(ctx context.Context, color, key int, config *Config) (*Comm, error) {
	if c == nil {
		return nil, errNilComm
	}
	if color < NoColor || color > math.MaxInt32 || key < math.MinInt32 || key > math.MaxInt32 {
		const format = "color %d and key %d: both must fit in 32 bits, and a color is NoColor or at least 0"
		return nil, invalid(format, color, key)
	}
	if config == nil {
		return c.makeChild(ctx, c.NonBlocking(), func() error { return c.raw.Split(color, key, nil) })
	}

	raw, err := config.raw(c.version())
	if err != nil {
		return nil, err
	}
	nonBlocking := c.raw.NonBlocking(config.NonBlocking)
	return c.makeChild(ctx, nonBlocking, func() error { return c.raw.Split(color, key, raw) })
}

// ShrinkMode says what Shrink does with the work in flight.
type ShrinkMode int

// The modes.
const (
	WhenIdle  ShrinkMode = iota // There is no work in flight.
	AbortWork                   // Shrink stops the work, which waits for a rank that is lost.
)

// Shrink makes a communicator without the excluded ranks (NCCL 2.27). All the others call it, and keep their order.
// The old communicator must still be closed or, after AbortWork, aborted.
func (c *Comm) Shrink(ctx context.Context, excluded []int, mode ShrinkMode) (*Comm, error) {
	if c == nil {
		return nil, errNilComm
	}

	var ranks []int32
	for _, rank := range slices.Compact(slices.Sorted(slices.Values(excluded))) {
		if err := c.checkRank(rank); err != nil {
			return nil, err
		}
		ranks = append(ranks, int32(rank))
	}
	if len(ranks) == 0 || slices.Contains(excluded, c.rank) {
		const format = "rank %d asked to exclude %v: name at least one rank, and call Shrink only on those that stay"
		return nil, invalid(format, c.rank, excluded)
	}

	return c.makeChild(ctx, c.NonBlocking(), func() error { return c.raw.Shrink(ranks, mode == AbortWork) })
}

// makeChild waits for the communicator that start begins to make. It gives nil if this rank is left out.
func (c *Comm) makeChild(ctx context.Context, nonBlocking bool, start func() error) (*Comm, error) {
	var child *Comm
	create := func() error {
		if err := c.settle(ctx, start()); err != nil {
			return err
		}
		raw := c.raw.Child()
		if raw == nil {
			return nil
		}

		child = newComm(raw, c.device, nonBlocking)
		err := child.settle(ctx, nil)
		if err != nil {
			return err
		}
		child.rank, child.size, err = raw.RankAndSize()
		return err
	}
	undo := func() {
		_ = child.Abort() // The caller reports the cause, not what follows from it.
	}

	if err := c.callWithPeersOrUndo(ctx, create, undo); err != nil {
		return nil, err
	}
	return child, nil
}
