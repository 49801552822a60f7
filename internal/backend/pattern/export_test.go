package pattern

// Element gives one element of a reduction without the tables, which take too long to build for each of 100,000 ranks.
// The team of rankOnTurn is on turn. The ranks of a team are teams apart.
func Element(s Spec, entry uint64, rankOnTurn int) (shareOf func(rank int) uint64, result uint64, teams int) {
	rule := ruleFor(s.Type, s.Op, s.Ranks)
	_, teamOnTurn, count := assignTeam(rule, rankOnTurn, s.Ranks)
	shareOf = func(rank int) uint64 {
		who, team, _ := assignTeam(rule, rank, s.Ranks)
		if team == teamOnTurn {
			return rule.onTurn(entry, who) & allBits(s.Type)
		}
		return rule.offTurn(entry, who) & allBits(s.Type)
	}
	return shareOf, rule.result(entry) & allBits(s.Type), int(count)
}
