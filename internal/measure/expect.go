package measure

import (
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// guardBytes follow each output, to show a write past its end.
const guardBytes = 256

// piece is a span of a buffer and what it holds.
type piece struct {
	span plan.Span
	spec pattern.Spec
}

// layout is what one rank's buffers hold in a check round.
type layout struct {
	// before is what to write before the operation, in order. Later pieces may cover earlier ones.
	before []piece
	// after is what must be there after the operation.
	after  []piece
	output plan.Span
}

// Checkable reports whether a right result of the case can be told from a wrong one.
func Checkable(c plan.Case) bool {
	return !c.Races() && (!c.Collective.Reduces() || pattern.Checkable(c.Type, c.Op, c.Ranks))
}

// layOut gives a rank's layout for a round, with its buffers moved along by shift elements.
func layOut(c plan.Case, rank int, round uint64, shift int64) layout {
	send, recv := c.Buffers(rank, shift)
	input := piece{
		span: send,
		spec: pattern.Spec{Kind: pattern.Moved, Type: c.Type, Ranks: c.Ranks, Rank: rank, Round: round},
	}
	filler := input.spec // This is data that no rank sends in this round.
	filler.Round = ^round
	if c.Collective.Reduces() {
		input.spec.Kind = pattern.Input
		input.spec.Op = c.Op
	}

	// The output starts as the complement of the right result, so that an element that is never written shows.
	l := layout{output: recv, after: results(c, rank, recv, input.spec)}
	for _, p := range l.after {
		p.spec.Inverted = true
		l.before = append(l.before, p)
	}

	l.keepUnchanged(piece{span: guardSpan(c, rank, send, recv), spec: filler})
	if !receives(c, rank) {
		l.keepUnchanged(around(piece{span: recv, spec: filler}, input, c.InPlace)...)
	}

	// In place, an input that is not sent would only cover the complement.
	sends := rank == c.Root || c.Collective != plan.Broadcast && c.Collective != plan.Scatter
	if sends || !c.InPlace {
		l.before = append(l.before, input)
	}
	return l
}

// keepUnchanged adds pieces that the operation must not write to.
func (l *layout) keepUnchanged(pieces ...piece) {
	l.before = append(l.before, pieces...)
	l.after = append(l.after, pieces...)
}

// receives reports whether the collective writes any output on a rank.
func receives(c plan.Case, rank int) bool {
	return rank == c.Root || c.Collective != plan.Reduce && c.Collective != plan.Gather
}

// guardSpan starts after the last element that the operation may use in the receive buffer.
func guardSpan(c plan.Case, rank int, send, recv plan.Span) plan.Span {
	end := recv.Offset + recv.Count
	if c.Collective == plan.AllToAllV { // This rank may receive less than the span has room for.
		_, received := c.Totals(rank)
		end = recv.Offset + received
	}
	if c.InPlace {
		end = max(end, send.Offset+send.Count)
	}
	return plan.Span{Buffer: plan.Recv, Offset: end, Count: guardBytes / int64(c.Type.Size())}
}

// around gives whole, with inner in place of its middle if the two share a buffer.
func around(whole, inner piece, shared bool) []piece {
	if !shared {
		return []piece{whole}
	}
	head, tail := whole, whole
	head.span.Count = inner.span.Offset - whole.span.Offset
	tail.span.Offset = inner.span.Offset + inner.span.Count
	tail.span.Count = whole.span.Count - head.span.Count - inner.span.Count
	return []piece{head, inner, tail}
}

// results gives what the collective writes on a rank. It starts from spec, which describes what that rank sends.
func results(c plan.Case, rank int, recv plan.Span, spec pattern.Spec) []piece {
	if !receives(c, rank) {
		return nil
	}

	ownChunk := int64(rank) * c.Count
	switch c.Collective {
	case plan.AllReduce, plan.Reduce:
		spec.Kind = pattern.Reduced
		spec.Rank = 0
	case plan.ReduceScatter:
		spec.Kind = pattern.Reduced
		spec.Rank = 0
		spec.First = ownChunk
	case plan.Broadcast:
		spec.Rank = c.Root
	case plan.Scatter:
		spec.Rank = c.Root
		spec.First = ownChunk
	case plan.AllGather, plan.Gather, plan.Hypercube:
		spec.Rank = 0
		spec.Chunk = c.Count
	case plan.AllToAll, plan.PutAllToAll:
		spec.Rank = 0
		spec.Chunk = c.Count
		spec.First = ownChunk
	case plan.SendRecv:
		spec.Rank = (rank + c.Ranks - 1) % c.Ranks
	case plan.PutPingPong:
		spec.Rank = rank ^ 1
	case plan.AllToAllV:
		return unevenResults(c, rank, recv, spec)
	}
	return []piece{{span: recv, spec: spec}}
}

// unevenResults is results for alltoallv: a piece from each rank, one after another.
func unevenResults(c plan.Case, rank int, recv plan.Span, spec pattern.Spec) []piece {
	var pieces []piece
	for sender, first := range c.SendOffsets(rank) {
		spec.Rank = sender
		spec.First = first
		recv.Count = c.PairCount(sender, rank)
		pieces = append(pieces, piece{span: recv, spec: spec})
		recv.Offset += recv.Count
	}
	return pieces
}
