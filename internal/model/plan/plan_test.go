package plan

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

func TestCountsAndBandwidths(t *testing.T) {
	for _, want := range []struct {
		collective   Collective
		count, bytes int64
		alg, bus     float64 // over one microsecond
	}{
		{collective: AllReduce, count: 250, bytes: 1000, alg: 1, bus: 1.5},
		{collective: Reduce, count: 250, bytes: 1000, alg: 1, bus: 1},
		{collective: Broadcast, count: 250, bytes: 1000, alg: 1, bus: 1},
		{collective: SendRecv, count: 250, bytes: 1000, alg: 1, bus: 1},
		{collective: AllGather, count: 60, bytes: 960, alg: 0.96, bus: 0.72},
		{collective: ReduceScatter, count: 60, bytes: 960, alg: 0.96, bus: 0.72},
		{collective: Gather, count: 60, bytes: 960, alg: 0.96, bus: 0.72},
		{collective: Scatter, count: 60, bytes: 960, alg: 0.96, bus: 0.72},
		{collective: AllToAll, count: 60, bytes: 960, alg: 0.96, bus: 0.72},
		{collective: AllToAllV, count: 60, bytes: 960, alg: 0.96, bus: 0.72},
		{collective: Hypercube, count: 60, bytes: 960, alg: 0.72, bus: 0.72},
		{collective: PutPingPong, count: 250, bytes: 1000, alg: 1, bus: 2},
		{collective: PutAllToAll, count: 60, bytes: 960, alg: 0.96, bus: 0.72},
		{collective: SignalBarrier, count: 0, bytes: 0, alg: 0, bus: 0},
	} {
		series := Series{Collective: want.collective, Type: element.Float32, Ranks: 4, Traffic: Traffic{Spread: 1}}
		c := series.At(1003)
		if c.Count != want.count {
			t.Errorf("%s: the count is %d, want %d", c, c.Count, want.count)
		}
		if c.Bytes() != want.bytes {
			t.Errorf("%s: the size is %d bytes, want %d", c, c.Bytes(), want.bytes)
		}

		alg, bus := c.Bandwidth(1e-6)
		if math.Abs(alg-want.alg) > 1e-10 {
			t.Errorf("%s: the algorithm bandwidth is %g GB/s, want %g", c, alg, want.alg)
		}
		if math.Abs(bus-want.bus) > 1e-10 {
			t.Errorf("%s: the bus bandwidth is %g GB/s, want %g", c, bus, want.bus)
		}
	}
}

func TestASweepStaysInRangeAndKnowsItsLength(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		low := rapid.Int64Range(1, math.MaxInt64-1000).Draw(t, "min")
		s := Sweep{
			Min:    low,
			Max:    low + rapid.Int64Range(0, 1000).Draw(t, "span"),
			Step:   rapid.Int64Min(1).Draw(t, "step"),
			Factor: rapid.Int64Min(0).Draw(t, "factor"),
		}

		sizes := slices.Collect(s.Sizes())
		if int64(len(sizes)) != s.Len() {
			t.Fatalf("there are %d sizes, but Len is %d", len(sizes), s.Len())
		}
		if sizes[0] != s.Min {
			t.Errorf("the first size is %d, want %d", sizes[0], s.Min)
		}
		if !slices.IsSorted(sizes) {
			t.Errorf("the sizes do not ascend: %v", sizes)
		}
		if largest := slices.Max(sizes); largest > s.Max {
			t.Errorf("the largest size is %d, want at most %d", largest, s.Max)
		}
	})
}

func TestUnevenTrafficFitsItsBuffers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := rapid.IntRange(1, 20).Draw(t, "ranks")
		bytes := rapid.Int64Range(1, 1<<34).Draw(t, "bytes")
		traffic := Traffic{Spread: rapid.Float64Range(0, 1).Draw(t, "spread")}
		rank := rapid.IntRange(0, ranks-1).Draw(t, "rank")
		c := Series{Collective: AllToAllV, Type: element.Float16, Ranks: ranks, Traffic: traffic}.At(bytes)

		if c.Bytes() > bytes {
			t.Errorf("the buffers hold %d bytes, want at most the %d requested", c.Bytes(), bytes)
		}
		sent, received := c.Totals(rank)
		if 2*max(sent, received) > c.Bytes() {
			t.Errorf("%d halves out and %d in do not fit buffers of %d bytes", sent, received, c.Bytes())
		}

		for from, got := range c.SendOffsets(rank) {
			var want int64
			for to := range rank {
				want += c.PairCount(from, to)
			}
			if got != want {
				t.Errorf("the offset of sender %d is %d, want %d", from, got, want)
			}
		}
	})
}
