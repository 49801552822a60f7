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
		merged := &halves[1]
		merged.Merge(&halves[0])

		slices.Sort(values)
		q := rapid.Float64Range(0, 1).Draw(t, "q")
		nearestRank := max(1, int(math.Ceil(q*float64(len(values)))))
		want := float64(values[nearestRank-1])
		if got := merged.Quantile(q); math.Abs(got-want) > want/100 {
			t.Errorf("quantile %g is %g, want %g to within 1%%", q, got, want)
		}
		if got, want := merged.Quantile(0), float64(values[0]); got != want {
			t.Errorf("quantile 0 is %g, want the minimum, %g", got, want)
		}
		if got, want := merged.Quantile(1), float64(slices.Max(values)); got != want {
			t.Errorf("quantile 1 is %g, want the maximum, %g", got, want)
		}
	})
}
