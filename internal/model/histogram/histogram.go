// Package histogram gives quantiles of any number of durations in fixed memory, to within 1%.
package histogram

import (
	"math"
	"math/bits"
)

// Each doubling is cut into 1<<fineBits buckets. Values past 2^48, over three days of nanoseconds, share the last.
const fineBits, buckets = 6, (48 - fineBits + 1) << fineBits

// Histogram counts values that are not negative. Its zero value is empty.
type Histogram struct {
	Counts           [buckets]int64
	Total, Low, High int64
}

// Add allocates nothing.
func (h *Histogram) Add(value int64) {
	shift := max(0, bits.Len64(uint64(value))-fineBits-1)
	h.Counts[min(shift<<fineBits+int(value>>shift), buckets-1)]++
	if h.Total++; h.Total == 1 || value < h.Low {
		h.Low = value
	}
	h.High = max(h.High, value)
}

// Merge adds all that other counted.
func (h *Histogram) Merge(other *Histogram) {
	if h.Total == 0 || other.Total > 0 && other.Low < h.Low {
		h.Low = other.Low
	}
	h.Total, h.High = h.Total+other.Total, max(h.High, other.High)
	for i, count := range other.Counts {
		h.Counts[i] += count
	}
}

// Count is the number of values.
func (h *Histogram) Count() int64 { return h.Total }

// Quantile is by nearest rank. Those at 0 and 1 are exact.
func (h *Histogram) Quantile(q float64) float64 {
	rank := int64(math.Ceil(q * float64(h.Total)))
	if rank <= 1 {
		return float64(h.Low)
	}
	for i := 0; rank < h.Total && i < buckets; i++ {
		if rank -= h.Counts[i]; rank <= 0 {
			shift := max(0, i>>fineBits-1)
			from := int64(i-shift<<fineBits) << shift
			return float64(min(max(from+1<<shift/2, h.Low), h.High))
		}
	}
	return float64(h.High)
}
