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
// calls it, with no work in flight. One color for all gives a duplicate; with NoColor the result is nil.
// A nil config is inherited.
func (c *Comm) Split(ctx context.Context, color, key int, config *Config) (*Comm, error) {
	if color < NoColor || color > math.MaxInt32 || key != int(int32(key)) {
		return nil, invalid("color %d and key %d: both must fit in 32 bits, and a color is NoColor or at least 0", color, key)
	}
	var raw *nccl.Config
	nonBlocking := c.nonBlocking
	if config != nil {
		var err error
		if raw, err = config.raw(c.raw.Version); err != nil {
			return nil, err
		}
		nonBlocking = config.NonBlocking
	}
	return c.derive(ctx, nonBlocking, func() error { return c.raw.Split(color, key, raw) })
}

// ShrinkMode says what Shrink does with the work in flight.
type ShrinkMode int

// The modes.
const (
	WhenIdle  ShrinkMode = iota // there is none
	AbortWork                   // stop it, since it waits for a rank that is lost
)

// Shrink makes a communicator without the excluded ranks (NCCL 2.27). All the others call it, and keep their order.
// The old communicator must still be closed or, after AbortWork, aborted.
func (c *Comm) Shrink(ctx context.Context, excluded []int, mode ShrinkMode) (*Comm, error) {
	var ranks []int32
	for _, rank := range slices.Compact(slices.Sorted(slices.Values(excluded))) {
		if err := c.checkRank(rank); err != nil {
			return nil, err
		}
		ranks = append(ranks, int32(rank))
	}
	if len(ranks) == 0 || slices.Contains(excluded, c.rank) {
		return nil, invalid("rank %d asked to exclude %v: name at least one rank, and call Shrink only on those that stay", c.rank, excluded)
	}
	return c.derive(ctx, c.nonBlocking, func() error { return c.raw.Shrink(ranks, mode == AbortWork) })
}

func (c *Comm) derive(ctx context.Context, nonBlocking bool, start func() error) (*Comm, error) {
	var child *Comm
	err := c.manageOrUndo(ctx, func() error {
		if err := c.settle(ctx, start()); err != nil {
			return err
		}
		raw := c.raw.Child()
		if raw == nil {
			return nil
		}
		child = &Comm{raw: raw, device: c.device, nonBlocking: nonBlocking}
		err := child.settle(ctx, nil)
		if err == nil {
			child.rank, child.size, err = raw.Place()
		}
		return err
	}, func() {
		if child != nil {
			_ = child.Abort() // the cause is reported, not what follows from it
		}
	})
	if err != nil {
		return nil, err
	}
	return child, nil
}
