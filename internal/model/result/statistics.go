package result

import (
	"math"
	"slices"
)

// Spread summarises the times of single iterations, by the same rules as nccl-tests.
type Spread struct {
	Min, Max, Mean, P50, P95, P99 float64
	Deviation                     float64 // the standard deviation of the population
}

// SpreadOf summarises samples, of which there must be at least one.
func SpreadOf(samples []float64) Spread {
	sorted := slices.Sorted(slices.Values(samples))
	n := len(sorted)
	nearestRank := func(percent int) float64 { return sorted[(n*percent+99)/100-1] }
	s := Spread{Min: sorted[0], Max: sorted[n-1], P50: sorted[n/2], P95: nearestRank(95), P99: nearestRank(99)}

	for _, sample := range sorted {
		s.Mean += sample / float64(n)
	}
	var variance float64
	for _, sample := range sorted {
		variance += (sample - s.Mean) * (sample - s.Mean) / float64(n)
	}
	s.Deviation = math.Sqrt(variance)
	return s
}

// Median returns the middle value, or the higher of the two in the middle. It returns 0 if there are no values.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// VariationPercent returns the standard deviation as a percentage of the mean.
func (s Spread) VariationPercent() float64 {
	if s.Mean == 0 {
		return 0
	}
	return 100 * s.Deviation / s.Mean
}
