package host

import (
	"context"

	"github.com/ncclrun/ncclrun/internal/backend/host/arith"
	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// In a ring, each member sends to the next alone. Every link carries the same load, so the slowest sets the time.
// The data is cut into a chunk for each member, and one piece of every chunk goes all the way round before the next.

// minRingChunk is the least chunk, in bytes, for which an all-reduce takes the ring's 2(n-1) steps and not a tree.
const minRingChunk = 1 << 10

// pieceOf gives the current piece of a member's chunk.
type pieceOf func(member int) []byte

func (c *messageCarrier) ringAllReduce(ctx context.Context, t *mpi.Transfer) error {
	perMember := (t.Count + c.size - 1) / c.size
	// Where the count does not divide, the last chunks are shorter, or empty.
	start := func(member int) int { return min(member*perMember, t.Count) * t.Width }

	for offset := 0; offset < perMember*t.Width; offset += pieceBytes {
		input := func(member int) []byte { return pieceAt(t.Send[start(member):start(member+1)], offset) }
		output := func(member int) []byte { return pieceAt(t.Recv[start(member):start(member+1)], offset) }
		if err := c.reduceAround(ctx, t, input, output(c.rank)); err != nil {
			return err
		}
		if err := c.passAround(ctx, output); err != nil {
			return err
		}
	}
	return nil
}

func (c *messageCarrier) reduceScatter(ctx context.Context, t *mpi.Transfer) error {
	output := chunkOf(t, t.Recv, 0)
	for offset := 0; offset < len(output); offset += pieceBytes {
		input := func(member int) []byte { return pieceAt(chunkOf(t, t.Send, member), offset) }
		if err := c.reduceAround(ctx, t, input, pieceAt(output, offset)); err != nil {
			return err
		}
	}
	return nil
}

func (c *messageCarrier) allGather(ctx context.Context, t *mpi.Transfer) error {
	input := chunkOf(t, t.Send, 0)
	for offset := 0; offset < len(input); offset += pieceBytes {
		output := func(member int) []byte { return pieceAt(chunkOf(t, t.Recv, member), offset) }
		copy(output(c.rank), pieceAt(input, offset))
		if err := c.passAround(ctx, output); err != nil {
			return err
		}
	}
	return nil
}

// reduceAround leaves in result this member's piece, reduced over all members.
// A piece starts at the member after its owner, and each member adds its input on the way.
func (c *messageCarrier) reduceAround(ctx context.Context, t *mpi.Transfer, input pieceOf, result []byte) error {
	partial := input(c.ahead(-1))
	for step := 1; step < c.size; step++ {
		if err := c.links.startSend(ctx, c.ahead(1), partial); err != nil {
			return err
		}
		own := input(c.ahead(-1 - step))
		received, err := c.links.receive(ctx, c.ahead(-1), len(own))
		if err != nil {
			return err
		}
		partial = arith.Combine(t.Reducer, t.Width, own, received)
	}
	copy(result, partial)
	return nil
}

// passAround starts with each member holding its own piece, and leaves every member with all of them.
func (c *messageCarrier) passAround(ctx context.Context, piece pieceOf) error {
	for step := range c.size - 1 {
		if err := c.links.startSend(ctx, c.ahead(1), piece(c.ahead(-step))); err != nil {
			return err
		}
		if err := c.links.receiveInto(ctx, c.ahead(-1), piece(c.ahead(-1-step))); err != nil {
			return err
		}
	}
	return nil
}
