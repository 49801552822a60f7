package gpu

import (
	"math"

	"github.com/x448/float16"
)

// Half holds the bits of a [Float16], CUDA's __half.
//
// The conversion Half(2) sets the bits, and is not the number 2. Use [HalfFromFloat32], and the method Float32.
type Half = float16.Float16

// BF16 holds the bits of a [BFloat16], CUDA's __nv_bfloat16.
//
// The conversion BF16(2) sets the bits, and is not the number 2. Go's arithmetic and fmt see the bits too.
// Use [BF16FromFloat32] and [BF16.Float32].
type BF16 uint16

// E4M3 holds the bits of a [Float8E4M3], CUDA's __nv_fp8_e4m3. Its largest value is 448, and it has no infinity.
//
// The conversion E4M3(2) sets the bits, and is not the number 2. Go's arithmetic and fmt see the bits too.
// Use [E4M3FromFloat32] and [E4M3.Float32].
type E4M3 uint8

// E5M2 holds the bits of a [Float8E5M2], CUDA's __nv_fp8_e5m2. Its largest finite value is 57344.
//
// The conversion E5M2(2) sets the bits, and is not the number 2. Go's arithmetic and fmt see the bits too.
// Use [E5M2FromFloat32] and [E5M2.Float32].
type E5M2 uint8

// CUDA converts every NaN to these bits, whatever its sign and payload.
const (
	nan16 = 0x7fff
	nan8  = 0x7f
)

// HalfFromFloat32 rounds f to the nearest Half, with ties to even, as CUDA does.
// A value that is too large becomes an infinity.
func HalfFromFloat32(f float32) Half {
	if math.IsNaN(float64(f)) {
		return nan16
	}
	return float16.Fromfloat32(f)
}

// BF16FromFloat32 rounds f to the nearest BF16, with ties to even, as CUDA does.
// A value that is too large becomes an infinity.
func BF16FromFloat32(f float32) BF16 {
	if math.IsNaN(float64(f)) {
		return nan16
	}

	// A BF16 is the upper half of a float32. The sum carries into that half if the lower half is past its midpoint,
	// or is at its midpoint while the upper half is odd.
	bits := math.Float32bits(f)
	odd := bits >> 16 & 1
	return BF16((bits + 0x7fff + odd) >> 16)
}

// Float32 returns the number that b stands for, exactly.
func (b BF16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

// E4M3FromFloat32 rounds f to the nearest E4M3, with ties to even, as CUDA does.
// A value that is too large, an infinity included, becomes 448 or -448. NaN stays NaN.
func E4M3FromFloat32(f float32) E4M3 { return E4M3(e4m3Format().encode(f)) }

// Float32 returns the number that e stands for, exactly.
func (e E4M3) Float32() float32 {
	if e&^sign8 == nan8 {
		return float32(math.NaN())
	}
	return e4m3Format().decodeFinite(uint8(e))
}

// E5M2FromFloat32 rounds f to the nearest E5M2, with ties to even, as CUDA does.
// A value that is too large, an infinity included, becomes 57344 or -57344. NaN stays NaN.
func E5M2FromFloat32(f float32) E5M2 { return E5M2(e5m2Format().encode(f)) }

// Float32 returns the number that e stands for, exactly.
func (e E5M2) Float32() float32 {
	return (Half(e) << 8).Float32() // An E5M2 is the upper byte of a Half.
}

// sign8 is the sign bit of both 8-bit formats.
const sign8 = 0x80

// float8Format describes an 8-bit floating-point type: a sign bit, then an exponent, then a fraction.
type float8Format struct {
	fractionBits int
	minExponent  int     // The smallest normal number is 2 to this power.
	largest      float64 // The largest finite number.
}

func e4m3Format() float8Format { return float8Format{fractionBits: 3, minExponent: -6, largest: 448} }

func e5m2Format() float8Format {
	return float8Format{fractionBits: 2, minExponent: -14, largest: 57344}
}

// encode returns the bits of the finite number nearest to f, with ties to even.
func (format float8Format) encode(f float32) uint8 {
	value := float64(f)
	if math.IsNaN(value) {
		return nan8
	}
	magnitude := min(math.Abs(value), format.largest)

	// Between two powers of two the numbers are evenly spaced. Subnormal numbers have the smallest normal spacing.
	exponent := max(math.Ilogb(magnitude), format.minExponent)
	steps := int(math.RoundToEven(math.Ldexp(magnitude, format.fractionBits-exponent)))

	// steps includes a normal number's leading 1, which the sum carries into the exponent's bits.
	bits := uint8((exponent-format.minExponent)<<format.fractionBits + steps)
	if math.Signbit(value) {
		bits |= sign8
	}
	return bits
}

// decodeFinite returns the number that bits stand for. They must be neither an infinity nor NaN.
func (format float8Format) decodeFinite(bits uint8) float32 {
	leadingOne := 1 << format.fractionBits
	steps := int(bits) % leadingOne
	exponent := format.minExponent
	if stored := int(bits&^sign8) >> format.fractionBits; stored > 0 {
		steps += leadingOne
		exponent += stored - 1
	}

	magnitude := float32(math.Ldexp(float64(steps), exponent-format.fractionBits))
	if bits&sign8 != 0 {
		return -magnitude
	}
	return magnitude
}
