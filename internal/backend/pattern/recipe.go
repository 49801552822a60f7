package pattern

// #include "sequence.h"
import "C"

import (
	"math"
	"unsafe"
)

const tableBytes = 4 * C.TABLE_WORDS

// Recipe is a run in the form that sequence.h reads. It holds no pointers, so a kernel takes it by value.
type Recipe struct{ c C.Recipe }

// Recipe describes a run of count elements. All that depends on the type and operator is worked out here.
func (s Spec) Recipe(count int64) *Recipe {
	size := int64(s.Type.Size())
	seed := mix(s.Round, uint64(s.Kind.family()))
	r := &Recipe{c: C.Recipe{
		first:  C.uint64_t(s.First * size),
		length: C.uint64_t(count * size),
		piece:  C.uint64_t(count * size),
		ones:   C.uint64_t(math.MaxUint64 / allBits(s.Type)),
		seed:   [2]C.uint32_t{C.uint32_t(seed), C.uint32_t(seed >> 32)},
		size:   C.uint32_t(size),
	}}
	if s.Inverted {
		r.c.invert = math.MaxUint32
	}

	switch s.Kind {
	case Moved:
		r.c.moved = 1
		r.c.rank = C.uint32_t(s.Rank)
		if s.Chunk != 0 {
			r.c.piece = C.uint64_t(s.Chunk * size)
		}
	case Input:
		r.setInputs(s, seed)
	case Reduced:
		r.setResults(s, seed)
	}
	return r
}

// PieceBytes is the length of each piece but the last. A run that is not cut up is one piece.
func (r *Recipe) PieceBytes() int { return int(min(r.c.piece, r.c.length)) }

// family is the same for Input and Reduced, which must pick the same table entries.
func (k Kind) family() Kind { return min(k, Input) }

// setResults fills the table with what the reduction must give.
func (r *Recipe) setResults(s Spec, seed uint64) {
	rule := ruleFor(s.Type, s.Op, s.Ranks)
	r.setTable(&r.c.tables.onTurn, seed, rule.result)
	if rounds(s.Type, s.Op, s.Ranks) && !s.Inverted {
		r.c.ulps = avgUlps
	}
}

// setInputs fills the tables with what a rank sends. For element i, team (i+Round) mod teams is on turn.
func (r *Recipe) setInputs(s Spec, seed uint64) {
	rule := ruleFor(s.Type, s.Op, s.Ranks)
	who, team, teams := assignTeam(rule, s.Rank, s.Ranks)
	r.setTable(&r.c.tables.onTurn, seed, func(entry uint64) uint64 { return rule.onTurn(entry, who) })
	if teams == 1 {
		return
	}

	r.setTable(&r.c.tables.offTurn, seed, func(entry uint64) uint64 { return rule.offTurn(entry, who) })
	r.c.period = C.uint32_t(teams) * r.c.size
	r.c.turn = C.uint32_t((team+teams-s.Round%teams)%teams) * r.c.size

	// comb marks the bytes that are on turn in a vector whose first element is.
	for b := range C.uint32_t(C.VECTOR) {
		if b%r.c.period < r.c.size {
			r.c.comb |= 1 << b
		}
	}
}

// setTable fills a table with what value makes of each entry's random bits. Those are the same on every rank.
func (r *Recipe) setTable(table *[C.TABLE_WORDS]C.uint32_t, seed uint64, value func(entry uint64) uint64) {
	bytes := (*[tableBytes]byte)(unsafe.Pointer(table))
	size := int(r.c.size)
	for at := 0; at < tableBytes; at += size {
		bits := value(mix(seed, uint64(at)))
		for b := range size {
			bytes[at+b] = byte(bits >> (8 * b))
		}
	}
}

// mix derives unrelated bits from seed for each n, with SplitMix64's constants.
func mix(seed, n uint64) uint64 {
	x := seed + (n+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
