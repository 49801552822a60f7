package hang

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const unfinishedFix = "No rank is behind, so suspect the network or a GPU: " +
	"look in the job's log for NCCL's warnings, and run ncclrun check on these ranks' hosts."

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
		j.blame(cause, nil, []*wait{w})
	}
}
