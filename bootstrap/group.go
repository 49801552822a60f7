package bootstrap

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// Group is some of the world's ranks. Its exchanges are those of World, but they use point-to-point messages alone,
// through its first member. So they work while other ranks are stuck, and a cancelled one spoils only the group.
// One goroutine uses a Group at a time.
type Group struct {
	world     *World
	members   []int
	rank, tag int
}

// Group is called by each of members, a list of world ranks that includes the caller. It sends nothing.
// All pass the same round, and use a new one after a cancelled exchange, so that late messages are not taken for new.
func (w *World) Group(members []int, round int) (*Group, error) {
	seen := map[int]bool{}
	for _, member := range members {
		if err := checkRank(member, w.size); err != nil {
			return nil, err
		}
		seen[member] = true
	}
	if !seen[w.rank] || len(seen) != len(members) {
		return nil, fmt.Errorf("a group lists each member once, and the caller, rank %d, among them", w.rank)
	}
	return &Group{w, slices.Clone(members), slices.Index(members, w.rank), round & (mpi.Tags - 1)}, nil
}

// Rank is this process's place among the members.
func (g *Group) Rank() int { return g.rank }

// Size is the number of members.
func (g *Group) Size() int { return len(g.members) }

// Members gives each member's world rank.
func (g *Group) Members() []int { return slices.Clone(g.members) }

// Barrier returns once every member has called it.
func (g *Group) Barrier(ctx context.Context) error {
	_, err := g.combine(ctx, nil, func([][]byte) []byte { return nil })
	return err
}

// Broadcast replaces data, which has the same length on every member, with root's.
func (g *Group) Broadcast(ctx context.Context, root int, data []byte) error {
	if err := checkRank(root, g.Size()); err != nil {
		return err
	}
	roots, err := g.combine(ctx, data, func(all [][]byte) []byte { return all[root] })
	copy(data, roots)
	return err
}

// Sum replaces each value with its sum over all members.
func (g *Group) Sum(ctx context.Context, values []float64) error {
	return g.reduce(ctx, values, func(a, b float64) float64 { return a + b })
}

// Max replaces each value with its maximum over all members.
func (g *Group) Max(ctx context.Context, values []float64) error {
	return g.reduce(ctx, values, func(a, b float64) float64 { return max(a, b) })
}

// AllGather gives every member's data, of any lengths, in order.
func (g *Group) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	rest, err := g.combine(ctx, mine, func(all [][]byte) (framed []byte) {
		for _, data := range all {
			framed = frame(framed, data)
		}
		return framed
	})
	if err != nil {
		return nil, err
	}
	all := make([][]byte, g.Size())
	for i := range all {
		all[i], rest = unframe(rest)
	}
	return all, nil
}

// Gather is AllGather for the first member alone. The others get nil.
func (g *Group) Gather(ctx context.Context, mine []byte) ([][]byte, error) {
	if g.rank != 0 {
		return nil, g.send(ctx, 0, mine)
	}
	all := [][]byte{mine}
	for from := 1; from < g.Size(); from++ {
		data, err := g.receive(ctx, from)
		if err != nil {
			return nil, err
		}
		all = append(all, data)
	}
	return all, nil
}

func (g *Group) reduce(ctx context.Context, values []float64, op func(a, b float64) float64) error {
	encode := func(values []float64) []byte {
		data, _ := binary.Append(nil, binary.LittleEndian, values) // of fixed size
		return data
	}
	combined, err := g.combine(ctx, encode(values), func(all [][]byte) []byte {
		total, theirs := slices.Clone(values), make([]float64, len(values))
		for _, data := range all[1:] {
			if _, err := binary.Decode(data, binary.LittleEndian, theirs); err != nil {
				return nil // which every member then fails to decode
			}
			for i := range total {
				total[i] = op(total[i], theirs[i])
			}
		}
		return encode(total)
	})
	if err == nil {
		_, err = binary.Decode(combined, binary.LittleEndian, values)
	}
	return err
}

// combine has the first member merge everyone's data and send the outcome back.
func (g *Group) combine(ctx context.Context, mine []byte, merge func(all [][]byte) []byte) ([]byte, error) {
	all, err := g.Gather(ctx, mine)
	if err != nil {
		return nil, err
	}
	if g.rank != 0 {
		return g.receive(ctx, 0)
	}
	merged := merge(all)
	for to := 1; to < g.Size(); to++ {
		if err := g.send(ctx, to, merged); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func (g *Group) send(ctx context.Context, to int, data []byte) error {
	if g.world.closed.Load() {
		return errClosed
	}
	out, err := mpi.Post(mpi.Groups, g.members[to], g.tag, data)
	for done := false; err == nil && !done; {
		if done, err = out.Done(); err == nil && !done {
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("sending to rank %d: %w", g.members[to], err)
	}
	return nil
}

func (g *Group) receive(ctx context.Context, from int) ([]byte, error) {
	for !g.world.closed.Load() {
		message, err := mpi.Take(ctx, mpi.Groups, g.members[from], g.tag)
		if message != nil {
			return message.Data, nil
		}
		if err == nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("waiting for rank %d: %w", g.members[from], err)
		}
	}
	return nil, errClosed
}
