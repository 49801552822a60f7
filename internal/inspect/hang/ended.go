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

	sharesAnEnd := !slices.ContainsFunc(lines, func(l *line) bool {
		previous := l.numbered(w.sequence - 1)
		return previous == nil || previous.Finished == 0
	})
	lasted := func(l *line) time.Duration {
		if sharesAnEnd {
			return time.Duration(l.rank.record.Seen - l.numbered(w.sequence-1).Finished)
		}
		quiet, _ := l.rank.quiet()
		return quiet - l.rank.ordinaryPause()
	}

	var longest time.Duration
	for _, l := range w.inside {
		longest = max(longest, lasted(l))
	}
	leads := map[*rank]time.Duration{}
	for _, l := range lines {
		leads[l.rank] = longest - lasted(l)
		if !sharesAnEnd { // Their last launches may have been an ordinary pause apart.
			leads[l.rank] -= l.rank.ordinaryPause()
		}
	}
	return leads
}

// earlyEnd is a rank that was last seen well before the others that are in a wait with it.
type earlyEnd struct {
	rank *rank
	wait *wait
	lead time.Duration
}

// findEarlyEnds gives them with the longest lead first.
func (j *job) findEarlyEnds() []earlyEnd {
	var ends []earlyEnd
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
				ends = append(ends, earlyEnd{rank: l.rank, wait: w, lead: leads[l.rank]})
			}
		}
	}
	slices.SortStableFunc(ends, func(a, b earlyEnd) int { return cmp.Compare(b.lead, a.lead) })
	return ends
}

// blameEndedRanks blames the ranks that ended, or froze, while others went on waiting for them.
func (j *job) blameEndedRanks() {
	ends := j.findEarlyEnds()
	for _, end := range ends {
		if end.rank.explained || end.wait.explained {
			continue
		}

		// A launcher ends a host's other ranks once one has gone, and there they do share a clock.
		neighbours := slices.DeleteFunc(slices.Clone(ends), func(other earlyEnd) bool {
			return other.rank.record.Host != end.rank.record.Host || other.rank.explained
		})
		first := slices.MinFunc(neighbours, func(a, b earlyEnd) int {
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

func (e earlyEnd) cause(culprits []*rank) result.Cause {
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
