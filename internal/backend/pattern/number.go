package pattern

import (
	"math"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

// layout describes a floating-point type.
type layout struct {
	fraction       int    // stored bits of the significand
	minExp, maxExp int    // of the least and greatest normal powers of two
	largest        uint64 // bits of the greatest finite value
}

var layouts = [...]layout{
	element.Float16:    {10, -14, 15, 0x7bff},
	element.Float32:    {23, -126, 127, 0x7f7fffff},
	element.Float64:    {52, -1022, 1023, 0x7fefffffffffffff},
	element.BFloat16:   {7, -126, 127, 0x7f7f},
	element.Float8E4M3: {3, -6, 8, 0x7e},
	element.Float8E5M2: {2, -14, 15, 0x7b},
}

func allBits(t element.Type) uint64 { return math.MaxUint64 >> (64 - 8*t.Size()) }
func signBit(t element.Type) uint64 { return 1 << (8*t.Size() - 1) }

func isSignedInt(t element.Type) bool {
	return t == element.Int8 || t == element.Int32 || t == element.Int64
}

func largestInt(t element.Type) uint64 {
	if isSignedInt(t) {
		return allBits(t) >> 1
	}
	return allBits(t)
}

func signExtend(t element.Type, bits uint64) int64 {
	spare := 64 - 8*t.Size()
	return int64(bits<<spare) >> spare
}

// pow2 is 2 to the power e, for e in float64's normal range.
func pow2(e int) float64 { return math.Float64frombits(uint64(e+1023) << 52) }

// Encode gives the bits of t's nearest value to v, with ties to even.
// Integers and 8-bit floats saturate; wider floats overflow to infinity.
func Encode(t element.Type, v float64) uint64 {
	switch {
	case t == element.Float64:
		return math.Float64bits(v)
	case !t.IsFloat():
		return encodeInt(t, math.RoundToEven(v))
	case math.IsNaN(v):
		return signBit(t) - 1
	}
	l := layouts[t]
	abs := min(math.Abs(v), pow2(l.maxExp+1))
	exp := max(int(math.Float64bits(abs)>>52)-1023, l.minExp)
	// The significand's leading 1, and any carry from rounding, land in the exponent field.
	bits := uint64(exp-l.minExp)<<l.fraction + uint64(math.RoundToEven(abs*pow2(l.fraction-exp)))
	if t.Size() == 1 {
		bits = min(bits, l.largest)
	}
	return bits | math.Float64bits(v)>>63*signBit(t)
}

func encodeInt(t element.Type, v float64) uint64 {
	switch {
	case v >= float64(largestInt(t)):
		return largestInt(t)
	case v >= 0:
		return uint64(v)
	case v < 0 && isSignedInt(t):
		return uint64(int64(max(v, -float64(signBit(t))))) & allBits(t)
	}
	return 0
}

// Decode gives the value of an element. It is exact, but for 64-bit integers beyond 2^53.
func Decode(t element.Type, bits uint64) float64 {
	switch {
	case t == element.Float64:
		return math.Float64frombits(bits)
	case isSignedInt(t):
		return float64(signExtend(t, bits))
	case !t.IsFloat():
		return float64(bits)
	}
	l := layouts[t]
	abs := bits &^ signBit(t)
	binade := max(abs>>l.fraction, 1) - 1
	v := float64(abs-binade<<l.fraction) * pow2(int(binade)+l.minExp-l.fraction)
	if abs == l.largest+1 && t != element.Float8E4M3 {
		v = math.Inf(1)
	} else if abs > l.largest {
		return math.NaN()
	}
	if abs != bits {
		return -v
	}
	return v
}

// Format writes an element's value for a person. Different numbers never read the same.
func Format(t element.Type, bits uint64) string {
	switch {
	case t.IsFloat():
		return strconv.FormatFloat(Decode(t, bits), 'g', -1, max(32, 8*t.Size()))
	case isSignedInt(t):
		return strconv.FormatInt(signExtend(t, bits), 10)
	}
	return strconv.FormatUint(bits, 10)
}
