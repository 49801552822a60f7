package judge

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/check/judge/pairing"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// mostToMeetAll is the largest fleet in which every pair meets unasked.
	mostToMeetAll = 8
	// thoroughRounds gives a link that is bad half the time one chance in 64 to look good in every round.
	thoroughRounds = 6
	// A fleet of up to mostForExtraRounds hosts shows its uplinks in few pairs, so it gets extraRounds more, unless
	// other surveys need those set-ups.
	extraRounds, mostForExtraRounds = 2, 64
	// briefRounds are enough for every port to have met another.
	briefRounds = 2
	// roundsToGiveUp is how long a pool is tried in which nothing works.
	roundsToGiveUp = 3
)

// meetsAll reports whether every two ports of the pool meet.
func (s *survey) meetsAll(p *pool) bool {
	return s.isThorough && (s.AllPairs || len(s.allHosts) <= mostToMeetAll || len(p.schedule) <= s.plannedRounds())
}

// plannedRounds is the number of rounds in a thorough survey of a pool that has enough ports for them.
func (s *survey) plannedRounds() int {
	if len(s.allHosts) <= mostForExtraRounds && s.trial.Stage == result.StageRail && !s.trial.OffNVLink {
		return thoroughRounds + extraRounds
	}
	return thoroughRounds
}

// meet runs the rounds that a healthy fleet gets too.
func (s *survey) meet() error {
	for _, p := range s.pools {
		p.schedule = s.random.Perm(pairing.Rounds(len(p.ports)))
	}
	s.findSharedNICs()
	for round := 0; ; round++ {
		var matches []match
		load := atRandom
		if s.hasLeaves {
			load = acrossGroups
		}
		pools := filter(s.pools, func(p *pool) bool { return s.hasRound(p, round) })
		if len(pools) == 0 {
			return nil
		}
		for _, p := range pools {
			matches = append(matches, s.plannedMatches(p, round)...)
		}
		if len(matches) == 0 { // Where hosts are left out, a round can lack a pair although a later one has some.
			continue
		}

		meetings, err := s.timeApart(matches, false)
		if err == nil && s.isThorough {
			err = s.timeUnderLoad(meetings, load)
		}
		if err != nil {
			return err
		}
	}
}

// roundsOf is the number of rounds of a pool's schedule that a thorough survey runs.
func (s *survey) roundsOf(p *pool) int {
	if s.meetsAll(p) {
		return len(p.schedule)
	}
	return min(s.plannedRounds(), len(p.schedule))
}

// hasRound reports whether a pool takes part in one of the first rounds. Where all ports meet and the leaves are known,
// a round across the leaves follows the schedule.
func (s *survey) hasRound(p *pool, round int) bool {
	isBrief := !s.isThorough || s.isTestedElsewhere(p) && !s.AllPairs && !s.anyNICIsSlow()
	if p.standard == 0 && round >= roundsToGiveUp || isBrief && round >= briefRounds {
		return false
	}
	return round < s.roundsOf(p) || round == s.roundsOf(p) && s.hasLeaves && s.meetsAll(p)
}

// plannedMatches gives a pool's pairs in a round that it has.
func (s *survey) plannedMatches(p *pool, round int) []match {
	rounds := s.roundsOf(p)
	switch {
	case round == rounds:
		return s.matchAcrossLeaves(p, p.ports)
	case !s.hasLeaves || s.meetsAll(p):
		return p.toMatches(p.ports, pairing.RoundRobin(len(p.ports), p.schedule[round]))
	case round < rounds/2:
		return p.matchInsideLeaves(round)
	}
	return s.matchAcrossLeaves(p, p.ports)
}

// anyNICIsSlow reports whether a pool that stands for its NICs has many slow meetings. The others need all the rounds
// then, or else their good ports may never meet.
func (s *survey) anyNICIsSlow() bool {
	return slices.ContainsFunc(s.pools, func(p *pool) bool {
		threshold := p.threshold()
		slow := count(p.meetings, func(m *meeting) bool { return m.figure < threshold })
		return !p.sharesNICs() && 4*slow > len(p.meetings)
	})
}

// findSharedNICs gives each pool its lead: the first in which most of its ports' hosts use the same NICs. NICs that are
// unknown count as the same.
func (s *survey) findSharedNICs() {
	type use struct {
		nics []string
		pool *pool
	}
	uses := make([][]use, len(s.allHosts))
	for _, p := range s.pools {
		leads := collect(p.present(), func(at *port) *pool {
			earlier := uses[at.host.index]
			if i := slices.IndexFunc(earlier, func(u use) bool { return slices.Equal(u.nics, at.nics) }); i >= 0 {
				return earlier[i].pool.lead
			}
			uses[at.host.index] = append(earlier, use{nics: at.nics, pool: p})
			return p
		})
		p.lead = grouping.Largest(grouping.By(leads, func(lead *pool) *pool { return lead }))[0]
	}
}

// retest runs rounds of the matches that next gives for each pool, until it gives none or the rounds are used up.
func (s *survey) retest(rounds int, next func(p *pool, round int) []match) error {
	for round := range rounds {
		hasRun, err := s.retestOnce(func(p *pool) []match { return next(p, round) })
		if err != nil || !hasRun {
			return err
		}
	}
	return nil
}

// retestOnce runs a round of the matches that matchesOf gives for each pool, and reports whether there were any.
func (s *survey) retestOnce(matchesOf func(*pool) []match) (hasRun bool, err error) {
	matches := slices.Concat(collect(s.pools, matchesOf)...)
	if len(matches) == 0 {
		return false, nil
	}
	s.retests++
	_, err = s.timeApart(matches, true)
	return true, err
}
