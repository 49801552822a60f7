// Package hang follows the waits in a job's records to where they end, and so tells who stopped the job from who
// only waited.
//
// The operations that must meet form a channel: a group's collectives, or the sends from one member to another with
// their receives. The first unfinished operation of a channel is its wait. A rank depends on its waits, and a wait on
// the ranks that have not come to it. A cause is a place where those dependencies end, or a cycle of them.
package hang

import (
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The kinds of cause.
const (
	// NeverJoined is a rank that others wait for, and that waits for no one.
	NeverJoined = "never_joined"
	// Ended is a rank whose process ended or froze while the others went on waiting for it.
	Ended = "ended"
	// Mismatch is a rank that launched another collective, size or type than its peers.
	Mismatch = "mismatch"
	// Extra is a rank that launched a collective that most of its group exited without.
	Extra = "extra_collective"
	// NeverStarted is a rank whose GPU did not come to an operation that its host had launched.
	NeverStarted = "never_started"
	// Unmatched is a send or a receive that its peer never answered.
	Unmatched = "unmatched"
	// Unfinished is an operation that all its ranks entered, as far as the records show, and that did not finish.
	Unfinished = "unfinished"
	// Cycle is ranks that wait for each other.
	Cycle = "cycle"
)

// maxCauses bounds the work, and the report, for a job in which everything is wrong.
const maxCauses = 16

// Options say how to tell a hang from a job that was seen at work.
type Options struct {
	// Stall is the least time for which running processes must have stood still.
	Stall time.Duration
	// Stopped says that the job is known to have failed or stood still, so that any wait counts, however short.
	Stopped bool
	// Cancelled says that the job was ended from outside, so that its processes are held to Stall too.
	Cancelled bool
	// Victims are ranks that are known from elsewhere to have waited, and so are never inferred to be the culprit.
	Victims []int
}

// Verdict is what the waits show.
type Verdict struct {
	// Causes is empty if nothing hangs. The one that holds up the most ranks is first.
	Causes []result.Cause
	// Notes are whole sentences about what the records leave uncertain.
	Notes []string
}

// Judge takes the records of one job from one source, with at most one for each process. Each has its Rank.
func Judge(records []*activity.Record, options Options) Verdict {
	j := judge(records, options)
	isRunning := func(r *activity.Record) bool { return r.Life == activity.Running }
	if len(j.causes) == 0 && len(j.waits) > 0 && !options.Cancelled && !slices.ContainsFunc(records, isRunning) {
		j.warnOfShortWait(records)
	}
	j.warnOfFinishedMismatch()
	j.reportDoubts()
	return Verdict{Causes: j.causes, Notes: j.notes()}
}

// warnOfShortWait is for records that end in a wait that was long for the job, though under the stall limit.
func (j *job) warnOfShortWait(records []*activity.Record) {
	options := j.options
	options.Stall = leastStall
	for _, cause := range judge(records, options).causes {
		cause.Severity = result.Warning
		cause.Evidence = append(cause.Evidence, fmt.Sprintf(
			"That is under the stall limit of %v, so it may have been only a pause.", j.options.Stall))
		j.causes = append(j.causes, cause)
	}
}

func judge(records []*activity.Record, options Options) *job {
	j := newJob(records, options)
	j.findWaits()

	// The firmest evidence comes first, and each step leaves out the waits that an earlier one has explained.
	j.blameMismatches()
	j.blameIdleRanks()
	j.blameEndedRanks()
	j.blameUnfinished()
	j.blameCycles()
	j.blameMissingRanks()
	j.reportTheRest()
	slices.SortStableFunc(j.causes, func(a, b result.Cause) int { return len(b.Waiting) - len(a.Waiting) })
	return j
}
