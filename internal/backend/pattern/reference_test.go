package pattern_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
)

// This file is a plain model of NCCL's arithmetic, an element at a time. It shares no code with the package.

// minifloats lists the finite values of each narrow float that are not negative, in order of their bits.
var minifloats = map[element.Type][]float64{
	element.Float16:    listFloats(10, 15, 31<<10),
	element.BFloat16:   listFloats(7, 127, 255<<7),
	element.Float8E4M3: listFloats(3, 7, 127),
	element.Float8E5M2: listFloats(2, 15, 31<<2),
}

// listFloats lists the first count values of a format with so many fraction bits and that exponent bias.
func listFloats(fraction, bias, count int) []float64 {
	values := make([]float64, count)
	for bits := range values {
		exp := bits >> fraction
		frac := float64(bits%(1<<fraction)) / float64(int(1)<<fraction)
		values[bits] = math.Ldexp(1+frac, exp-bias)
		if exp == 0 {
			values[bits] = math.Ldexp(frac, 1-bias)
		}
	}
	return values
}

func toFloat(t element.Type, bits uint64) float64 {
	switch t {
	case element.Float64:
		return math.Float64frombits(bits)
	case element.Float32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	if sign := uint64(1) << (8*t.Size() - 1); bits >= sign {
		return -minifloats[t][bits-sign]
	}
	return minifloats[t][bits]
}

// fromFloat rounds to nearest even, and saturates.
func fromFloat(t element.Type, v float64) uint64 {
	switch {
	case t == element.Float64:
		return math.Float64bits(v)
	case t == element.Float32:
		return uint64(math.Float32bits(float32(v)))
	case math.Signbit(v):
		return 1<<(8*t.Size()-1) | fromFloat(t, -v)
	}

	values := minifloats[t]
	i, exact := slices.BinarySearch(values, v)
	if exact {
		return uint64(i)
	}
	if i == len(values) {
		return uint64(i - 1)
	}
	down, up := v-values[i-1], values[i]-v
	if down < up || down == up && i%2 == 1 {
		return uint64(i - 1)
	}
	return uint64(i)
}

// method is one of the ways in which a right implementation may reduce.
type method struct {
	Tree        bool   // pairs up partial results, instead of going down a chain
	Wide        bool   // rounds once, at the end
	DivideAfter bool   // for floating-point avg
	Shuffle     uint64 // seeds the order of the ranks
}

// share is what one rank sends for one element.
type share struct {
	rank int
	bits uint64
}

// reduce gives the bits of one element's result.
func reduce(s pattern.Spec, m method, shares []share) uint64 {
	shares = slices.Clone(shares)
	random := rand.New(rand.NewPCG(m.Shuffle, 0))
	random.Shuffle(len(shares), func(i, j int) { shares[i], shares[j] = shares[j], shares[i] })

	switch s.Type {
	case element.Int8:
		return uint64(uint8(reduceInts[int8](s, m, shares)))
	case element.Uint8:
		return uint64(reduceInts[uint8](s, m, shares))
	case element.Int32:
		return uint64(uint32(reduceInts[int32](s, m, shares)))
	case element.Uint32:
		return uint64(reduceInts[uint32](s, m, shares))
	case element.Int64:
		return uint64(reduceInts[int64](s, m, shares))
	case element.Uint64:
		return reduceInts[uint64](s, m, shares)
	}
	return reduceFloats(s, m, shares)
}

type integer interface {
	int8 | uint8 | int32 | uint32 | int64 | uint64
}

func reduceInts[T integer](s pattern.Spec, m method, shares []share) T {
	values := make([]T, len(shares))
	for i, share := range shares {
		values[i] = T(share.bits)
		if s.Op == element.MulSum {
			values[i] *= T(pattern.Scale(share.rank))
		}
	}
	total := fold(s.Op, m, values, func(v T) T { return v })
	if s.Op == element.Avg {
		return total / T(s.Ranks)
	}
	return total
}

func reduceFloats(s pattern.Spec, m method, shares []share) uint64 {
	narrow := func(v float64) float64 { return toFloat(s.Type, fromFloat(s.Type, v)) }
	round := narrow
	if m.Wide {
		round = func(v float64) float64 { return v }
	}

	reciprocal := 1 / float64(s.Ranks)
	if s.Type != element.Float64 {
		// NCCL goes by way of float, which shows in half at 55,831 ranks.
		reciprocal = narrow(float64(float32(reciprocal)))
	}

	values := make([]float64, len(shares))
	for i, share := range shares {
		values[i] = toFloat(s.Type, share.bits)
		if s.Op == element.MulSum {
			values[i] = round(values[i] * float64(pattern.Scale(share.rank)))
		} else if s.Op == element.Avg && !m.DivideAfter {
			values[i] = round(values[i] * reciprocal)
		}
	}

	total := fold(s.Op, m, values, round)
	if s.Op == element.Avg && m.DivideAfter {
		total /= float64(s.Ranks)
	}
	return fromFloat(s.Type, total)
}

// fold combines the values in a chain or a tree, and rounds after each sum or product.
func fold[T integer | float64](op element.Op, m method, values []T, round func(T) T) T {
	combine := func(a, b T) T {
		switch op {
		case element.Prod:
			return round(a * b)
		case element.Max:
			return max(a, b)
		case element.Min:
			return min(a, b)
		}
		return round(a + b)
	}
	if half := len(values) / 2; m.Tree && half > 0 {
		return combine(fold(op, m, values[:half], round), fold(op, m, values[half:], round))
	}
	total := values[0]
	for _, v := range values[1:] {
		total = combine(total, v)
	}
	return total
}

// filled gives the first count elements of a run.
func filled(s pattern.Spec, count int) []byte {
	buf := make([]byte, count*s.Type.Size())
	pattern.Fill(buf, s)
	return buf
}

func elementAt(t element.Type, buf []byte, i int) uint64 {
	var bits [8]byte
	copy(bits[:t.Size()], buf[i*t.Size():])
	return binary.LittleEndian.Uint64(bits[:])
}

func setElement(t element.Type, buf []byte, i int, bits uint64) {
	copy(buf[i*t.Size():], binary.LittleEndian.AppendUint64(nil, bits)[:t.Size()])
}

// inputs gives every rank's share of each element of a reduced run.
func inputs(s pattern.Spec, count int) [][]share {
	shares := make([][]share, count)
	s.Kind = pattern.Input
	for s.Rank = range s.Ranks {
		buf := filled(s, count)
		for i := range shares {
			shares[i] = append(shares[i], share{rank: s.Rank, bits: elementAt(s.Type, buf, i)})
		}
	}
	return shares
}

// reduceAll gives the buffer that reducing each element's shares makes.
func reduceAll(s pattern.Spec, m method, shares [][]share) []byte {
	buf := make([]byte, len(shares)*s.Type.Size())
	for i := range shares {
		setElement(s.Type, buf, i, reduce(s, m, shares[i]))
	}
	return buf
}
