package pattern

import "github.com/ncclrun/ncclrun/internal/model/element"

// A rule makes the values of one table entry from that entry's random bits. Whichever team has the turn,
// reducing its members' onTurn values with everyone else's offTurn values gives result, in any order,
// and no member can be left out without changing it.
type rule interface {
	teamSize() uint64 // at most
	result(entry uint64) uint64
	onTurn(entry uint64, who member) uint64
	offTurn(entry uint64, who member) uint64
}

// member is a rank, and its place in a team of some size.
type member struct {
	rank      int
	place, of uint64
}

// deal puts the ranks into as few teams as the rule allows, as cards are dealt.
func deal(r rule, rank, ranks int) (who member, team, teams uint64) {
	last := uint64(max(ranks, 1) - 1)
	teams = last/r.teamSize() + 1
	team = uint64(rank) % teams
	return member{rank: rank, place: uint64(rank) / teams, of: (last-team)/teams + 1}, team, teams
}

func ruleFor(t element.Type, op element.Op, ranks int) rule {
	ranks = max(ranks, 1)
	switch {
	case op == element.Max || op == element.Min:
		return newExtreme(t, op)
	case op == element.Prod && t.IsFloat():
		return floatProduct{t}
	case op == element.Prod:
		return intProduct{}
	case t.IsFloat():
		return newFloatSum(t, op, ranks)
	}
	return newIntSum(t, op, ranks)
}

// Checkable reports whether a right reduction can be told from a wrong one. An average cannot be once 1/ranks is below
// the type's least value, since rounding it can then do what counting a rank twice does, or once an integer type has
// room for fewer than two quotients other than zero.
func Checkable(t element.Type, op element.Op, ranks int) bool {
	switch {
	case op != element.Avg:
		return true
	case t.IsFloat():
		return 1/float64(ranks) >= Decode(t, 1)
	}
	return uint64(ranks) <= allBits(t)/2
}
