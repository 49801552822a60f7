// Package tree builds collectives from point-to-point messages, over a binomial tree. Among n members an exchange
// takes at most 2(n-1) messages, and no member sends or receives more than 2 log2(n) of them, rounded up.
package tree

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math/bits"
	"slices"

	"github.com/ncclrun/ncclrun/internal/transport"
)

// Messenger is the part of a transport.Transport that a tree needs.
type Messenger interface {
	Rank() int
	Send(ctx context.Context, to int, tag transport.Tag, data []byte) error
	Receive(ctx context.Context, from int, tag transport.Tag) (transport.Message, error)
}

// Tree is one member's part in the exchanges among some ranks. It implements transport.Collectives and exchange.Team.
// One goroutine uses it at a time.
type Tree struct {
	transport Messenger
	members   []int
	// place is this process's index in members.
	place int
	tag   transport.Tag
}

// New sends nothing. members lists distinct ranks, among them the caller's.
// Trees that differ in their members, in the order of those, or in name never take each other's messages.
func New(t Messenger, members []int, name string) *Tree {
	id := fnv.New64a()
	fmt.Fprintf(id, "%q %v", name, members)
	return &Tree{
		transport: t,
		members:   slices.Clone(members),
		place:     slices.Index(members, t.Rank()),
		tag:       transport.Tag{Kind: transport.Exchange, ID: id.Sum64()},
	}
}

// Rank is this process's place among the members.
func (t *Tree) Rank() int { return t.place }

// Size is the number of members.
func (t *Tree) Size() int { return len(t.members) }

// Members gives each member's rank on the transport.
func (t *Tree) Members() []int { return slices.Clone(t.members) }

// Sum is Reduce with transport.Sum.
func (t *Tree) Sum(ctx context.Context, values []float64) error {
	return t.Reduce(ctx, transport.Sum, values)
}

// Max is Reduce with transport.Max.
func (t *Tree) Max(ctx context.Context, values []float64) error {
	return t.Reduce(ctx, transport.Max, values)
}

// Barrier returns once every member has called it.
func (t *Tree) Barrier(ctx context.Context) error {
	_, err := t.upAndDown(ctx, nil, concatenate)
	return err
}

// Broadcast replaces data with root's.
func (t *Tree) Broadcast(ctx context.Context, root int, data []byte) error {
	received, err := t.down(ctx, root, data)
	if err != nil {
		return err
	}
	if len(received) != len(data) {
		return fmt.Errorf("rank %d broadcast %d bytes, but this rank expects %d",
			t.members[root], len(received), len(data))
	}
	copy(data, received)
	return nil
}

// Reduce replaces each value with its sum or maximum. Every member gets the same bits.
func (t *Tree) Reduce(ctx context.Context, op transport.Op, values []float64) error {
	combined, err := t.upAndDown(ctx, encodeFloats(values), func(ours, theirs []byte) []byte {
		return reduceFloats(op, ours, theirs)
	})
	if err != nil {
		return err
	}
	if len(combined) != floatBytes*len(values) {
		return errDifferentLengths
	}
	copy(values, decodeFloats(combined))
	return nil
}

// Gather gives the first member every member's data.
func (t *Tree) Gather(ctx context.Context, mine []byte) ([][]byte, error) {
	all, err := t.up(ctx, withLength(mine), concatenate)
	if err != nil || t.place != 0 {
		return nil, err
	}
	return t.split(all)
}

// AllGather gives every member every member's data.
func (t *Tree) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	all, err := t.upAndDown(ctx, withLength(mine), concatenate)
	if err != nil {
		return nil, err
	}
	return t.split(all)
}

func concatenate(ours, theirs []byte) []byte { return append(ours, theirs...) }

func withLength(data []byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(len(data))), data...)
}

// split undoes withLength for the concatenated data of all members.
func (t *Tree) split(all []byte) ([][]byte, error) {
	rest := bytes.NewBuffer(all)
	parts := make([][]byte, len(t.members))
	for i := range parts {
		length, err := binary.ReadUvarint(rest)
		if err != nil || length > uint64(rest.Len()) {
			return nil, errDifferentCalls
		}
		parts[i] = slices.Clip(rest.Next(int(length)))
	}
	return parts, nil
}

// upAndDown merges the data of all members, and gives the outcome to all.
func (t *Tree) upAndDown(ctx context.Context, mine []byte, merge func(ours, theirs []byte) []byte) ([]byte, error) {
	merged, err := t.up(ctx, mine, merge)
	if err != nil {
		return nil, err
	}
	return t.down(ctx, 0, merged)
}

// up merges the data of all members, in their order, on the way to the first. Only that one gets all of it.
func (t *Tree) up(ctx context.Context, mine []byte, merge func(ours, theirs []byte) []byte) ([]byte, error) {
	for _, child := range children(t.place, len(t.members)) {
		theirs, err := t.receive(ctx, child)
		if err != nil {
			return nil, t.waitError(child, len(children(child, len(t.members))) == 0, err)
		}
		mine = merge(mine, theirs)
	}
	if t.place == 0 {
		return mine, nil
	}
	return nil, t.send(ctx, parent(t.place), mine)
}

// down gives every member root's data. It uses the same tree, with the places rotated so that root is at 0.
func (t *Tree) down(ctx context.Context, root int, data []byte) ([]byte, error) {
	size := len(t.members)
	node := (t.place - root + size) % size
	if node != 0 {
		from := (parent(node) + root) % size
		var err error
		if data, err = t.receive(ctx, from); err != nil {
			return nil, t.waitError(from, size == 2, err)
		}
	}
	// The largest subtree has the furthest to go, so it is served first.
	for _, child := range slices.Backward(children(node, size)) {
		if err := t.send(ctx, (child+root)%size, data); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// parent clears the lowest set bit of a node's number. The subtree of each node is thus a run of consecutive numbers.
func parent(node int) int { return node & (node - 1) }

// children lists, in ascending order, the nodes below size whose parent is node.
func children(node, size int) []int {
	var all []int
	for bit := 0; bit < bits.TrailingZeros(uint(node)) && node+1<<bit < size; bit++ {
		all = append(all, node+1<<bit)
	}
	return all
}

func (t *Tree) send(ctx context.Context, to int, data []byte) error {
	if err := t.transport.Send(ctx, t.members[to], t.tag, data); err != nil {
		return fmt.Errorf("sending to rank %d: %w", t.members[to], err)
	}
	return nil
}

func (t *Tree) receive(ctx context.Context, from int) ([]byte, error) {
	message, err := t.transport.Receive(ctx, t.members[from], t.tag)
	return message.Data, err
}

// waitError names the member that did not send only if it had no one else to wait for. Otherwise it may be healthy.
func (t *Tree) waitError(from int, dependsOnNoOther bool, err error) error {
	if dependsOnNoOther {
		return fmt.Errorf("waiting for rank %d: %w", t.members[from], err)
	}
	return fmt.Errorf("waiting for the other ranks: %w", err)
}
