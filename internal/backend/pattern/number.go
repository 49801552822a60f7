package pattern

import (
	"math"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

// floatFormat describes a floating-point type.
type floatFormat struct {
	fraction       int    // stored bits of the significand
	minExp, maxExp int    // of the least and greatest normal powers of two
	largest        uint64 // bits of the greatest finite value
}

var floatFormats = [...]floatFormat{
	element.Float16:    {fraction: 10, minExp: -14, maxExp: 15, largest: 0x7bff},
	element.Float32:    {fraction: 23, minExp: -126, maxExp: 127, largest: 0x7f7fffff},
	element.Float64:    {fraction: 52, minExp: -1022, maxExp: 1023, largest: 0x7fefffffffffffff},
	element.BFloat16:   {fraction: 7, minExp: -126, maxExp: 127, largest: 0x7f7f},
	element.Float8E4M3: {fraction: 3, minExp: -6, maxExp: 8, largest: 0x7e},
	element.Float8E5M2: {fraction: 2, minExp: -14, maxExp: 15, largest: 0x7b},
}

// allBits has every bit of an element set.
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

	f := floatFormats[t]
	abs := min(math.Abs(v), pow2(f.maxExp+1))
	exp := max(int(math.Float64bits(abs)>>52)-1023, f.minExp)
	// The significand's leading 1, and any carry from rounding, land in the exponent field.
	bits := uint64(exp-f.minExp)<<f.fraction + uint64(math.RoundToEven(abs*pow2(f.fraction-exp)))
	if t.Size() == 1 {
		bits = min(bits, f.largest)
	}
	if math.Signbit(v) {
		bits |= signBit(t)
	}
	return bits
}

// encodeInt saturates a whole number to an integer type. NaN gives 0.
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

	f := floatFormats[t]
	abs := bits &^ signBit(t)
	var v float64
	switch {
	case abs <= f.largest:
		// Subnormals have the same scale as the least normal numbers, and no leading 1.
		aboveMinExp := max(abs>>f.fraction, 1) - 1
		significand := abs - aboveMinExp<<f.fraction
		v = float64(significand) * pow2(int(aboveMinExp)+f.minExp-f.fraction)
	case abs == f.largest+1 && t != element.Float8E4M3: // That type has no infinity.
		v = math.Inf(1)
	default:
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
