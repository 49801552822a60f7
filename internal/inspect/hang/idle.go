package hang

import (
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	idleFix = "See what that rank did after its last operation: read its own output, or if it still runs, " +
		"look at it with py-spy dump or gdb. Data loading, a checkpoint, or a branch that only it takes are usual."
	unmatchedFix = "Check that both ranks make this transfer, and in the same order. " +
		"If they should, see what the named rank did after its last operation."
	extraFix = "See in the job's log whether the others failed. If not, give every rank the same number of steps, " +
		"and look for a collective under a condition that only some ranks meet."
)

// blameIdleRanks blames the ranks that others wait for, and that were alive and waited for no one.
func (j *job) blameIdleRanks() {
	var idle []*rank
	var first *wait
	for _, w := range j.waits {
		if w.explained || len(w.absent) == 0 || !j.hasLasted(w) {
			continue
		}
		if j.blameExtraCollective(w) {
			continue
		}
		leads := w.leads()
		known := len(idle)
		for _, l := range w.absent {
			if r := l.rank; len(r.waits) == 0 && !r.explained && j.wasIdleThroughout(r, w, leads[r]) {
				idle = append(idle, r)
			}
		}
		if len(idle) > known && (first == nil || w.isCloserThan(first)) {
			first = w
		}
	}
	if first == nil {
		return
	}

	idle = distinctRanks(idle)
	cause := result.Cause{
		Kind:    NeverJoined,
		Summary: fmt.Sprintf("%s never joined %s", nameRanks(idle), first),
		Fix:     idleFix,
		Frames:  idle[0].lastFrames(),
	}
	if first.channel.pair != nil {
		cause.Kind = Unmatched
		cause.Summary = fmt.Sprintf("%s never answered %s", nameRanks(idle), first)
		cause.Fix = unmatchedFix
	}
	cause.Evidence = []string{first.describeWaiters(), idle[0].describeLastOperation()}
	if len(idle) > 1 {
		cause.Evidence = append(cause.Evidence,
			"Some of these ranks may wait for the others in something that is not recorded, such as a store or a file.")
	}
	j.addSpread(&cause, first)
	j.blame(cause, idle, nil)
}

// wasIdleThroughout tells a rank that hung from one that was at work, or that ended, when it was last seen.
func (j *job) wasIdleThroughout(r *rank, w *wait, lead time.Duration) bool {
	if lead >= leastLead {
		// It still hung first if it had stood still before it was ended. One that exited had simply finished.
		return r.record.Life != activity.Exited && j.standsStill(r)
	}
	return j.options.Stopped || w.hasFailed() || j.standsStill(r)
}

// isCloserThan prefers, as the wait to describe, one that its ranks have come to, then one that no other wait holds up,
// and then one that lasted clearly longer.
func (w *wait) isCloserThan(other *wait) bool {
	if arrived := w.inside[0].hasArrived(); arrived != other.inside[0].hasArrived() {
		return arrived
	}
	if direct := len(w.heldElsewhere()) == 0; direct != (len(other.heldElsewhere()) == 0) {
		return direct
	}
	return w.duration() > other.duration()+leastStall
}

// blameExtraCollective blames the ranks in a collective that most of their group exited without.
func (j *job) blameExtraCollective(w *wait) bool {
	didNotExit := func(l *line) bool { return l.rank.record.Life != activity.Exited || len(l.rank.waits) > 0 }
	if 2*len(w.absent) <= w.channel.group.size || w.channel.pair != nil || slices.ContainsFunc(w.absent, didNotExit) {
		return false
	}

	extra, finished := ranksOf(w.inside), ranksOf(w.absent)
	cause := result.Cause{
		Kind:     Extra,
		Summary:  fmt.Sprintf("%s launched %s, which the others exited without", nameRanks(extra), w),
		Evidence: []string{w.describeWaiters(), capitalise(human.Ranks(numbersOf(finished))) + " left through exit."},
		Frames:   framesOf(w.operation()),
		Fix:      extraFix,
	}
	j.blame(cause, extra, []*wait{w})
	explain(nil, finished)
	return true
}
