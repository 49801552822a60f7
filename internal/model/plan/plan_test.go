package plan

import (
	"math"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"pgregory.net/rapid"
)

func TestCountsAndBandwidths(t *testing.T) {
	for _, want := range []struct {
		collective   Collective
		count, bytes int64
		alg, bus     float64 // over one microsecond
	}{
		{AllReduce, 250, 1000, 1, 1.5}, {Reduce, 250, 1000, 1, 1}, {Broadcast, 250, 1000, 1, 1}, {SendRecv, 250, 1000, 1, 1},
		{AllGather, 60, 960, .96, .72}, {ReduceScatter, 60, 960, .96, .72}, {Gather, 60, 960, .96, .72}, {Scatter, 60, 960, .96, .72},
		{AllToAll, 60, 960, .96, .72}, {AllToAllV, 60, 960, .96, .72}, {Hypercube, 60, 960, .72, .72},
		{PutPingPong, 250, 1000, 1, 2}, {PutAllToAll, 60, 960, .96, .72}, {SignalBarrier, 0, 0, 0, 0},
	} {
		c := Series{Collective: want.collective, Type: element.Float32, Ranks: 4, Traffic: Traffic{Spread: 1}}.At(1003)
		if alg, bus := c.Bandwidth(1e-6); c.Count != want.count || c.Bytes() != want.bytes || math.Abs(alg-want.alg)+math.Abs(bus-want.bus) > 1e-9 {
			t.Errorf("%s: count %d, %d bytes, %g and %g GB/s", c, c.Count, c.Bytes(), alg, bus)
		}
	}
}

func TestASweepStaysInRangeAndKnowsItsLength(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		low := rapid.Int64Range(1, math.MaxInt64-1000).Draw(t, "min")
		s := Sweep{low, low + rapid.Int64Range(0, 1000).Draw(t, "span"), rapid.Int64Min(1).Draw(t, "step"), rapid.Int64Min(0).Draw(t, "factor")}
		sizes := slices.Collect(s.Sizes())
		if int64(len(sizes)) != s.Len() || sizes[0] != s.Min || !slices.IsSorted(sizes) || slices.Max(sizes) > s.Max {
			t.Fatalf("%v, with Len %d", sizes, s.Len())
		}
	})
}

func TestUnevenTrafficFitsItsBuffers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks, bytes := rapid.IntRange(1, 20).Draw(t, "ranks"), rapid.Int64Range(1, 1<<34).Draw(t, "bytes")
		c := Series{Collective: AllToAllV, Type: element.Float16, Ranks: ranks, Traffic: Traffic{Spread: rapid.Float64Range(0, 1).Draw(t, "spread")}}.At(bytes)
		rank := rapid.IntRange(0, ranks-1).Draw(t, "rank")
		if sent, received := c.Totals(rank); 2*max(sent, received) > c.Bytes() || c.Bytes() > bytes {
			t.Fatalf("%d out and %d in, of %d bytes", sent, received, c.Bytes())
		}
		for from, offset := range c.SendOffsets(rank) {
			for to := range rank {
				offset -= c.PairCount(from, to)
			}
			if offset != 0 {
				t.Fatalf("the offset of sender %d is off by %d", from, offset)
			}
		}
	})
}
