package commops

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestSizes(t *testing.T) {
	for _, c := range []struct {
		given []int
		ranks int
		want  []int
	}{
		{ranks: 1, want: []int{1}},
		{ranks: 2, want: []int{2}},
		{ranks: 8, want: []int{2, 4, 8}},
		{ranks: 24, want: []int{2, 4, 8, 16, 24}},
		{given: []int{8, 1, 8, 3}, ranks: 24, want: []int{1, 3, 8}},
	} {
		got, err := Options{Sizes: c.given}.sizesFor(c.ranks)
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("--sizes %v on %d ranks: got %v and the error %v, want %v", c.given, c.ranks, got, err, c.want)
		}
	}
	if _, err := (Options{Sizes: []int{5, 2}}).sizesFor(4); exit.CodeOf(err) != exit.Usage {
		t.Errorf("a size beyond the job's gave %v, want bad usage", err)
	}
}

func TestEachOperationIsTimedOnceARepeatAtEachSize(t *testing.T) {
	type cell struct {
		operation Operation
		ranks     int
	}
	rapid.Check(t, func(t *rapid.T) {
		operations := rapid.SliceOfNDistinct(rapid.SampledFrom(Operations()), 1, 6, rapid.ID).Draw(t, "operations")
		sizes := rapid.SliceOfNDistinct(rapid.IntRange(1, 9), 1, 4, rapid.ID).Draw(t, "sizes")
		repeats := rapid.IntRange(1, 4).Draw(t, "repeats")
		lives := schedule(operations, sizes, repeats, 9)
		if !lives[0].first || lives[0].ranks != 9 {
			t.Fatalf("the first life is %+v, want one over the whole job", lives[0])
		}

		got, want := map[cell]int{}, map[cell]int{}
		for _, l := range lives[1:] {
			if l.first || len(l.timed) == 0 || l.times(Destroy) && l.times(Abort) {
				t.Fatalf("the later life %+v is marked as first, times nothing, or ends twice", l)
			}
			for _, operation := range l.timed {
				got[cell{operation, l.ranks}]++
			}
		}
		for _, size := range sizes {
			for _, operation := range operations {
				want[cell{operation, size}] = repeats
			}
		}
		delete(want, cell{Shrink, 1})
		if !maps.Equal(got, want) {
			t.Fatalf("timed %v, want %v", got, want)
		}
	})
}

func TestTheRanksOfAHalfAgreeOnIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 40).Draw(t, "size")
		rank := rapid.IntRange(0, 50).Draw(t, "rank")
		half := halfOf(rank, size)
		if half.has(rank) != (rank < size) {
			t.Fatalf("rank %d has the half %v of %d ranks", rank, half, size)
		}
		for _, member := range half.members() {
			if other := halfOf(member, size); other != half {
				t.Fatalf("rank %d has the half %v, but its member %d has %v", rank, half, member, other)
			}
		}
	})
}

func TestAddingASampleLeavesEarlierRowsAsTheyWere(t *testing.T) {
	ranks := []result.Rank{{Host: "a"}}
	split := step{life: life{ranks: 1}, operation: Split}
	before := withSample(nil, split, result.NewCommOpSample([]float64{10}), ranks)
	after := withSample(before, split, result.NewCommOpSample([]float64{20}), ranks)
	if len(before[0].Samples) != 1 || before[0].TimeUS != 10 || len(after) != 1 || len(after[0].Samples) != 2 {
		t.Errorf("the rows before are %+v and those after %+v, want one row with 1 and then 2 samples", before, after)
	}
}
