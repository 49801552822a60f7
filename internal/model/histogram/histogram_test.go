package histogram

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Int64Range(0, 1<<47), 1, 200).Draw(t, "values")
		var halves [2]Histogram
		for i, value := range values {
			halves[i%2].Add(value)
		}
		halves[1].Merge(&halves[0])
		slices.Sort(values)
		q := rapid.Float64Range(0, 1).Draw(t, "q")
		want := float64(values[max(0, int(math.Ceil(q*float64(len(values))))-1)])
		if h := &halves[1]; math.Abs(h.Quantile(q)-want) > want/100 || h.Quantile(0) != float64(values[0]) || h.Quantile(1) != float64(slices.Max(values)) {
			t.Fatalf("got %g, want %g", h.Quantile(q), want)
		}
	})
}
