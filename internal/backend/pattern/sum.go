package pattern

import (
	"math/bits"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

// avgUlps is the tolerance of a reduction that rounds, in units in the last place.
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

// units is the part of a rule for sums that counts in whole units. Each entry has a total, which the members of a team
// share out. Every partial sum is a smaller whole number, so none is rounded.
type units struct {
	least, most uint64 // the range of the totals
	maxTeam     uint64
}

// unitsUpTo allows totals up to most. It keeps teams small enough for totals and shares to vary.
func unitsUpTo(most uint64) units {
	team := min(most/4+1, 1<<20)
	return units{least: team, most: most, maxTeam: team}
}

func (u units) maxTeamSize() uint64           { return u.maxTeam }
func (u units) total(entry uint64) uint64     { return u.least + below(entry, u.most-u.least+1) }
func (u units) offTurn(uint64, member) uint64 { return 0 }

// share is a member's part of the total. It is at least 1.
func (u units) share(entry uint64, who member) uint64 {
	total := u.total(entry)
	even := total / who.teamSize

	// Each member takes a random amount from the next, which leaves the total as it was.
	taken := func(place uint64) uint64 { return below(mix(entry, place%who.teamSize), even/2+1) }
	share := even + taken(who.place+1) - taken(who.place)

	// What the even shares leave over goes to a run of members that starts at a random place.
	rotation := (entry >> 1) & 0xfffff
	if (who.place+rotation)%who.teamSize < total%who.teamSize {
		share++
	}
	return share
}

// intSum is the rule for sum, avg and mulsum of integers. Its unit is a multiple of what the operator divides by, or
// of what Scale multiplies by, so no remainder is lost.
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

// withSign negates v for half of the entries, if the type is signed.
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

// floatSum is the rule for sum, avg and mulsum of floats. Each entry's unit is a power of two, with a sign.
type floatSum struct {
	units
	t              element.Type
	op             element.Op
	minExp, maxExp int     // the range of the units' exponents
	factor         float64 // the result is the total times this
}

func newFloatSum(t element.Type, op element.Op, ranks int) floatSum {
	f := floatFormats[t]
	digits := f.fraction + 1
	s := floatSum{units: unitsUpTo(1<<digits - 1), t: t, op: op, factor: 1}

	shrink := 0 // The operator can lower a value's exponent by this much, and it must stay normal.
	switch op {
	case element.Avg:
		s.factor = reciprocal(t, ranks)
		shrink = bits.Len(uint(ranks - 1))
	case element.MulSum:
		shrink = 1
	}

	const readable = 16 // Totals stay between about 2^-16 and 2^16, so that messages about them are easy to read.
	s.maxExp = min(f.maxExp, readable) - digits
	s.minExp = min(max(f.minExp+shrink, -readable-digits), s.maxExp)
	if rounds(t, op, ranks) {
		s.limitRounding(f, ranks)
	}
	return s
}

// limitRounding keeps right averages within avgUlps of the result, and a missing or doubled share outside.
func (s *floatSum) limitRounding(f floatFormat, ranks int) {
	s.maxTeam = 2
	if s.t.Size() == 1 {
		s.maxTeam = 1
	}
	if s.factor < pow2(f.minExp) {
		// A subnormal factor is up to half an ulp off, and the total multiplies that error. Keep totals from 3 to 4.
		s.maxTeam = 1
		s.least = 3 << (f.fraction - 1)
		s.minExp = 1 - f.fraction
		s.maxExp = s.minExp
	}
	if s.factor*float64(ranks) > 1.25 {
		// The factor was rounded up so far that a larger total, counted twice and divided exactly, would pass.
		s.most = s.least
	}
}

// unit gives an entry's unit. It is drawn from the low half of the entry's bits, as the total is from the high half.
func (s floatSum) unit(entry uint64) float64 {
	exponents := uint64(s.maxExp - s.minExp + 1)
	unit := pow2(s.minExp + int(below(bits.RotateLeft64(entry, 32), exponents)))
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
