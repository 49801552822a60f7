package hang

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const cycleFix = "Mend the program: ranks that share several groups must use them in the same order, " +
	"and each send needs its receive. Look for a branch that only some ranks take."

// link is a rank with the wait that it is held up in.
type link struct {
	rank *rank
	wait *wait
}

// blameCycles reports a cycle among the waits that are left. One fault can close several, so it stops at the first.
func (j *job) blameCycles() {
	if len(j.causes) > 0 { // Ranks that are held up queue later operations, which can look like a cycle.
		return
	}
	visited := map[*wait]bool{}
	for _, w := range j.waits {
		cycle := followToCycle(w, visited)
		if len(cycle) == 0 || slices.ContainsFunc(cycle, func(l link) bool { return !j.hasLasted(l.wait) }) {
			continue
		}
		var waits []*wait
		for _, l := range cycle {
			waits = append(waits, l.wait)
		}
		cause, culprits := j.describeCycle(cycle)
		j.blame(cause, culprits, waits)
		return
	}
}

// lateRanks gives the ranks that a wait needs, and that are held up elsewhere.
func (w *wait) lateRanks() []*rank {
	var late []*rank
	for _, l := range w.dependsOn() {
		if len(l.rank.waits) > 0 && l.rank.waitOtherThan(w) != nil && (len(w.absent) > 0 || !l.hasArrived()) {
			late = append(late, l.rank)
		}
	}
	return late
}

// waitOtherThan gives the rank's oldest wait that lacks a recorded rank, apart from the given one. It gives nil if an
// older one may lack an unrecorded rank, since all that the rank launched later would then be held up by that.
func (r *rank) waitOtherThan(except *wait) *wait {
	for _, w := range r.waits {
		switch {
		case w == except:
		case !w.allArrived():
			return w
		case w.unrecorded > 0:
			return nil
		}
	}
	return nil
}

// followToCycle goes from a wait to a rank that it lacks, and on to that rank's wait, until it comes round.
// It gives nil if the path ends, or joins one that was followed before.
func followToCycle(w *wait, visited map[*wait]bool) []link {
	var path []link
	positions := map[*wait]int{}
	for !visited[w] && !w.explained {
		visited[w] = true
		positions[w] = len(path)
		late := w.lateRanks()
		if len(late) == 0 {
			return nil
		}
		w = late[0].waitOtherThan(w)
		path = append(path, link{rank: late[0], wait: w})
		if start, cameRound := positions[w]; cameRound {
			return path[start:]
		}
	}
	return nil
}

// describeCycle blames the ranks that have departed from their twins' order or from their own, or else the smallest of
// the sets of ranks that wait for each other.
func (j *job) describeCycle(cycle []link) (result.Cause, []*rank) {
	cause := result.Cause{Kind: Cycle, Fix: cycleFix}
	var all, smallest []*rank
	fewest := maxRanks
	for i, l := range cycle {
		late := l.wait.lateRanks()
		all = append(all, late...)
		if len(late) < fewest {
			fewest, smallest = len(late), nil
		}
		if len(late) == fewest {
			smallest = append(smallest, late...)
		}
		if l.wait.channel.pair != nil && len(l.wait.absent) > 0 {
			cause.Kind = Unmatched
		}
		if i < maxEvidence {
			cause.Evidence = append(cause.Evidence, fmt.Sprintf("Rank %d waits in %s for %s.",
				l.rank.number, l.wait, human.Ranks(numbersOf(distinctRanks(late)))))
		}
	}

	all = distinctRanks(all)
	culprits := distinctRanks(smallest)
	if departed := j.departedRank(all); departed != nil {
		culprits = []*rank{departed}
	} else if len(culprits) > 1 {
		culprits = outOfRhythm(all)
	}
	cause.Summary = fmt.Sprintf("%s wait for each other in a cycle of %s", human.Ranks(numbersOf(all)),
		human.Count(len(cycle), "operation"))
	if !slices.Equal(culprits, all) {
		cause.Summary += fmt.Sprintf(", and %s took another order than the rest", nameRanks(culprits))
	}
	if r := culprits[0]; r.front < len(r.record.Operations) {
		cause.Frames = framesOf(&r.record.Operations[r.front])
	}
	return cause, culprits
}
