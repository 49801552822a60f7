package watchdog

import (
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
)

// A search for a lower member asks the nearestFirst below it, and then widenBy times as many in each further round.
const (
	nearestFirst = 8
	widenBy      = 32
)

// lowerAnswers reports whether a lower member is alive, in which case it falls to a lower one to report.
func (w *Watchdog) lowerAnswers(world *bootstrap.World, question byte, wait time.Duration) bool {
	if wait != waitWhenSignaled { // A launcher gives a large job no longer than a small one.
		wait = w.scaled(wait)
	}
	rounds := searchRounds(w.lowerMembers(world))
	if w.alarmed.Load() && len(rounds) > 1 {
		// The alarm came here because the first member did not answer it. So it is passed on without that wait.
		rounds = rounds[1:]
	}
	return slices.ContainsFunc(rounds, func(processes []int) bool {
		return len(ask(world, processes, wait, question)) > 0
	})
}

// LowerInPhase reports whether any lower member answers from a phase. Every member may call it at once.
func (w *Watchdog) LowerInPhase(phase string) bool {
	world := w.world.Load()
	return slices.ContainsFunc(searchRounds(w.lowerMembers(world)), func(processes []int) bool {
		return len(answerFromPhase(world, processes, w.scaled(waitForLower), phase)) > 0
	})
}

func (w *Watchdog) lowerMembers(world *bootstrap.World) []int {
	members := w.Members()
	return members[:max(0, slices.Index(members, world.Rank()))]
}

// searchRounds lists whom a process asks, round by round, until one of the members below it answers.
//
// The first round has only the first member, which is nearly always alive. The second has that one again, the nearest,
// and those at 16, 32, 64 and so on places down, by which an alarm reaches the lowest live member in about log n hops.
// The later rounds have ever more of the nearest, and the last has all.
//
// A process reaches a later round only if all the nearest of the round before are silent, and no two live processes
// have the same silent ones next below them. So n searches take n log n questions, whichever processes are silent.
func searchRounds(lower []int) [][]int {
	if len(lower) == 0 {
		return nil
	}
	rounds := [][]int{lower[:1]}
	if len(lower) == 1 {
		return rounds
	}

	nearest := func(count int) []int { return lower[max(0, len(lower)-count):] }
	spread := slices.Clone(nearest(nearestFirst))
	for distance := 2 * nearestFirst; distance < len(lower); distance *= 2 {
		spread = append(spread, lower[len(lower)-distance])
	}
	if len(lower) > nearestFirst {
		spread = append(spread, lower[0])
	}
	rounds = append(rounds, spread)

	for asked := nearestFirst; asked < len(lower); asked *= widenBy {
		rounds = append(rounds, nearest(asked*widenBy))
	}
	return rounds
}
