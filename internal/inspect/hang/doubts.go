package hang

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const connectingFix = "NCCL connects a communicator in its first operation. If a rank has not called it, see what " +
	"that rank is doing; if all have, run with NCCL_DEBUG=INFO, and try ncclrun check on their hosts."

// reportDoubts is for a job in which no wait has lasted. It reports the first sign that the job is not well even so.
func (j *job) reportDoubts() {
	finders := []func() (result.Cause, bool){j.findFrozen, j.findConnecting, j.findUncleanEnd, j.findHiddenWait}
	for _, find := range finders {
		if cause, found := find(); found && len(j.causes) == 0 {
			cause.Severity = cmp.Or(cause.Severity, result.Warning)
			j.causes = append(j.causes, cause)
		}
	}
}

func (j *job) ranksThat(test func(*activity.Record) bool) []*rank {
	return slices.DeleteFunc(slices.Clone(j.ranks), func(r *rank) bool { return !test(r.record) })
}

// findFrozen is for processes that exist, but no longer run.
func (j *job) findFrozen() (result.Cause, bool) {
	frozen := j.ranksThat(func(r *activity.Record) bool { return r.Silence >= j.longWait() })
	if len(frozen) == 0 {
		return result.Cause{}, false
	}
	return withCulprits(result.Cause{
		Kind:    Ended,
		Summary: fmt.Sprintf("%s did not run for %s", nameRanks(frozen), seconds(frozen[0].record.Silence)),
		Fix:     frozenFix,
	}, frozen), true
}

// findConnecting is for a communicator whose first operation was called, and never launched. The time of a call is not
// recorded, so this is an error only if the job is known to have stopped.
func (j *job) findConnecting() (result.Cause, bool) {
	for _, g := range j.groups {
		lines := g.collectives.lines
		calling := slices.DeleteFunc(slices.Clone(lines), func(l *line) bool { return !l.calling })
		hasGotOn := func(l *line) bool { return l.launched > 0 || !j.standsStill(l.rank) }
		hasEnded := func(l *line) bool { return l.closed || l.rank.record.Life == activity.Exited }
		if len(calling) == 0 || slices.ContainsFunc(lines, hasGotOn) || slices.ContainsFunc(calling, hasEnded) {
			continue
		}

		cause := result.Cause{
			Kind:    Unfinished,
			Summary: fmt.Sprintf("the first operation of %s was called, and has not been launched", g),
			Waiting: numbersOf(ranksOf(calling)),
			Fix:     connectingFix,
		}
		if j.options.Stopped {
			cause.Severity = result.Error
		}
		late := ranksOf(slices.DeleteFunc(slices.Clone(lines), func(l *line) bool {
			return slices.Contains(cause.Waiting, l.rank.number)
		}))
		if len(late) > 0 {
			cause.Kind = NeverJoined
			cause.Summary = fmt.Sprintf("%s did not call the first operation of %s", nameRanks(late), g)
		}
		return withCulprits(cause, late), true
	}
	return result.Cause{}, false
}

// findHiddenWait is for a job that has stood still since an operation whose end is reported early. It may be in it.
func (j *job) findHiddenWait() (result.Cause, bool) {
	isOutOfIt := func(r *rank) bool {
		operations := r.record.Operations
		if len(operations) == 0 || r.record.Life == activity.Exited || !j.standsStill(r) {
			return true
		}
		last := &operations[len(operations)-1]
		return !last.EndsEarly || r.record.Groups[last.Group].Closed
	}
	if len(j.ranks) == 0 || slices.ContainsFunc(j.ranks, isOutOfIt) {
		return result.Cause{}, false
	}
	return result.Cause{
		Kind:    Unfinished,
		Summary: "every recorded rank stands still after an operation whose true end NCCL does not report",
		Evidence: []string{
			j.ranks[0].describeLastOperation(),
			"In a tree or under NVLS, a hang of all the ranks cannot be told from a pause.",
		},
		Fix: "If the job should be at work, add PyTorch's dumps, which show true ends, and any missing recordings.",
	}, true
}
