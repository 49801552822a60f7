package ras

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// member is one GPU of one process. It has a rank in each of its communicators.
type member struct {
	process
	gpu string
}

func memberOf(who result.RASRank) member {
	return member{process: process{Host: who.Host, PID: who.PID}, gpu: who.GPU}
}

// roster gives each member of a job a number of its own, since RAS has only ranks within communicators.
type roster struct {
	numbers map[member]int
	// areJobRanks says that the numbers are the ranks of a communicator that holds the whole job.
	areJobRanks bool
}

// newRoster numbers the members by the largest communicator, and any others after those.
func newRoster(comms []jsonComm) roster {
	largestFirst := slices.Clone(comms)
	slices.SortStableFunc(largestFirst, func(a, b jsonComm) int { return len(b.known()) - len(a.known()) })

	r := roster{numbers: map[member]int{}}
	for _, comm := range largestFirst {
		for _, who := range comm.known() {
			if _, found := r.numbers[memberOf(who)]; !found {
				r.numbers[memberOf(who)] = len(r.numbers)
			}
		}
	}

	// Two communicators of the whole job may order it differently, and then neither is the job's own order.
	for _, comm := range largestFirst {
		known := comm.known()
		if len(known) < len(r.numbers) {
			break
		}
		r.areJobRanks = !slices.ContainsFunc(known, func(who result.RASRank) bool { return r.number(who) != who.Rank })
		if !r.areJobRanks {
			break
		}
	}
	return r
}

func (r roster) number(who result.RASRank) int { return r.numbers[memberOf(who)] }

// rank gives a member's rank in the whole job if that is known, and otherwise the one that it has in its communicator.
func (r roster) rank(who result.RASRank) int {
	if number, found := r.numbers[memberOf(who)]; found && r.areJobRanks {
		return number
	}
	return who.Rank
}

// known lists the communicator's ranks in order, silent ones included, as far as RAS knows their processes.
func (c jsonComm) known() []result.RASRank {
	var known []result.RASRank
	for _, rank := range slices.Concat(c.Ranks, c.Missing) {
		if rank.PID > 0 {
			known = append(known, rank.who())
		}
	}
	slices.SortFunc(known, func(a, b result.RASRank) int { return a.Rank - b.Rank })
	return known
}
