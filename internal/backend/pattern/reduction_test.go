package pattern_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
)

// forEachReduction tries a property for every type and operator, on up to mostRanks ranks.
func forEachReduction(t *testing.T, mostRanks int, property func(*rapid.T, pattern.Spec)) {
	for _, typ := range element.Types() {
		for _, op := range element.Ops() {
			checkable := func(ranks int) bool { return pattern.Checkable(typ, op, ranks) }
			t.Run(typ.String()+"/"+op.String(), rapid.MakeCheck(func(t *rapid.T) {
				property(t, pattern.Spec{
					Kind:  pattern.Reduced,
					Type:  typ,
					Op:    op,
					Ranks: rapid.IntRange(1, mostRanks).Filter(checkable).Draw(t, "ranks"),
					Round: rapid.Uint64().Draw(t, "round"),
					First: rapid.Int64Range(0, 1<<45).Draw(t, "first"),
				})
			}))
		}
	}
}

func TestRightResultsPassInAnyOrder(t *testing.T) {
	forEachReduction(t, 140, func(t *rapid.T, s pattern.Spec) {
		shares := inputs(s, rapid.IntRange(1, 40).Draw(t, "count"))
		got := reduceAll(s, rapid.Make[method]().Draw(t, "method"), shares)
		if m := pattern.Check(got, s); m != (pattern.Mismatch{}) {
			t.Fatalf("a right result fails: %+v, from the shares %x", m, shares[m.Index])
		}
	})
}

func TestARankLeftOutOrCountedTwiceIsCaught(t *testing.T) {
	forEachReduction(t, 70, func(t *rapid.T, s pattern.Spec) {
		if s.Ranks == 1 {
			return
		}
		rank := rapid.IntRange(0, s.Ranks-1).Draw(t, "rank")
		m := rapid.Make[method]().Draw(t, "method")
		var without, twice [][]share
		for _, shares := range inputs(s, s.Ranks) {
			without = append(without, slices.Delete(slices.Clone(shares), rank, rank+1))
			twice = append(twice, append(shares, shares[rank]))
		}

		if pattern.Check(reduceAll(s, m, without), s).Count == 0 {
			t.Error("passed with the rank left out")
		}
		if s.Op != element.Min && s.Op != element.Max && pattern.Check(reduceAll(s, m, twice), s).Count == 0 {
			t.Error("passed with the rank counted twice")
		}
	})
}
