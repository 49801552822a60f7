package pattern_test

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
)

const largestJob = 100_000

func anyMethod(random *rand.Rand) method {
	return method{
		Tree:        random.IntN(2) == 0,
		Wide:        random.IntN(2) == 0,
		DivideAfter: random.IntN(2) == 0,
		Shuffle:     random.Uint64(),
	}
}

// tolerance is how far a right element may be from the expected one, in units in the last place.
func tolerance(s pattern.Spec) uint64 {
	if s.Kind == pattern.Reduced && s.Op == element.Avg && s.Type.IsFloat() && bits.OnesCount(uint(s.Ranks)) > 1 {
		return 2
	}
	return 0
}

// checkElement wants shares to reduce to want. Without the share at a place, or with it twice, they must not.
func checkElement(t *testing.T, s pattern.Spec, m method, shares []share, place int, want uint64) {
	t.Helper()
	passes := func(shares []share) bool {
		var got uint64
		if len(shares) > 0 {
			got = reduce(s, m, shares)
		}
		return max(got, want)-min(got, want) <= tolerance(s)
	}
	switch {
	case !passes(shares):
		t.Fatalf("%+v, %+v: a right result fails", s, m)
	case s.Ranks > 1 && passes(slices.Delete(slices.Clone(shares), place, place+1)):
		t.Fatalf("%+v, %+v: passes without rank %d", s, m, shares[place].rank)
	case s.Op != element.Min && s.Op != element.Max && passes(append(shares, shares[place])):
		t.Fatalf("%+v, %+v: passes with rank %d twice", s, m, shares[place].rank)
	}
}

func TestLargeJobsPassWhenRightAndFailWhenNot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, typ := range element.Types() {
		for _, op := range element.Ops() {
			sizes := []int{largestJob, 1 << (8 + random.IntN(7))}
			for range 6 {
				sizes = append(sizes, int(100*math.Pow(100, random.Float64())))
			}
			for _, ranks := range sizes {
				if !pattern.Checkable(typ, op, ranks) {
					continue
				}
				s := pattern.Spec{Kind: pattern.Reduced, Type: typ, Op: op, Ranks: ranks}
				rank := random.IntN(ranks)
				shareOf, want, _ := pattern.Element(s, random.Uint64(), rank)
				shares := make([]share, ranks)
				for r := range shares {
					shares[r] = share{rank: r, bits: shareOf(r)}
				}
				checkElement(t, s, anyMethod(random), shares, rank, want)
			}
		}
	}
}

// How 1/ranks rounds differs for every job size, so every size is tried. Ranks off turn send zeros, and are left out.
func TestAveragesAreWithinTwoUlpsAtEveryJobSize(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, typ := range slices.DeleteFunc(element.Types(), func(t element.Type) bool { return !t.IsFloat() }) {
		for ranks := 1; ranks <= largestJob && pattern.Checkable(typ, element.Avg, ranks); ranks++ {
			for range 2 + 2000/ranks {
				s := pattern.Spec{Kind: pattern.Reduced, Type: typ, Op: element.Avg, Ranks: ranks}
				rank := random.IntN(ranks)
				shareOf, want, teams := pattern.Element(s, random.Uint64(), rank)
				var shares []share
				for r := rank % teams; r < ranks; r += teams {
					shares = append(shares, share{rank: r, bits: shareOf(r)})
				}
				checkElement(t, s, anyMethod(random), shares, rank/teams, want)
			}
		}
	}
}

func TestEveryRankHasATurnInAsManyElementsAsRanks(t *testing.T) {
	forEachReduction(t, largestJob, func(t *rapid.T, s pattern.Spec) {
		in := s
		in.Kind = pattern.Input
		in.Rank = rapid.IntRange(0, s.Ranks-1).Draw(t, "rank")
		sent, results := filled(in, s.Ranks), filled(s, s.Ranks)
		var neutral uint64
		if s.Op == element.Prod {
			neutral = pattern.Encode(s.Type, 1)
		}

		for i := range s.Ranks {
			v := elementAt(s.Type, sent, i)
			matters := v != neutral
			if s.Op == element.Min || s.Op == element.Max {
				matters = v == elementAt(s.Type, results, i)
			}
			if matters {
				return
			}
		}
		t.Fatal("the rank affects no result")
	})
}

func TestTheLargestJobPassesFromFillToCheck(t *testing.T) {
	for typ, op := range map[element.Type]element.Op{element.BFloat16: element.Sum, element.Float64: element.Max} {
		s := pattern.Spec{Kind: pattern.Reduced, Type: typ, Op: op, Ranks: largestJob, Round: 7, First: 1<<32 - 2}
		if m := pattern.Check(reduceAll(s, method{Tree: true}, inputs(s, 5)), s); m.Count != 0 {
			t.Errorf("%v %v: a right result fails: %+v", typ, op, m)
		}
	}
}

func TestOnlyNarrowAveragesAreUnchecked(t *testing.T) {
	mostRanks := map[element.Type]int{
		element.Int8:       127,
		element.Uint8:      127,
		element.Float8E4M3: 512,
		element.Float8E5M2: 65_536,
	}
	for _, typ := range element.Types() {
		for _, op := range element.Ops() {
			most, limited := mostRanks[typ]
			limited = limited && op == element.Avg
			if !limited {
				most = largestJob
			}
			if !pattern.Checkable(typ, op, most) {
				t.Errorf("%v %v is not checked at %d ranks", typ, op, most)
			}
			if limited && pattern.Checkable(typ, op, most+1) {
				t.Errorf("%v %v is still checked at %d ranks", typ, op, most+1)
			}
		}
	}
}
