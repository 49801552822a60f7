package watchdog

import (
	"slices"
	"testing"
	"time"
)

func ranksBelow(end int) []int {
	ranks := make([]int, end)
	for rank := range ranks {
		ranks[rank] = rank
	}
	return ranks
}

func TestASearchEndsWithEveryLowerMember(t *testing.T) {
	for lower, wantRounds := range map[int]int{1: 1, 2: 2, 8: 2, 9: 3, 256: 3, 257: 4, 8192: 4, 100_000: 5} {
		rounds := searchRounds(ranksBelow(lower))
		if len(rounds) != wantRounds {
			t.Fatalf("a search of %d takes %d rounds, want %d", lower, len(rounds), wantRounds)
		}
		if last := rounds[len(rounds)-1]; !slices.Equal(last, ranksBelow(lower)) {
			t.Errorf("the last round of a search of %d asks %d, want each once", lower, len(last))
		}
	}
}

func TestSearchesAskFewWhicheverProcessesAreSilent(t *testing.T) {
	const size, log2Size = 16384, 14
	members := ranksBelow(size)
	for name, isAlive := range map[string]func(rank int) bool{
		"all but the first": func(rank int) bool { return rank > 0 },
		"the upper half":    func(rank int) bool { return rank >= size/2 },
		"every 9th":         func(rank int) bool { return rank%9 == 1 },
		"every 257th":       func(rank int) bool { return rank%257 == 1 },
	} {
		questions := 0
		for rank := range size {
			if !isAlive(rank) {
				continue
			}
			for _, round := range searchRounds(members[:rank]) {
				questions += len(round)
				if slices.ContainsFunc(round, isAlive) {
					break
				}
			}
		}
		if most := 3 * size * log2Size; questions > most {
			t.Errorf("with %s alive, they ask %d questions, want at most %d", name, questions, most)
		}
	}
}

func TestWaitsGrowOnlyInLargeJobs(t *testing.T) {
	for size, seconds := range map[int]float64{1: 1, 512: 1, 513: 2, 1024: 2, 16384: 6} {
		var w Watchdog
		w.members.Store(new(ranksBelow(size)))
		if got := w.scaled(time.Second).Seconds(); got != seconds {
			t.Errorf("among %d, a wait of 1 s becomes %v s, want %v", size, got, seconds)
		}
	}
}
