package host

import (
	"context"
	"math/bits"
	"slices"

	"github.com/ncclrun/ncclrun/internal/backend/host/arith"
	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// treeNode is this member's neighbours in a tree over all members. The root's parent means nothing.
type treeNode struct {
	parent int
	// children have the smallest subtree first.
	children []int
}

// nodeFor chooses the tree that moves so many bytes to or from root in the fewest steps.
// A chain takes one for each piece, and one for each member. A binomial tree takes log2(n) for each piece.
func (c *messageCarrier) nodeFor(bytes, root int) treeNode {
	place := c.ahead(-root)
	pieces := (bytes + pieceBytes - 1) / pieceBytes
	depth := bits.Len(uint(c.size - 1))

	if pieces+c.size-2 < pieces*depth {
		if place == c.size-1 {
			return treeNode{parent: c.ahead(-1)}
		}
		return treeNode{parent: c.ahead(-1), children: []int{c.ahead(1)}}
	}

	lowestBit := place & -place
	node := treeNode{parent: c.ahead(-lowestBit)}
	for distance := 1; distance != lowestBit && place+distance < c.size; distance *= 2 {
		node.children = append(node.children, c.ahead(distance))
	}
	return node
}

func (c *messageCarrier) broadcast(ctx context.Context, data []byte, root int) error {
	node := c.nodeFor(len(data), root)
	for piece := range slices.Chunk(data, pieceBytes) {
		if c.rank != root {
			if err := c.links.receiveInto(ctx, node.parent, piece); err != nil {
				return err
			}
		}
		for _, child := range slices.Backward(node.children) {
			if err := c.links.send(ctx, child, piece); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *messageCarrier) reduce(ctx context.Context, t *mpi.Transfer, root int) error {
	input := chunkOf(t, t.Send, 0)
	node := c.nodeFor(len(input), root)
	for offset := 0; offset < len(input); offset += pieceBytes {
		partial := pieceAt(input, offset)
		for _, child := range node.children {
			received, err := c.links.receive(ctx, child, len(partial))
			if err != nil {
				return err
			}
			partial = arith.Combine(t.Reducer, t.Width, partial, received)
		}

		if c.rank == root {
			copy(t.Recv[offset:], partial)
		} else if err := c.links.send(ctx, node.parent, partial); err != nil {
			return err
		}
	}
	return nil
}

func (c *messageCarrier) treeAllReduce(ctx context.Context, t *mpi.Transfer) error {
	if err := c.reduce(ctx, t, 0); err != nil {
		return err
	}
	return c.broadcast(ctx, chunkOf(t, t.Recv, 0), 0)
}
