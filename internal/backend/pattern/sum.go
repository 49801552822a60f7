package pattern

import (
	"math/bits"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

// avgUlps is the tolerance of a reduction that rounds.
const avgUlps = 2

// rounds reports whether right results can differ, as they do when 1/ranks is not exact.
func rounds(t element.Type, op element.Op, ranks int) bool {
	return op == element.Avg && t.IsFloat() && ranks&(ranks-1) != 0
}

// reciprocal is the factor by which NCCL multiplies each input of a floating-point average.
func reciprocal(t element.Type, ranks int) float64 {
	exact := 1 / float64(ranks)
	if t == element.Float64 {
		return exact
	}
	return Decode(t, Encode(t, float64(float32(exact))))
}

// below maps random bits to a number from 0 to n-1.
func below(random, n uint64) uint64 {
	hi, _ := bits.Mul64(random, n)
	return hi
}

// units is a range of whole numbers, all of one sign, for a team to add up to. Every partial sum is
// a smaller whole number, so none is rounded.
type units struct{ least, most, team uint64 }

// unitsUpTo keeps teams small enough for totals and shares to vary.
func unitsUpTo(most uint64) units {
	team := min(most/4+1, 1<<20)
	return units{least: team, most: most, team: team}
}

func (u units) teamSize() uint64              { return u.team }
func (u units) total(entry uint64) uint64     { return u.least + below(entry, u.most-u.least+1) }
func (u units) offTurn(uint64, member) uint64 { return 0 }

// share is at least 1. Each member takes a random amount from the next, which leaves the total as it was.
func (u units) share(entry uint64, who member) uint64 {
	total := u.total(entry)
	even := total / who.of
	taken := func(place uint64) uint64 { return below(mix(entry, place%who.of), even/2+1) }
	share := even + taken(who.place+1) - taken(who.place)
	if (who.place+entry>>1&0xfffff)%who.of < total%who.of {
		share++
	}
	return share
}

// intSum serves sum, avg and mulsum. A unit is large enough to survive avg's division, and to be divided by any Scale.
type intSum struct {
	units
	op     element.Op
	unit   uint64
	signed bool
}

func newIntSum(t element.Type, op element.Op, ranks int) intSum {
	s := intSum{op: op, unit: 1, signed: isSignedInt(t)}
	switch op {
	case element.Avg:
		s.unit = uint64(ranks)
	case element.MulSum:
		s.unit = 2
	}
	s.units = unitsUpTo(max(largestInt(t)/s.unit, 1))
	return s
}

func (s intSum) withSign(entry, v uint64) uint64 {
	if s.signed && entry&1 != 0 {
		return -v
	}
	return v
}

func (s intSum) result(entry uint64) uint64 {
	if s.op == element.Avg {
		return s.withSign(entry, s.total(entry))
	}
	return s.withSign(entry, s.total(entry)*s.unit)
}

func (s intSum) onTurn(entry uint64, who member) uint64 {
	v := s.share(entry, who) * s.unit
	if s.op == element.MulSum {
		v /= uint64(Scale(who.rank))
	}
	return s.withSign(entry, v)
}

// floatSum serves sum, avg and mulsum. Each entry's unit is its own signed power of two.
type floatSum struct {
	units
	t              element.Type
	op             element.Op
	minExp, maxExp int
	factor         float64 // of the total, to give the result
}

func newFloatSum(t element.Type, op element.Op, ranks int) floatSum {
	l := layouts[t]
	digits := l.fraction + 1
	s := floatSum{units: unitsUpTo(1<<digits - 1), t: t, op: op, factor: 1}
	shrink := 0 // how many binades the operator can take a value down
	switch op {
	case element.Avg:
		s.factor, shrink = reciprocal(t, ranks), bits.Len(uint(ranks-1))
	case element.MulSum:
		shrink = 1
	}
	const readable = 16 // totals stay between about 2^-16 and 2^16
	s.maxExp = min(l.maxExp, readable) - digits
	s.minExp = min(max(l.minExp+shrink, -readable-digits), s.maxExp)
	if rounds(t, op, ranks) {
		s.limitRounding(l, ranks)
	}
	return s
}

// limitRounding keeps right averages within avgUlps of the result, and a missing or doubled share outside.
func (s *floatSum) limitRounding(l layout, ranks int) {
	s.team = 2
	if s.t.Size() == 1 {
		s.team = 1
	}
	if s.factor < pow2(l.minExp) {
		// A subnormal factor is up to half an ulp off, and the total multiplies that: keep it from 3 to 4.
		s.team, s.least = 1, 3<<(l.fraction-1)
		s.minExp, s.maxExp = 1-l.fraction, 1-l.fraction
	}
	if s.factor*float64(ranks) > 1.25 {
		// With a factor rounded up this far, a larger total counted twice and divided exactly would land within avgUlps.
		s.most = s.least
	}
}

func (s floatSum) unit(entry uint64) float64 {
	unit := pow2(s.minExp + int(below(bits.RotateLeft64(entry, 32), uint64(s.maxExp-s.minExp+1))))
	if entry&1 != 0 {
		return -unit
	}
	return unit
}

func (s floatSum) result(entry uint64) uint64 {
	return Encode(s.t, float64(s.total(entry))*s.unit(entry)*s.factor)
}

func (s floatSum) onTurn(entry uint64, who member) uint64 {
	v := float64(s.share(entry, who)) * s.unit(entry)
	if s.op == element.MulSum {
		v /= float64(Scale(who.rank))
	}
	return Encode(s.t, v)
}
