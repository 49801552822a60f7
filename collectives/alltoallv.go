package collectives

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// AllToAllV is AllToAll with pieces of any length. For each rank r, it sends the sendCounts[r] elements that start at
// element sendOffsets[r] of send, and receives recvCounts[r] elements at recvOffsets[r] of recv. Nil offsets put the
// pieces one after another, in rank order. A count may be 0.
//
// Each piece must lie inside its buffer. The received pieces must not overlap, nor may the two buffers. What one rank
// sends to another must be as long as what that one receives from it. That alone cannot be checked here, and breaking
// it can hang the stream.
//
// It works on every release, as one group of sends and receives.
func AllToAllV[B Buffer](
	c *Comm,
	send B, sendCounts, sendOffsets []int,
	recv B, recvCounts, recvOffsets []int,
	stream *gpu.Stream,
) error {
	sent := pieces{span: spanOf(send), counts: sendCounts, offsets: sendOffsets}
	received := pieces{span: spanOf(recv), counts: recvCounts, offsets: recvOffsets}
	return c.allToAllV(&sent, &received, stream)
}

// pieces is a buffer that has a piece for each rank.
type pieces struct {
	span
	counts  []int
	offsets []int // nil if each piece follows the one before
}

// offset is where a rank's piece starts, given where the piece of the rank before ended.
func (p *pieces) offset(rank, previousEnd int) int {
	if p.offsets == nil {
		return previousEnd
	}
	return p.offsets[rank]
}

func (c *Comm) allToAllV(send, recv *pieces, stream *gpu.Stream) error {
	streamHandle, err := c.streamHandle(stream)
	if err == nil {
		err = c.checkAllToAllV(send, recv)
	}
	if err != nil {
		return fmt.Errorf("AllToAllV: %w", err)
	}

	// enqueuePiece gives the end of the piece. An empty one is left out, as it is by the peer.
	enqueuePiece := func(call *nccl.Operation, p *pieces, peer, previousEnd int) (int, error) {
		offset, count := p.offset(peer, previousEnd), p.counts[peer]
		if count == 0 {
			return offset, nil
		}
		address := p.address + uintptr(offset*p.dataType.Size())
		transfer := nccl.Transfer{
			Send:   address, // Each of the two calls reads only its own address.
			Recv:   address,
			Stream: streamHandle,
			Count:  count,
			Type:   int32(p.dataType),
			Peer:   peer,
		}
		return offset + count, unlessInProgress(c.raw.Enqueue(call, &transfer))
	}

	return c.callInGroup(func() (err error) {
		var sendEnd, recvEnd int
		for peer := range c.size {
			sendEnd, err = enqueuePiece(nccl.Send, send, peer, sendEnd)
			if err != nil {
				return err
			}
			recvEnd, err = enqueuePiece(nccl.Recv, recv, peer, recvEnd)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// checkAllToAllV checks everything before anything is queued, since NCCL cannot take a send back.
func (c *Comm) checkAllToAllV(send, recv *pieces) error {
	if err := c.checkPieces("send buffer", send); err != nil {
		return err
	}
	if err := c.checkPieces("receive buffer", recv); err != nil {
		return err
	}
	if err := checkSameType(&send.span, &recv.span); err != nil {
		return err
	}
	if sent, received := send.counts[c.rank], recv.counts[c.rank]; sent != received {
		return invalid("rank %d sends %d elements to itself, and receives %d", c.rank, sent, received)
	}

	overlapStart := max(send.address, recv.address)
	overlapEnd := min(send.address+uintptr(send.bytes()), recv.address+uintptr(recv.bytes()))
	if overlapStart < overlapEnd {
		return invalid("the send and receive buffers overlap")
	}
	if err := recv.checkDisjoint(); err != nil {
		return err
	}
	return c.checkType(send.dataType)
}

// checkPieces checks that the buffer can be used, and holds a piece for each rank.
func (c *Comm) checkPieces(name string, p *pieces) error {
	if err := c.checkSpan(name, &p.span, p.length); err != nil {
		return err
	}
	if len(p.counts) != c.size {
		return invalid("the %s has %d counts for %d ranks", name, len(p.counts), c.size)
	}
	if p.offsets != nil && len(p.offsets) != c.size {
		return invalid("the %s has %d offsets for %d ranks", name, len(p.offsets), c.size)
	}

	end := 0
	for rank, count := range p.counts {
		offset := p.offset(rank, end)
		if count < 0 || offset < 0 || offset > p.length-count {
			const format = "rank %d's piece, of %d elements at offset %d, is outside the %s of %d"
			return invalid(format, rank, count, offset, name, p.length)
		}
		end = offset + count
	}
	return nil
}

// checkDisjoint checks that no two pieces share an element. It allocates only if they are not in rank order.
func (p *pieces) checkDisjoint() error {
	if p.ascending() {
		return nil
	}

	var ranks []int
	for rank, count := range p.counts {
		if count > 0 {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(p.offsets[a], p.offsets[b]) })
	for i := 1; i < len(ranks); i++ {
		earlier, later := ranks[i-1], ranks[i]
		if p.offsets[earlier]+p.counts[earlier] > p.offsets[later] {
			return invalid("the pieces received from ranks %d and %d overlap", earlier, later)
		}
	}
	return nil
}

// ascending reports whether each piece that is not empty starts at or after the end of the one before.
func (p *pieces) ascending() bool {
	end := 0
	for rank, count := range p.counts {
		if count == 0 {
			continue
		}
		offset := p.offset(rank, end)
		if offset < end {
			return false
		}
		end = offset + count
	}
	return true
}
