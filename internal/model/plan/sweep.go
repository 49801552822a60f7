package plan

import "iter"

// Sweep is a range of sizes in bytes. It multiplies by Factor if that is above 1, and otherwise adds Step.
type Sweep struct {
	Min    int64 `json:"min_bytes"`
	Max    int64 `json:"max_bytes"`
	Step   int64 `json:"step_bytes"`
	Factor int64 `json:"step_factor"`
}

// Sizes yields the sizes of a valid sweep, in ascending order.
func (s Sweep) Sizes() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		size := s.Min
		for yield(size) {
			// The conditions divide and subtract so that they cannot overflow.
			switch {
			case s.Factor > 1 && size <= s.Max/s.Factor:
				size *= s.Factor
			case s.Factor <= 1 && s.Step > 0 && size <= s.Max-s.Step:
				size += s.Step
			default:
				return
			}
		}
	}
}

// Len is the number of sizes.
func (s Sweep) Len() int64 {
	if s.Factor <= 1 && s.Step > 0 {
		return (s.Max-s.Min)/s.Step + 1
	}
	var n int64
	for range s.Sizes() {
		n++
	}
	return n
}

// CutTo returns the sweep with neither end above limit.
func (s Sweep) CutTo(limit int64) Sweep {
	s.Min = min(s.Min, limit)
	s.Max = min(s.Max, limit)
	return s
}
