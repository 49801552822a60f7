package hang

import (
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

const (
	// leastStall is how long ranks must have waited for one that left no record, if their job is no longer running.
	// It is short, since they fail at once when their peer's connections close.
	leastStall = time.Second
	// maxAllowance is the most by which a rank may exceed its ordinary pause.
	maxAllowance = time.Minute
	// rarePauses is how many of a rank's longest pauses are not ordinary, since every job has some as it starts.
	rarePauses = 2
)

// quiet is how long the rank had launched nothing when it was last seen.
func (r *rank) quiet() (quiet time.Duration, known bool) {
	last := r.record.Began
	if n := len(r.record.Operations); n > 0 {
		last = r.record.Operations[n-1].Queued
	}
	return time.Duration(r.record.Seen - last), r.record.Seen != 0 && last != 0
}

// stuck is for how long the rank had finished nothing while an operation was open. A timeout aborts that operation's
// kernel, and the program may then launch the next, which is no sign of work.
func (r *rank) stuck() time.Duration {
	operations := r.record.Operations
	if r.front == len(operations) || r.record.LaunchesOnly || operations[r.front].Queued == 0 {
		return 0
	}
	since := operations[r.front].Queued
	for _, l := range r.lines {
		if l.finished > 0 {
			last := l.operation(l.finished - 1)
			since = max(since, last.Queued, last.Finished)
		}
	}
	return time.Duration(r.record.Seen - since)
}

// ordinaryPause is the longest time between two launches that the rank has had several times.
func (r *rank) ordinaryPause() time.Duration {
	var longest [rarePauses + 1]int64 // in ascending order
	operations := r.record.Operations
	for i := 1; i < len(operations); i++ {
		if pause := operations[i].Queued - operations[i-1].Queued; pause > longest[0] && operations[i-1].Queued != 0 {
			longest[0] = pause
			slices.Sort(longest[:])
		}
	}
	return time.Duration(longest[0])
}

// longWait is the stall limit, for the tests that take no account of the job's pace.
func (j *job) longWait() time.Duration { return max(j.options.Stall, leastStall) }

// floor gives a short limit only for a rank whose job ended by itself, and otherwise the stall limit.
func (j *job) floor(r *rank, ifEnded time.Duration) time.Duration {
	if r.record.Life == activity.Running || j.options.Cancelled {
		return j.options.Stall
	}
	return ifEnded
}

// standsStill reports whether a rank has been quiet or stuck for much longer than it ordinarily is.
// A record with no times is taken to, since dumps are written when a job has stopped.
func (j *job) standsStill(r *rank) bool { return r.standsStillFor(j.options.Stall) }

func (r *rank) standsStillFor(least time.Duration) bool {
	quiet, known := r.quiet()
	if !known {
		return true
	}
	ordinary := r.ordinaryPause()
	return max(quiet, r.stuck()) >= max(least, ordinary+min(2*ordinary, maxAllowance))
}

// hasLasted reports whether a wait is a hang, and not an operation that was seen in flight.
func (j *job) hasLasted(w *wait) bool {
	// A job that moved between its dumps had lost no rank.
	mayHaveLostARank := w.unrecorded > 0 && len(w.absent) == 0 && len(j.outdated) == 0
	wasAtWork := func(l *line) bool {
		if mayHaveLostARank {
			return !l.rank.standsStillFor(j.floor(l.rank, leastStall))
		}
		return !j.standsStill(l.rank)
	}
	return j.options.Stopped || w.hasFailed() || !slices.ContainsFunc(w.inside, wasAtWork)
}

// hasFailed reports whether a rank gave the operation up. A recorder also shows that for an abort at a healthy job's
// end, which comes at once.
func (w *wait) hasFailed() bool {
	if w.inside[0].rank.record.Source == activity.Recorder && w.duration() < leastStall {
		return false
	}
	return slices.ContainsFunc(w.inside, func(l *line) bool {
		return l.pending() != nil && l.pending().State == activity.Failed
	})
}

// duration is the longest that a rank had waited when it was last seen, or 0 if no record has the times.
func (w *wait) duration() time.Duration {
	var longest int64
	for _, l := range w.inside {
		if o := l.pending(); o != nil && o.Queued != 0 {
			longest = max(longest, l.rank.record.Seen-o.Queued)
		}
	}
	return time.Duration(longest)
}
