package result

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var threeRanks = []Rank{{Host: "a"}, {Rank: 1, Host: "b"}, {Rank: 2, Host: "c"}}

func rowOfRepeats(repeats ...[]float64) (row CommOpRow) {
	for _, usByRank := range repeats {
		row = row.With(NewCommOpSample(usByRank), threeRanks)
	}
	return row
}

func TestACommOpRowNamesTheRankThatIsSlowestMostOften(t *testing.T) {
	row := rowOfRepeats([]float64{1, 900, 2}, []float64{30, 10, 20}, []float64{3, 5, 4})
	if want := (CommOpTimes{TimeUS: 30, MedianRankUS: 20, FastestRankUS: 10}); row.CommOpTimes != want {
		t.Errorf("the times are %+v, want %+v", row.CommOpTimes, want)
	}
	if row.SlowestRank != 1 || row.SlowestHost != "b" || row.SlowestIn != 2 {
		t.Errorf("got %+v, want rank 1 on b as the slowest in 2", row)
	}

	tied := rowOfRepeats([]float64{5, 1, 1}, []float64{1, 1, 9}, []float64{1, 7, 1})
	if tied.SlowestRank != 2 || tied.SlowestIn != 1 {
		t.Errorf("got %+v, want rank 2, which had the longest time, as the slowest in 1", tied)
	}
}

func TestACommOpRowHasTheMedianOfTheSlowestRanks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		repeats := rapid.SliceOfN(rapid.SliceOfN(rapid.Float64Range(1, 1e8), 3, 3), 1, 7).Draw(t, "repeats")
		var slowest []float64
		counts := make([]int, len(threeRanks))
		for _, usByRank := range repeats {
			slowest = append(slowest, slices.Max(usByRank))
			counts[slices.Index(usByRank, slices.Max(usByRank))]++
		}

		row := rowOfRepeats(repeats...)
		if row.TimeUS != Median(slowest) || row.FastestRankUS > row.MedianRankUS || row.MedianRankUS > row.TimeUS {
			t.Fatalf("the times are %+v, want them in order up to %g", row.CommOpTimes, Median(slowest))
		}
		if row.SlowestIn != slices.Max(counts) || row.SlowestIn != counts[row.SlowestRank] {
			t.Fatalf("rank %d is named the slowest in %d, of the counts %v", row.SlowestRank, row.SlowestIn, counts)
		}
	})
}
