// Package histogram estimates quantiles of any number of durations in fixed memory, to within 1%.
package histogram

import (
	"math"
	"math/bits"
)

const (
	// fineBits sets the precision: the values between two powers of two are spread over 1<<fineBits buckets.
	fineBits = 6
	// valueBits sets the range. Values past 2^48, which is over three days of nanoseconds, share the last bucket.
	valueBits = 48

	buckets = (valueBits - fineBits + 1) << fineBits
)

// Histogram counts values that are not negative. Its zero value is empty.
type Histogram struct {
	Counts [buckets]int64
	Total  int64 // the number of values
	Low    int64 // the smallest value
	High   int64 // the largest value
}

// Add counts one value. It allocates nothing.
func (h *Histogram) Add(value int64) {
	if h.Total == 0 || value < h.Low {
		h.Low = value
	}
	h.High = max(h.High, value)
	h.Total++
	h.Counts[bucketOf(value)]++
}

// Merge adds all the values that other counted.
func (h *Histogram) Merge(other *Histogram) {
	if h.Total == 0 || (other.Total > 0 && other.Low < h.Low) {
		h.Low = other.Low
	}
	h.High = max(h.High, other.High)
	h.Total += other.Total
	for i, count := range other.Counts {
		h.Counts[i] += count
	}
}

// Count returns the number of values.
func (h *Histogram) Count() int64 { return h.Total }

// Quantile estimates the q-quantile by the nearest-rank method. The results for 0 and 1 are exact.
func (h *Histogram) Quantile(q float64) float64 {
	rank := int64(math.Ceil(q * float64(h.Total)))
	if rank <= 1 {
		return float64(h.Low)
	}
	if rank >= h.Total {
		return float64(h.High)
	}

	var seen int64
	for bucket, count := range &h.Counts {
		seen += count
		if seen >= rank {
			return float64(min(max(middleOf(bucket), h.Low), h.High))
		}
	}
	return float64(h.High)
}

// bucketOf returns the bucket of a value, which its length and its top fineBits+1 bits decide.
func bucketOf(value int64) int {
	shift := max(0, bits.Len64(uint64(value))-fineBits-1)
	return min((shift<<fineBits)+int(value>>shift), buckets-1)
}

// middleOf returns the value in the middle of a bucket's range.
func middleOf(bucket int) int64 {
	shift := max(0, (bucket>>fineBits)-1)
	start := int64(bucket-(shift<<fineBits)) << shift
	width := int64(1) << shift
	return start + width/2
}
