package pattern

// Element gives one element of a reduction without the tables, which take too long to build for each of 100,000 ranks.
// It is the turn of the team of rank turn, whose members lie teams apart.
func Element(s Spec, entry uint64, turn int) (shareOf func(rank int) uint64, result uint64, teams int) {
	rule := ruleFor(s.Type, s.Op, s.Ranks)
	_, onTurn, count := deal(rule, turn, s.Ranks)
	return func(rank int) uint64 {
		who, team, _ := deal(rule, rank, s.Ranks)
		if team == onTurn {
			return rule.onTurn(entry, who) & allBits(s.Type)
		}
		return rule.offTurn(entry, who) & allBits(s.Type)
	}, rule.result(entry) & allBits(s.Type), int(count)
}
