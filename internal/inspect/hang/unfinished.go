package hang

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	unfinishedFix = "No rank is behind, so suspect the network or a GPU: " +
		"look in the job's log for NCCL's warnings, and run ncclrun check on these ranks' hosts."
	unstartedFix = "An earlier kernel on that GPU has not ended. Find it with cuda-gdb, " +
		"and look in its host's kernel log for an Xid."
)

// blameUnfinished reports the operations that all their ranks came to. It names no rank, since any could be the cause.
func (j *job) blameUnfinished() {
	for _, w := range j.waits {
		if w.explained || w.held || !j.hasLasted(w) {
			continue
		}
		if calls := w.channel.firstDisagreement(); len(calls) > 0 && w.channel.pair == nil {
			cause, odd := w.channel.mismatch(calls)
			cause.Evidence = append(cause.Evidence, fmt.Sprintf("The group went on, and stopped in %s.", w))
			j.blame(cause, odd, []*wait{w})
			continue
		}

		if j.blameUnstarted(w) {
			continue
		}

		cause := result.Cause{
			Kind:     Unfinished,
			Summary:  fmt.Sprintf("every rank entered %s, and none finished it", w),
			Evidence: []string{w.describeWaiters()},
			Suspects: numbersOf(ranksOf(w.channel.lines)),
			Frames:   framesOf(w.operation()),
			Fix:      unfinishedFix,
			Action:   result.Inspect,
		}
		if len(w.inside) < len(w.channel.lines) {
			cause.Summary = fmt.Sprintf("every rank entered %s, and %s did not finish it",
				w, human.Ranks(numbersOf(ranksOf(w.inside))))
		}
		j.addSpread(&cause, w)
		j.blame(cause, nil, []*wait{w})
	}
}

// blameUnstarted blames the ranks whose GPUs never began an operation that most of the others' did.
func (j *job) blameUnstarted(w *wait) bool {
	inState := func(state activity.State) []*line {
		return slices.DeleteFunc(slices.Clone(w.inside), func(l *line) bool {
			return l.pending() == nil || l.pending().State != state
		})
	}
	started, unstarted := inState(activity.Started), inState(activity.Launched)
	if len(unstarted) == 0 || len(unstarted) > len(started) || started[0].rank.record.Source != activity.Recorder {
		return false
	}
	culprits := ranksOf(unstarted)
	cause := result.Cause{
		Kind:     NeverStarted,
		Summary:  fmt.Sprintf("%s launched %s, but the GPU never began it", nameRanks(culprits), w),
		Evidence: []string{"It was running on " + human.Ranks(numbersOf(ranksOf(started))) + ".", w.describeWaiters()},
		Fix:      unstartedFix,
		Action:   result.Inspect,
	}
	j.addSpread(&cause, w)
	j.blame(cause, culprits, []*wait{w})
	return true
}
