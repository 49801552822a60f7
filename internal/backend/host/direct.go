package host

import (
	"context"

	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// In these transfers each byte has one receiver, and goes straight there.

// exchange sends to one member while it receives from another. The two lengths may differ, and either may be zero.
// It takes turns piece by piece, so members that send to each other never all wait for a credit.
func (c *messageCarrier) exchange(ctx context.Context, to int, send []byte, from int, recv []byte) error {
	if to == c.rank && from == c.rank {
		copy(recv, send)
		return nil
	}
	for offset := 0; offset < max(len(send), len(recv)); offset += pieceBytes {
		if err := c.links.startSend(ctx, to, pieceAt(send, offset)); err != nil {
			return err
		}
		if err := c.links.receiveInto(ctx, from, pieceAt(recv, offset)); err != nil {
			return err
		}
	}
	return nil
}

func (c *messageCarrier) gather(ctx context.Context, t *mpi.Transfer) error {
	input := chunkOf(t, t.Send, 0)
	if c.rank != t.Root {
		return c.exchange(ctx, t.Root, input, t.Root, nil)
	}

	copy(chunkOf(t, t.Recv, c.rank), input)
	for distance := 1; distance < c.size; distance++ {
		from := c.ahead(distance)
		if err := c.exchange(ctx, from, nil, from, chunkOf(t, t.Recv, from)); err != nil {
			return err
		}
	}
	return nil
}

func (c *messageCarrier) scatter(ctx context.Context, t *mpi.Transfer) error {
	output := chunkOf(t, t.Recv, 0)
	if c.rank != t.Root {
		return c.exchange(ctx, t.Root, nil, t.Root, output)
	}

	copy(output, chunkOf(t, t.Send, c.rank))
	for distance := 1; distance < c.size; distance++ {
		to := c.ahead(distance)
		if err := c.exchange(ctx, to, chunkOf(t, t.Send, to), to, nil); err != nil {
			return err
		}
	}
	return nil
}

// allToAll has all members send the same distance at each step, so that none has two senders at once.
func (c *messageCarrier) allToAll(ctx context.Context, t *mpi.Transfer) error {
	for distance := range c.size {
		to, from := c.ahead(distance), c.ahead(-distance)
		var send, recv []byte
		if t.Kind == mpi.KindAllToAllV {
			send = unevenChunk(t.Send, t.Width, t.Uneven[:2*c.size], to)
			recv = unevenChunk(t.Recv, t.Width, t.Uneven[2*c.size:], from)
		} else {
			send, recv = chunkOf(t, t.Send, to), chunkOf(t, t.Recv, from)
		}
		if err := c.exchange(ctx, to, send, from, recv); err != nil {
			return err
		}
	}
	return nil
}

// unevenChunk gives a member's part of a buffer. layout holds every member's count, and then every member's offset.
func unevenChunk(buffer []byte, width int, layout []int32, member int) []byte {
	count, offset := int(layout[member]), int(layout[len(layout)/2+member])
	return buffer[offset*width:][:count*width]
}
