package bootstrap

import (
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/transport"
)

// Barrier returns once every rank has called it.
func (w *World) Barrier(ctx context.Context) error {
	return w.exchange(ctx, func() error { return w.collectives.Barrier(ctx) })
}

// Broadcast replaces data, which has the same length on every rank, with root's.
func (w *World) Broadcast(ctx context.Context, root int, data []byte) error {
	if err := checkRank(root, w.Size()); err != nil {
		return err
	}
	return w.exchange(ctx, func() error { return w.collectives.Broadcast(ctx, root, data) })
}

// Sum replaces each value with its sum over all ranks.
func (w *World) Sum(ctx context.Context, values []float64) error {
	return w.exchange(ctx, func() error { return w.collectives.Reduce(ctx, transport.Sum, values) })
}

// Max replaces each value with its maximum over all ranks.
func (w *World) Max(ctx context.Context, values []float64) error {
	return w.exchange(ctx, func() error { return w.collectives.Reduce(ctx, transport.Max, values) })
}

// AllGather gives every rank's data, of any lengths, in rank order.
func (w *World) AllGather(ctx context.Context, mine []byte) (all [][]byte, err error) {
	err = w.exchange(ctx, func() error {
		all, err = w.collectives.AllGather(ctx, mine)
		return err
	})
	return all, err
}

// Gather is AllGather for rank 0 alone. The others get nil.
func (w *World) Gather(ctx context.Context, mine []byte) (all [][]byte, err error) {
	err = w.exchange(ctx, func() error {
		all, err = w.collectives.Gather(ctx, mine)
		return err
	})
	return all, err
}

// exchange runs one exchange at a time, and refuses all that follow one which ctx has ended.
func (w *World) exchange(ctx context.Context, call func() error) error {
	w.exchanging.Lock()
	defer w.exchanging.Unlock()
	if w.closed.Load() {
		return transport.ErrClosed
	}
	if w.abandoned.Load() {
		return errAbandoned
	}
	err := call()
	if err != nil && ctx.Err() != nil {
		w.abandoned.Store(true)
	}
	return err
}

func checkRank(rank, size int) error {
	if rank < 0 || rank >= size {
		return fmt.Errorf("there is no rank %d among %d", rank, size)
	}
	return nil
}
