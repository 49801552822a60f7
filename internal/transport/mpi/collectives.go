package mpi

import (
	"context"
	"encoding/binary"
	"slices"

	raw "github.com/ncclrun/ncclrun/internal/sys/mpi"
	"github.com/ncclrun/ncclrun/internal/transport"
)

var _ transport.Collectives = (*Transport)(nil)

func (t *Transport) Barrier(ctx context.Context) error { return unlessCancelled(ctx, raw.Barrier) }

func (t *Transport) Broadcast(ctx context.Context, root int, data []byte) error {
	return inPlace(ctx, data, func(own []byte) error { return raw.Broadcast(root, own) })
}

func (t *Transport) Reduce(ctx context.Context, op transport.Op, values []float64) error {
	rawOp := raw.Sum
	if op == transport.Max {
		rawOp = raw.Max
	}
	return inPlace(ctx, values, func(own []float64) error { return raw.AllReduce(rawOp, own) })
}

func (t *Transport) Gather(ctx context.Context, mine []byte) ([][]byte, error) {
	return t.gatherPadded(ctx, mine, t.rank == 0, raw.Gather)
}

func (t *Transport) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	return t.gatherPadded(ctx, mine, true, raw.AllGather)
}

// gatherPadded puts its length before each rank's data and pads it to the longest, as empi gathers equal lengths only.
func (t *Transport) gatherPadded(
	ctx context.Context, mine []byte, receives bool, gather func(all, mine []byte) error,
) ([][]byte, error) {
	const lengthBytes = 4
	slot := append(binary.LittleEndian.AppendUint32(nil, uint32(len(mine))), mine...)
	var all []byte
	err := unlessCancelled(ctx, func() error {
		longest := []float64{float64(len(slot))}
		if err := raw.AllReduce(raw.Max, longest); err != nil {
			return err
		}
		slot = append(slot, make([]byte, int(longest[0])-len(slot))...)
		if receives {
			all = make([]byte, len(slot)*t.size)
		}
		return gather(all, slot)
	})
	if err != nil {
		return nil, err
	}
	var parts [][]byte
	for theirs := range slices.Chunk(all, len(slot)) {
		length := binary.LittleEndian.Uint32(theirs)
		parts = append(parts, slices.Clip(theirs[lengthBytes:][:length]))
	}
	return parts, nil
}

// inPlace has call work on a copy of data, because MPI may still write to it after a cancelled exchange has returned.
func inPlace[T any](ctx context.Context, data []T, call func([]T) error) error {
	if len(data) == 0 {
		return nil
	}
	own := slices.Clone(data)
	if err := unlessCancelled(ctx, func() error { return call(own) }); err != nil {
		return err
	}
	copy(data, own)
	return nil
}

// unlessCancelled makes a blocking MPI call. MPI cannot cancel one, so when ctx ends the call is left running.
func unlessCancelled(ctx context.Context, call func() error) error {
	if ctx.Done() == nil {
		return call()
	}
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
