package result

import (
	"math"
	"slices"
)

// Spread summarises the times of single iterations, by the same rules as nccl-tests.
type Spread struct {
	Min, Max, Mean, P50, P95, P99 float64
	Deviation                     float64 // of the population
}

// SpreadOf takes at least one sample.
func SpreadOf(samples []float64) Spread {
	sorted, n := slices.Sorted(slices.Values(samples)), len(samples)
	nearestRank := func(percent int) float64 { return sorted[(n*percent+99)/100-1] }
	s := Spread{Min: sorted[0], Max: sorted[n-1], P50: sorted[n/2], P95: nearestRank(95), P99: nearestRank(99)}
	for _, sample := range sorted {
		s.Mean += sample / float64(n)
	}
	for _, sample := range sorted {
		s.Deviation += (sample - s.Mean) * (sample - s.Mean) / float64(n)
	}
	s.Deviation = math.Sqrt(s.Deviation)
	return s
}

// Median is the middle value, or the higher of the two in the middle. That of none is 0.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// VariationPercent is the deviation as a share of the mean.
func (s Spread) VariationPercent() float64 {
	if s.Mean == 0 {
		return 0
	}
	return 100 * s.Deviation / s.Mean
}
