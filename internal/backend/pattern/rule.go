package pattern

import "github.com/ncclrun/ncclrun/internal/model/element"

// A rule makes the values of one table entry, as an element's bits, from that entry's random bits.
//
// Reducing one team's onTurn values with every other rank's offTurn value gives result, for any team and in any order.
// No member of the team can be left out without changing it.
type rule interface {
	maxTeamSize() uint64
	result(entry uint64) uint64
	onTurn(entry uint64, who member) uint64
	offTurn(entry uint64, who member) uint64
}

// member is a rank, and its place in its team.
type member struct {
	rank     int
	place    uint64
	teamSize uint64
}

// assignTeam divides the ranks into as few teams as the rule allows. Rank r is in team r mod teams.
func assignTeam(r rule, rank, ranks int) (who member, team, teams uint64) {
	lastRank := uint64(max(ranks, 1) - 1)
	teams = lastRank/r.maxTeamSize() + 1
	team = uint64(rank) % teams
	who = member{rank: rank, place: uint64(rank) / teams, teamSize: (lastRank-team)/teams + 1}
	return who, team, teams
}

// ruleFor gives the rule for a reduction over so many ranks.
func ruleFor(t element.Type, op element.Op, ranks int) rule {
	ranks = max(ranks, 1)
	switch {
	case op == element.Max || op == element.Min:
		return newExtreme(t, op)
	case op == element.Prod && t.IsFloat():
		return floatProduct{t: t}
	case op == element.Prod:
		return intProduct{}
	case t.IsFloat():
		return newFloatSum(t, op, ranks)
	}
	return newIntSum(t, op, ranks)
}

// Checkable reports whether a right reduction can be told from a wrong one. Only an average over many ranks cannot.
// For floats, that is once 1/ranks is below the type's least value: rounding it can then do what counting a rank twice
// does. For integers, it is once the type has room for fewer than two quotients other than zero.
func Checkable(t element.Type, op element.Op, ranks int) bool {
	switch {
	case op != element.Avg:
		return true
	case t.IsFloat():
		return 1/float64(ranks) >= Decode(t, 1)
	}
	return uint64(ranks) <= allBits(t)/2
}
