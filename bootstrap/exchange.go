package bootstrap

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// Barrier returns once every rank has called it.
func (w *World) Barrier(ctx context.Context) error { return w.exchange(ctx, mpi.Barrier) }

// Broadcast replaces data, which has the same length on every rank, with root's.
func (w *World) Broadcast(ctx context.Context, root int, data []byte) error {
	if err := checkRank(root, w.size); err != nil {
		return err
	}
	return inPlace(ctx, w, data, func(own []byte) error { return mpi.Broadcast(root, own) })
}

// Sum replaces each value with its sum over all ranks.
func (w *World) Sum(ctx context.Context, values []float64) error {
	return inPlace(ctx, w, values, func(own []float64) error { return mpi.AllReduce(mpi.Sum, own) })
}

// Max replaces each value with its maximum over all ranks.
func (w *World) Max(ctx context.Context, values []float64) error {
	return inPlace(ctx, w, values, func(own []float64) error { return mpi.AllReduce(mpi.Max, own) })
}

// AllGather gives every rank's data, of any lengths, in rank order.
func (w *World) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	return w.collect(ctx, mine, true, mpi.AllGather)
}

// Gather is AllGather for rank 0 alone. The others get nil.
func (w *World) Gather(ctx context.Context, mine []byte) ([][]byte, error) {
	return w.collect(ctx, mine, w.rank == 0, mpi.Gather)
}

// collect pads each rank's data to the longest, since empi gathers equal lengths only.
func (w *World) collect(ctx context.Context, mine []byte, receives bool, gather func(all, mine []byte) error) ([][]byte, error) {
	var all []byte
	padded := frame(nil, mine)
	err := w.exchange(ctx, func() error {
		longest := []float64{float64(len(padded))}
		if err := mpi.AllReduce(mpi.Max, longest); err != nil {
			return err
		}
		padded = append(padded, make([]byte, int(longest[0])-len(padded))...)
		if receives {
			all = make([]byte, len(padded)*w.size)
		}
		return gather(all, padded)
	})
	if err != nil {
		return nil, err
	}
	var parts [][]byte
	for slot := range slices.Chunk(all, len(padded)) {
		part, _ := unframe(slot)
		parts = append(parts, part)
	}
	return parts, nil
}

// inPlace works on a copy, because MPI may still write to it after a cancelled exchange has returned.
func inPlace[T any](ctx context.Context, w *World, data []T, call func([]T) error) error {
	if len(data) == 0 {
		return nil
	}
	own := slices.Clone(data)
	err := w.exchange(ctx, func() error { return call(own) })
	if err == nil {
		copy(data, own)
	}
	return err
}

// exchange runs a blocking MPI call. MPI cannot cancel one, so when ctx ends the call is left behind.
func (w *World) exchange(ctx context.Context, call func() error) error {
	w.exchanging.Lock()
	defer w.exchanging.Unlock()
	switch {
	case w.closed.Load():
		return errClosed
	case w.abandoned.Load():
		return errAbandoned
	case ctx.Done() == nil:
		return call()
	}
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		w.abandoned.Store(true)
		return context.Cause(ctx)
	}
}

// frame appends data with its length.
func frame(to, data []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(to, uint32(len(data))), data...)
}

func unframe(framed []byte) (data, rest []byte) {
	end := 4 + binary.LittleEndian.Uint32(framed)
	return framed[4:end:end], framed[end:]
}

func checkRank(rank, size int) error {
	if rank < 0 || rank >= size {
		return fmt.Errorf("there is no rank %d among %d", rank, size)
	}
	return nil
}
