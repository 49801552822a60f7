package hang

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// reportTheRest keeps a job from passing if every rank stands still, and some do so in an operation, though no step
// could say why.
func (j *job) reportTheRest() {
	isAtWork := func(r *rank) bool { return r.record.Life != activity.Exited && !j.standsStill(r) }
	if len(j.causes) > 0 || !j.options.Stopped && slices.ContainsFunc(j.ranks, isAtWork) {
		return
	}
	stuck := slices.DeleteFunc(slices.Clone(j.ranks), func(r *rank) bool { return !r.endsUnfinished() })
	if len(stuck) == 0 {
		return
	}
	j.causes = append(j.causes, result.Cause{
		Severity: result.Error,
		Kind:     Unfinished,
		Summary: fmt.Sprintf("the job stands still with %s in an operation, and the records do not show why",
			human.Ranks(numbersOf(stuck))),
		Evidence: []string{stuck[0].describeLastOperation()},
		Waiting:  numbersOf(stuck),
		Frames:   stuck[0].lastFrames(),
		Fix:      "Add the job's log, and the files of any ranks that are missing.",
	})
}

// endsUnfinished also holds for an operation that is in no channel, because its group or its peer is unknown.
func (r *rank) endsUnfinished() bool {
	n := len(r.record.Operations)
	isOpen := n > 0 && !r.record.LaunchesOnly && r.record.Operations[n-1].State != activity.Completed
	return r.record.Life != activity.Exited && (len(r.waits) > 0 || isOpen && !r.closedItsLastGroup())
}

func (r *rank) closedItsLastGroup() bool {
	return r.record.Groups[r.record.Operations[len(r.record.Operations)-1].Group].Closed
}
