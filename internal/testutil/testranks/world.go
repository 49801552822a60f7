package testranks

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// World is the processes of a test, or some of them. It is an exchange.Team, and a collectives.World.
type World struct {
	t         *testing.T
	shared    folder
	me        int   // this process's rank among all
	members   []int // likewise
	name      string
	exchanges int
}

func newWorld(t *testing.T, shared folder, rank, size int) *World {
	world := &World{t: t, shared: shared, me: rank}
	for member := range size {
		world.members = append(world.members, member)
	}
	return world
}

// Rank is this process's place among the members.
func (w *World) Rank() int { return slices.Index(w.members, w.me) }

// Size is the number of members.
func (w *World) Size() int { return len(w.members) }

// Members gives their ranks among all the test's processes.
func (w *World) Members() []int { return w.members }

// Team gives some of the processes a world whose exchanges are apart from those of any other name.
func (w *World) Team(name string, members ...int) *World {
	return &World{t: w.t, shared: w.shared, me: w.me, members: members, name: strings.ReplaceAll(name, "/", "-")}
}

// Barrier returns when every member has called it.
func (w *World) Barrier(ctx context.Context) error {
	_, err := w.AllGather(ctx, nil)
	return err
}

// Broadcast replaces data with root's.
func (w *World) Broadcast(ctx context.Context, root int, data []byte) error {
	all, err := w.AllGather(ctx, data)
	if err != nil {
		return err
	}
	copy(data, all[root])
	return nil
}

// Gather gives the first member every member's data, in order. The others get nil.
func (w *World) Gather(ctx context.Context, mine []byte) ([][]byte, error) {
	all, err := w.AllGather(ctx, mine)
	if w.Rank() != 0 {
		return nil, err
	}
	return all, err
}

// Sum replaces each value with its sum over the members.
func (w *World) Sum(ctx context.Context, values []float64) error {
	return w.reduce(ctx, values, func(a, b float64) float64 { return a + b })
}

// Max replaces each value with its maximum over the members.
func (w *World) Max(ctx context.Context, values []float64) error {
	return w.reduce(ctx, values, func(a, b float64) float64 { return max(a, b) })
}

// reduce combines the values in rank order, so that every member gets the same bits.
func (w *World) reduce(ctx context.Context, values []float64, combine func(a, b float64) float64) error {
	mine, err := binary.Append(nil, binary.NativeEndian, values)
	if err != nil {
		return err
	}
	all, err := w.AllGather(ctx, mine)
	if err != nil {
		return err
	}

	theirs := make([]float64, len(values))
	for rank, data := range all {
		if _, err := binary.Decode(data, binary.NativeEndian, theirs); err != nil {
			return err
		}
		if rank == 0 {
			copy(values, theirs)
			continue
		}
		for i := range values {
			values[i] = combine(values[i], theirs[i])
		}
	}
	return nil
}

// AllGather gives every member every member's data, in order.
func (w *World) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	w.exchanges++

	// The file is renamed into place, so that nobody reads half of it.
	path := w.messagePath(w.me)
	if err := os.WriteFile(path+".part", mine, 0o644); err != nil {
		return nil, err
	}
	if err := os.Rename(path+".part", path); err != nil {
		return nil, err
	}

	var all [][]byte
	for _, member := range w.members {
		data, err := w.receive(ctx, member)
		if err != nil {
			return nil, err
		}
		all = append(all, data)
	}
	return all, nil
}

// messagePath is the file of a member's part in the current exchange.
func (w *World) messagePath(member int) string {
	return w.shared.path(fmt.Sprintf("%s.%d.%d", w.name, w.exchanges, member))
}

// receive waits for a member's part in the current exchange.
func (w *World) receive(ctx context.Context, member int) ([]byte, error) {
	for {
		// The marks are read first, since the member may write its part and then end.
		skipped := w.shared.has(skippedMark(member))
		failed := w.shared.has(failedMark)
		if data, err := os.ReadFile(w.messagePath(member)); err == nil {
			return data, nil
		}

		switch {
		case skipped:
			if !w.t.Failed() {
				w.shared.mark(strandedMark(w.me))
			}
			return nil, fmt.Errorf("rank %d skipped the test while this one waited for it", member)
		case failed:
			return nil, fmt.Errorf("a rank failed while this one waited for rank %d", member)
		case ctx.Err() != nil:
			return nil, fmt.Errorf("waiting for rank %d: %w", member, ctx.Err())
		}
		time.Sleep(time.Millisecond)
	}
}
