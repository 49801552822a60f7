package bootstrap

import (
	"context"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/tree"
)

// Group is some of the world's ranks. It has the exchanges of World, but made of messages between its members alone.
// So they work while other ranks are stuck, and a cancelled one spoils only the group.
// One goroutine uses a Group at a time. Groups of different members or rounds can be used at once.
type Group struct {
	tree    *tree.Tree
	members []int
	rank    int
}

// Group is called by each of members, a list of world ranks that includes the caller. It sends nothing.
// All pass the same list and round. After a cancelled exchange they use a new round, so that late messages are not
// taken for new ones.
func (w *World) Group(members []int, round int) (*Group, error) {
	seen := map[int]bool{}
	for _, member := range members {
		if err := checkRank(member, w.Size()); err != nil {
			return nil, err
		}
		seen[member] = true
	}
	if !seen[w.Rank()] || len(seen) != len(members) {
		return nil, fmt.Errorf("a group lists each member once, and the caller, rank %d, among them", w.Rank())
	}
	return &Group{
		tree:    tree.New(w.transport, members, fmt.Sprint("round ", round)),
		members: slices.Clone(members),
		rank:    slices.Index(members, w.Rank()),
	}, nil
}

// Rank is this process's place among the members.
func (g *Group) Rank() int { return g.rank }

// Size is the number of members.
func (g *Group) Size() int { return len(g.members) }

// Members gives each member's world rank.
func (g *Group) Members() []int { return slices.Clone(g.members) }

// Barrier returns once every member has called it.
func (g *Group) Barrier(ctx context.Context) error { return g.tree.Barrier(ctx) }

// Broadcast replaces data, which has the same length on every member, with root's.
// It returns only once every member has called it.
func (g *Group) Broadcast(ctx context.Context, root int, data []byte) error {
	if err := checkRank(root, g.Size()); err != nil {
		return err
	}
	if err := g.tree.Barrier(ctx); err != nil {
		return err
	}
	return g.tree.Broadcast(ctx, root, data)
}

// Sum replaces each value with its sum over all members.
func (g *Group) Sum(ctx context.Context, values []float64) error {
	return g.tree.Reduce(ctx, transport.Sum, values)
}

// Max replaces each value with its maximum over all members.
func (g *Group) Max(ctx context.Context, values []float64) error {
	return g.tree.Reduce(ctx, transport.Max, values)
}

// AllGather gives every member's data, of any lengths, in order.
func (g *Group) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	return g.tree.AllGather(ctx, mine)
}

// Gather is AllGather for the first member alone. The others get nil.
func (g *Group) Gather(ctx context.Context, mine []byte) ([][]byte, error) {
	return g.tree.Gather(ctx, mine)
}
