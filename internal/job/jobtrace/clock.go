package jobtrace

import (
	"context"
	"math"
	"math/bits"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// alignClock gives how far rank 0's clock is ahead of now, which is this process's. Every process calls it.
//
// Rank 0's time passes down a binomial tree: each rank learns it from its parent, and then tells its children.
// So n ranks take the time of log2(n) meetings, and a rank's error is the sum of at most that many.
func alignClock(ctx context.Context, world *bootstrap.World, now func() time.Duration) (time.Duration, error) {
	rank := world.Rank()
	var offset time.Duration
	if rank != 0 {
		parent := rank & (rank - 1)
		var err error
		if offset, err = clockOffset(ctx, world, parent, rank, now); err != nil {
			return 0, err
		}
	}

	aligned := func() time.Duration { return now() + offset }
	// The furthest child has the most ranks below it, so it comes first.
	for bit := min(bits.TrailingZeros(uint(rank)), bits.Len(uint(world.Size()))) - 1; bit >= 0; bit-- {
		child := rank + 1<<bit
		if child >= world.Size() {
			continue
		}
		if _, err := clockOffset(ctx, world, rank, child, aligned); err != nil {
			return 0, err
		}
	}
	return offset, nil
}

// clockOffset is called by parent and by child, each with its clock. The child learns how far the parent's is ahead,
// from the quickest of a few round trips.
func clockOffset(
	ctx context.Context, world *bootstrap.World, parent, child int, now func() time.Duration,
) (time.Duration, error) {
	const trips = 10
	const unusedRound = math.MinInt
	pair, err := world.Group([]int{parent, child}, unusedRound)
	if err != nil {
		return 0, err
	}
	var offset time.Duration
	quickest := time.Duration(math.MaxInt64)
	for range trips {
		// The parent leaves the barrier about half way through the child's wait in it.
		entered := now()
		if err := pair.Barrier(ctx); err != nil {
			return 0, err
		}
		left := now()
		parentLeft, err := exchange.Broadcast(ctx, pair, 0, left)
		if err != nil {
			return 0, err
		}
		if left-entered < quickest {
			quickest = left - entered
			offset = parentLeft - (entered+left)/2
		}
	}
	return offset, nil
}
