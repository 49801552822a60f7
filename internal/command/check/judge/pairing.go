package judge

import (
	"cmp"
	"slices"
)

const (
	// maxRounds bounds a rail's rounds, unless every pair is wanted.
	maxRounds = 6
	// maxTries bounds the measurements of one GPU, host or path that stays slow.
	maxTries = 6
)

type pair [2]int

type meeting struct {
	partner int
	Outcome
}

// tournament pairs the hosts of one rail. A pair runs at its slower member's speed, so a host's score is its best pair.
type tournament struct {
	standard
	allPairs bool
	rounds   int
	best     []float64
	meetings [][]meeting
}

func newTournament(hosts int, s standard, allPairs bool) *tournament {
	return &tournament{standard: s, allPairs: allPairs && hosts > 2, best: make([]float64, hosts), meetings: make([][]meeting, hosts)}
}

// next gives the disjoint pairs of the next round, or none when all is known.
//
// Without allPairs it first closes a ring of neighbours. If most hosts are good, two neighbours are, so some pair
// shows what the rail can do. That takes two rounds, and with an odd host one more pair in the third.
func (t *tournament) next() []pair {
	hosts := len(t.best)
	switch {
	case t.allPairs && t.rounds < hosts-1+hosts%2:
		return roundRobin(hosts, t.rounds)
	case !t.allPairs && t.rounds < 2:
		return neighbours(hosts, t.rounds)
	case !t.allPairs && t.rounds == 2 && hosts%2 == 1:
		return t.withRetests([]pair{{0, hosts - 1}})
	}
	var pairs []pair
	if t.rounds < maxRounds {
		pairs = t.withRetests(nil)
	}
	if len(pairs) == 0 && t.allPairs {
		return t.pathRetests()
	}
	return pairs
}

func (t *tournament) record(pairs []pair, outcomes []Outcome) {
	t.rounds++
	for i, p := range pairs {
		for side, member := range p {
			t.best[member] = max(t.best[member], outcomes[i].Bandwidth)
			t.meetings[member] = append(t.meetings[member], meeting{p[1-side], outcomes[i]})
		}
	}
}

func neighbours(hosts, first int) []pair {
	var pairs []pair
	for a := first; len(pairs) < hosts/2; a += 2 {
		pairs = append(pairs, pair{a, (a + 1) % hosts})
	}
	return pairs
}

// roundRobin turns all hosts but the last round a circle. With an odd number, all turn and each rests once.
func roundRobin(hosts, round int) []pair {
	turning := hosts - 1 + hosts%2
	var pairs []pair
	if turning < hosts {
		pairs = append(pairs, pair{round, turning})
	}
	for step := 1; step <= turning/2; step++ {
		pairs = append(pairs, pair{(round + step) % turning, (round - step + turning) % turning})
	}
	return pairs
}

// withRetests adds to pairs each suspect, beside a host that has shown itself clearly faster.
func (t *tournament) withRetests(pairs []pair) []pair {
	busy := make([]bool, len(t.best))
	for _, p := range pairs {
		busy[p[0]], busy[p[1]] = true, true
	}
	fastest := make([]int, len(t.best))
	for i := range fastest {
		fastest[i] = i
	}
	slices.SortStableFunc(fastest, func(a, b int) int { return cmp.Compare(t.best[b], t.best[a]) })
	for _, suspect := range t.suspects(t.best[fastest[0]]) {
		for len(fastest) > 0 && busy[fastest[0]] {
			fastest = fastest[1:]
		}
		if partner, found := t.partner(suspect, fastest, busy); found && !busy[suspect] {
			busy[suspect], busy[partner] = true, true
			pairs = append(pairs, pair{suspect, partner})
		}
	}
	return pairs
}

// suspects lists the hosts well below the top score. Good partners may be scarce, so those that have met fewest go first.
func (t *tournament) suspects(top float64) []int {
	var suspects []int
	fairTries := make([]int, len(t.best))
	for host, score := range t.best {
		if score >= t.limit(top) {
			continue
		}
		fairTries[host] = len(t.partners(host, func(other float64) bool { return score < t.limit(other) }))
		// Noise does not make calls fail, and each hang costs a whole deadline.
		if score > 0 || fairTries[host] < 2 {
			suspects = append(suspects, host)
		}
	}
	slices.SortStableFunc(suspects, func(a, b int) int {
		return cmp.Or(cmp.Compare(fairTries[a], fairTries[b]), cmp.Compare(t.best[a], t.best[b]))
	})
	return suspects
}

// partner prefers one that the suspect has not met, so that a bad path is not taken for a bad host.
func (t *tournament) partner(suspect int, fastest []int, busy []bool) (partner int, found bool) {
	for _, other := range fastest {
		if t.best[suspect] >= t.limit(t.best[other]) {
			break
		}
		if busy[other] {
			continue
		}
		if !slices.ContainsFunc(t.meetings[suspect], func(m meeting) bool { return m.partner == other }) {
			return other, true
		}
		if !found {
			partner, found = other, true
		}
	}
	return partner, found
}

// partners lists, once each, those that a host has met whose score is wanted.
func (t *tournament) partners(host int, wanted func(score float64) bool) []int {
	var partners []int
	for _, m := range t.meetings[host] {
		if wanted(t.best[m.partner]) {
			partners = append(partners, m.partner)
		}
	}
	slices.Sort(partners)
	return slices.Compact(partners)
}
