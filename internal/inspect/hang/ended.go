package hang

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// leastLead is how much sooner than those that wait for it a rank must have ended. A job that is cancelled loses
	// its ranks within less.
	leastLead = 500 * time.Millisecond
	// sameMoment allows for the recorder's heartbeat, in comparing when two processes of a host were last seen.
	sameMoment = 120 * time.Millisecond

	endedFix = "Find out why that process ended: read its own output, and its host's kernel log for an " +
		"out-of-memory kill or an Xid. A job that is cancelled can look the same, which its log would show."
	frozenFix = "See whether that process was stopped by a signal, a debugger or its cgroup, " +
		"and whether its host still responds."
)

// leads gives, for each rank of the wait, how much longer than that rank the last of those inside was seen.
// Each rank's times count from the end of the previous operation, which they left together, so no clocks are compared.
func (w *wait) leads() map[*rank]time.Duration {
	lines := slices.Concat(w.inside, w.absent)
	if lines[0].rank.record.Source != activity.Recorder { // Only its records go on until their processes end.
		return nil
	}

	previous := func(l *line) *activity.Operation { return l.numbered(w.sequence - 1) }
	if slices.ContainsFunc(lines, func(l *line) bool { return previous(l) == nil || previous(l).Finished == 0 }) {
		return w.leadsSinceLaunches()
	}
	leads := w.leadsBy(func(l *line) time.Duration { return time.Duration(l.rank.record.Seen - previous(l).Finished) })

	// Ends that are reported early were not together, so a lead must then show both ways.
	if slices.ContainsFunc(lines, func(l *line) bool { return previous(l).EndsEarly }) {
		for r, lead := range w.leadsSinceLaunches() {
			leads[r] = min(leads[r], lead)
		}
	}
	return leads
}

// leadsSinceLaunches counts from each rank's last launch. Those may have been an ordinary pause apart.
func (w *wait) leadsSinceLaunches() map[*rank]time.Duration {
	leads := w.leadsBy(func(l *line) time.Duration {
		quiet, _ := l.rank.quiet()
		return quiet - l.rank.ordinaryPause()
	})
	for r := range leads {
		leads[r] -= r.ordinaryPause()
	}
	return leads
}

func (w *wait) leadsBy(lasted func(*line) time.Duration) map[*rank]time.Duration {
	var longest time.Duration
	for _, l := range w.inside {
		longest = max(longest, lasted(l))
	}
	leads := map[*rank]time.Duration{}
	for _, l := range slices.Concat(w.inside, w.absent) {
		leads[l.rank] = longest - lasted(l)
	}
	return leads
}

// earlyExit is a rank that was last seen well before the others that are in a wait with it.
type earlyExit struct {
	rank *rank
	wait *wait
	lead time.Duration
}

// findEarlyExits gives them with the longest lead first.
func (j *job) findEarlyExits() []earlyExit {
	var ends []earlyExit
	for _, w := range j.waits {
		if w.explained {
			continue
		}
		least := leastLead
		for _, l := range w.inside {
			least = max(least, j.floor(l.rank, leastLead))
		}
		leads := w.leads()
		for _, l := range slices.Concat(w.absent, w.inside) {
			// One that had long been waiting when it ended is only the first to time out.
			quiet, _ := l.rank.quiet()
			waitedFirst := len(l.rank.waits) > 0 && quiet > leads[l.rank] && j.standsStill(l.rank)
			if leads[l.rank] >= least && !waitedFirst {
				ends = append(ends, earlyExit{rank: l.rank, wait: w, lead: leads[l.rank]})
			}
		}
	}
	slices.SortStableFunc(ends, func(a, b earlyExit) int { return cmp.Compare(b.lead, a.lead) })
	return ends
}

// blameEndedRanks blames the ranks that ended, or froze, while others went on waiting for them.
func (j *job) blameEndedRanks() {
	ends := j.findEarlyExits()
	for _, end := range ends {
		if end.rank.explained || end.wait.explained {
			continue
		}

		// A launcher ends a host's other ranks once one has gone, and there they do share a clock.
		neighbours := slices.DeleteFunc(slices.Clone(ends), func(other earlyExit) bool {
			return other.rank.record.Host != end.rank.record.Host || other.rank.explained
		})
		first := slices.MinFunc(neighbours, func(a, b earlyExit) int {
			return cmp.Compare(a.rank.record.Seen, b.rank.record.Seen)
		})
		var culprits, followers []*rank
		var waits []*wait
		for _, other := range neighbours {
			waits = append(waits, other.wait)
			if time.Duration(other.rank.record.Seen-first.rank.record.Seen) <= sameMoment {
				culprits = append(culprits, other.rank)
			} else {
				followers = append(followers, other.rank)
			}
		}
		culprits = distinctRanks(culprits)
		cause := first.cause(culprits)
		j.addSpread(&cause, first.wait)
		if j.options.Cancelled { // A scheduler's signal reaches hosts at different times, and handlers take their own.
			cause.Severity = result.Warning
		}
		j.blame(cause, culprits, waits)
		explain(nil, followers)
	}
}

func (e earlyExit) cause(culprits []*rank) result.Cause {
	verb, fix := "died", endedFix
	switch e.rank.record.Life {
	case activity.Exited:
		verb = "exited"
	case activity.Running:
		verb, fix = "froze", frozenFix
	}
	return result.Cause{
		Kind:    Ended,
		Summary: fmt.Sprintf("%s %s while the others waited in %s", nameRanks(culprits), verb, e.wait),
		Evidence: []string{
			fmt.Sprintf("Rank %d (pid %d) was last seen %s before the last of those that waited.",
				e.rank.number, e.rank.record.PID, seconds(e.lead)),
			e.rank.describeLastOperation(),
		},
		Fix: fix,
	}
}
