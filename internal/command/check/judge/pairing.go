package judge

import (
	"cmp"
	"slices"
)

const (
	// maxRounds bounds a rail's rounds, unless every pair is wanted.
	maxRounds = 6
	// maxFailedPartners is how many clearly faster partners a host that only ever fails is tried with. Noise does
	// not make calls fail, and each hang costs a whole deadline.
	maxFailedPartners = 2
)

// pair is two indexes: of hosts on a rail, or of ranks in a host.
type pair [2]int

// pairTry is one trial of a host with a partner.
type pairTry struct {
	partner int
	Outcome
}

// pairing chooses which hosts of one rail are measured together in each round, and keeps the outcomes. It numbers the
// rail's hosts from 0.
//
// A pair runs at the speed of its slower host, so a host's score is the bandwidth of its best pair.
type pairing struct {
	criteria
	allPairs bool

	rounds int         // how many have been recorded
	scores []float64   // by host
	tries  [][]pairTry // by host; each trial is under both its hosts
}

func newPairing(hosts int, required criteria, allPairs bool) *pairing {
	return &pairing{
		criteria: required,
		allPairs: allPairs && hosts > 2,
		scores:   make([]float64, hosts),
		tries:    make([][]pairTry, hosts),
	}
}

// nextRound gives the pairs of the next round, no two of which share a host. It gives none when the rail is done.
func (p *pairing) nextRound() []pair {
	if p.allPairs {
		return p.nextOfAllPairs()
	}
	return p.nextOfRing()
}

// nextOfRing first pairs every host with both its neighbours in a ring, and then retests the suspects. If most hosts
// are good, some two neighbours are, so some pair shows what the rail can do.
func (p *pairing) nextOfRing() []pair {
	hosts := len(p.scores)
	switch {
	case p.rounds < 2:
		return neighbours(hosts, p.rounds)
	case p.rounds == 2 && hosts%2 == 1:
		// With an odd number of hosts, the first two rounds never pair the last host with the first.
		return p.addRetests([]pair{{0, hosts - 1}})
	case p.rounds < maxRounds:
		return p.addRetests(nil)
	}
	return nil
}

// nextOfAllPairs first pairs every host with every other, then retests the suspect hosts, and then the slow paths.
func (p *pairing) nextOfAllPairs() []pair {
	hosts := len(p.scores)
	if p.rounds < roundRobinRounds(hosts) {
		return roundRobin(hosts, p.rounds)
	}
	if p.rounds < maxRounds {
		if pairs := p.addRetests(nil); len(pairs) > 0 {
			return pairs
		}
	}
	return p.pathRetests()
}

// record takes the outcomes of a round.
func (p *pairing) record(pairs []pair, outcomes []Outcome) {
	p.rounds++
	for i, hosts := range pairs {
		p.recordTry(hosts[0], pairTry{partner: hosts[1], Outcome: outcomes[i]})
		p.recordTry(hosts[1], pairTry{partner: hosts[0], Outcome: outcomes[i]})
	}
}

func (p *pairing) recordTry(host int, try pairTry) {
	p.scores[host] = max(p.scores[host], try.Bandwidth)
	p.tries[host] = append(p.tries[host], try)
}

// neighbours pairs every second host of a ring with the next, starting at first.
func neighbours(hosts, first int) []pair {
	var pairs []pair
	for i := range hosts / 2 {
		host := first + 2*i
		pairs = append(pairs, pair{host, (host + 1) % hosts})
	}
	return pairs
}

// roundRobinRounds is the number of rounds in which every host can meet every other. It is always odd.
func roundRobinRounds(hosts int) int { return hosts - 1 + hosts%2 }

// roundRobin gives a round of the circle method. An odd number of hosts stand in a circle, and those at the same
// distance on either side of host number round are paired. That host meets the one that is not in the circle, or rests
// if there is none.
func roundRobin(hosts, round int) []pair {
	circle := roundRobinRounds(hosts)

	var pairs []pair
	if circle < hosts {
		pairs = append(pairs, pair{round, hosts - 1})
	}
	for distance := 1; distance <= circle/2; distance++ {
		pairs = append(pairs, pair{(round + distance) % circle, (round - distance + circle) % circle})
	}
	return pairs
}

// clearlyFaster reports whether host's score is below the threshold that the other's score sets.
func (p *pairing) clearlyFaster(other, host int) bool {
	return p.scores[host] < p.threshold(p.scores[other])
}

// addRetests adds to a round as many suspects as it can, each paired with a host that is clearly faster.
func (p *pairing) addRetests(pairs []pair) []pair {
	busy := make([]bool, len(p.scores))
	for _, hosts := range pairs {
		busy[hosts[0]] = true
		busy[hosts[1]] = true
	}

	candidates := p.fastestFirst()
	fastest := candidates[0]
	for _, suspect := range p.suspects(fastest) {
		if busy[suspect] {
			continue
		}
		// Dropping the busy hosts at the front keeps a large fleet from taking quadratic time.
		for len(candidates) > 0 && busy[candidates[0]] {
			candidates = candidates[1:]
		}

		partner, found := p.choosePartner(suspect, candidates, busy)
		if found {
			busy[suspect] = true
			busy[partner] = true
			pairs = append(pairs, pair{suspect, partner})
		}
	}
	return pairs
}

func (p *pairing) fastestFirst() []int {
	hosts := make([]int, len(p.scores))
	for i := range hosts {
		hosts[i] = i
	}
	slices.SortStableFunc(hosts, func(a, b int) int { return cmp.Compare(p.scores[b], p.scores[a]) })
	return hosts
}

// suspects lists the hosts that are clearly slower than the fastest, and worth another try. Good partners may be
// scarce, so the hosts that have had the fewest of them go first, and among those the slowest.
func (p *pairing) suspects(fastest int) []int {
	var suspects []int
	fasterPartners := make([]int, len(p.scores))
	for host, score := range p.scores {
		if !p.clearlyFaster(fastest, host) {
			continue
		}
		isFaster := func(partner int) bool { return p.clearlyFaster(partner, host) }
		fasterPartners[host] = len(p.partners(host, isFaster))
		if score > 0 || fasterPartners[host] < maxFailedPartners {
			suspects = append(suspects, host)
		}
	}

	slices.SortStableFunc(suspects, func(a, b int) int {
		return cmp.Or(cmp.Compare(fasterPartners[a], fasterPartners[b]), cmp.Compare(p.scores[a], p.scores[b]))
	})
	return suspects
}

// choosePartner picks, from candidates that are sorted fastest first, a free one that is clearly faster than the
// suspect. It prefers one that the suspect has not met, so that a bad path is not taken for a bad host.
func (p *pairing) choosePartner(suspect int, candidates []int, busy []bool) (partner int, found bool) {
	for _, candidate := range candidates {
		if !p.clearlyFaster(candidate, suspect) {
			break
		}
		if busy[candidate] {
			continue
		}
		if !p.haveMet(suspect, candidate) {
			return candidate, true
		}
		if !found {
			partner = candidate
			found = true
		}
	}
	return partner, found
}

func (p *pairing) haveMet(host, other int) bool {
	return slices.ContainsFunc(p.tries[host], func(try pairTry) bool { return try.partner == other })
}

// partners lists the wanted hosts among those that a host has met, once each and in order.
func (p *pairing) partners(host int, wanted func(partner int) bool) []int {
	var partners []int
	for _, try := range p.tries[host] {
		if wanted(try.partner) {
			partners = append(partners, try.partner)
		}
	}
	slices.Sort(partners)
	return slices.Compact(partners)
}

// summarizeHost combines a host's tries with all its partners.
func (p *pairing) summarizeHost(host int) summary {
	var all summary
	for _, try := range p.tries[host] {
		all.add(try.Outcome)
	}
	return all
}
