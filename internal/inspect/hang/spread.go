package hang

import (
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// addSpread fills a cause's evidence with the steps by which a wait holds up ranks in other groups. Each step is the
// wait that reaches the most ranks that are not yet accounted for.
func (j *job) addSpread(cause *result.Cause, first *wait) {
	if len(j.causes) >= maxCauses {
		return
	}
	reached := map[*rank]bool{}
	for w := first; w != nil && len(cause.Evidence) < maxEvidence; w = j.widestWaitFor(reached) {
		if w != first {
			cause.Evidence = append(cause.Evidence, fmt.Sprintf("In turn, %s waited for %s in %s.",
				human.Ranks(numbersOf(w.entrants())), human.Ranks(numbersOf(w.lacking())), w.title()))
		}
		for _, l := range w.inside {
			reached[l.rank] = true
		}
	}
}

// widestWaitFor gives the wait for any of some ranks that has the most other ranks in it, or nil if there is none.
func (j *job) widestWaitFor(ranks map[*rank]bool) (widest *wait) {
	isAmong := func(r *rank) bool { return ranks[r] }
	most := 0
	for _, w := range j.waits {
		if !slices.ContainsFunc(w.heldElsewhere(), isAmong) {
			continue
		}
		if others := len(slices.DeleteFunc(w.entrants(), isAmong)); others > most {
			widest, most = w, others
		}
	}
	return widest
}

// heldElsewhere gives the ranks that an older wait kept from this one.
func (w *wait) heldElsewhere() []*rank {
	absent := slices.DeleteFunc(slices.Clone(w.absent), func(l *line) bool { return len(l.rank.waits) == 0 })
	late := slices.DeleteFunc(slices.Clone(w.inside), func(l *line) bool { return !l.isLate() })
	return ranksOf(slices.Concat(absent, late))
}

// lacking gives the recorded ranks for which the others waited.
func (w *wait) lacking() []*rank {
	return distinctRanks(slices.Concat(ranksOf(w.absent), w.heldElsewhere()))
}

// entrants gives the ranks that came to the wait with nothing in their way.
func (w *wait) entrants() []*rank {
	return ranksOf(slices.DeleteFunc(slices.Clone(w.inside), (*line).isLate))
}

// isLate reports whether the line's operation is queued behind an older unfinished one, or was launched only when that
// had been given up.
func (l *line) isLate() bool {
	if l.pending() == nil {
		return false
	}
	oldest := &l.rank.record.Operations[l.rank.front]
	return !l.hasArrived() || time.Duration(l.pending().Queued-oldest.Queued) >= leastStall
}

// title is String for a sentence that has named the ranks.
func (w *wait) title() string {
	if w.channel.pair != nil {
		return "a transfer of " + w.channel.group.String()
	}
	return w.String()
}
