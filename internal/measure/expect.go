package measure

import (
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// guardBytes follow each output, to show a write past its end.
const guardBytes = 256

// piece is a span and what it holds.
type piece struct {
	span plan.Span
	spec pattern.Spec
}

// layout is one rank's buffers in a check round.
type layout struct {
	before []piece // in the order of filling, as later ones may cover earlier ones
	after  []piece
	output plan.Span
}

// Checkable reports whether a right result of the case can be told from a wrong one.
func Checkable(c plan.Case) bool {
	return !c.Races() && (!c.Collective.Reduces() || pattern.Checkable(c.Type, c.Op, c.Ranks))
}

func layOut(c plan.Case, rank int, round uint64, shift int64) layout {
	send, recv := c.Buffers(rank, shift)
	input := piece{send, pattern.Spec{Kind: pattern.Moved, Type: c.Type, Ranks: c.Ranks, Rank: rank, Round: round}}
	filler := input.spec
	filler.Round = ^round
	if c.Collective.Reduces() {
		input.spec.Kind, input.spec.Op = pattern.Input, c.Op
	}
	l := layout{output: recv, after: results(c, rank, recv, input.spec)}
	for _, p := range l.after {
		p.spec.Inverted = true
		l.before = append(l.before, p)
	}
	end := recv.Offset + recv.Count
	if c.Collective == plan.AllToAllV { // this rank may receive less than the largest does
		_, received := c.Totals(rank)
		end = recv.Offset + received
	}
	if c.InPlace {
		end = max(end, send.Offset+send.Count)
	}
	guard := piece{plan.Span{Buffer: plan.Recv, Offset: end, Count: guardBytes / int64(c.Type.Size())}, filler}
	l.before, l.after = append(l.before, guard), append(l.after, guard)

	isRoot := rank == c.Root
	if !isRoot && (c.Collective == plan.Reduce || c.Collective == plan.Gather) {
		untouched := around(piece{recv, filler}, input, c.InPlace)
		l.before, l.after = append(l.before, untouched...), append(l.after, untouched...)
	}
	// In place, an input that is not sent would only cover the marks of unwritten output.
	if isRoot || c.Collective != plan.Broadcast && c.Collective != plan.Scatter || !c.InPlace {
		l.before = append(l.before, input)
	}
	return l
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

// results says what the collective writes on a rank, given what the rank sends.
func results(c plan.Case, rank int, recv plan.Span, spec pattern.Spec) []piece {
	if rank != c.Root && (c.Collective == plan.Reduce || c.Collective == plan.Gather) {
		return nil
	}
	ownChunk := int64(rank) * c.Count
	switch c.Collective {
	case plan.AllReduce, plan.Reduce:
		spec.Kind, spec.Rank = pattern.Reduced, 0
	case plan.ReduceScatter:
		spec.Kind, spec.Rank, spec.First = pattern.Reduced, 0, ownChunk
	case plan.Broadcast:
		spec.Rank = c.Root
	case plan.Scatter:
		spec.Rank, spec.First = c.Root, ownChunk
	case plan.AllGather, plan.Gather, plan.Hypercube:
		spec.Rank, spec.Chunk = 0, c.Count
	case plan.AllToAll, plan.PutAllToAll:
		spec.Rank, spec.Chunk, spec.First = 0, c.Count, ownChunk
	case plan.SendRecv:
		spec.Rank = (rank + c.Ranks - 1) % c.Ranks
	case plan.PutPingPong:
		spec.Rank = rank ^ 1
	case plan.AllToAllV:
		var pieces []piece
		for from, first := range c.SendOffsets(rank) {
			spec.Rank, spec.First, recv.Count = from, first, c.PairCount(from, rank)
			pieces = append(pieces, piece{recv, spec})
			recv.Offset += recv.Count
		}
		return pieces
	}
	return []piece{{recv, spec}}
}
