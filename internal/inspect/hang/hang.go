// Package hang follows the waits in a job's records to where they end, and so tells who stopped the job from who
// only waited.
package hang

import (
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The kinds of cause.
const (
	// NeverJoined is a rank that others wait for, and that waits for no one.
	NeverJoined = "never_joined"
	// Ended is such a rank whose process is known to have ended first.
	Ended = "ended"
	// Mismatch is a rank that launched another collective, size or type than its peers.
	Mismatch = "mismatch"
	// Unmatched is a send or a receive that its peer never answered.
	Unmatched = "unmatched"
	// Unfinished is an operation that all its ranks entered, and that did not finish.
	Unfinished = "unfinished"
	// Cycle is ranks that wait for each other.
	Cycle = "cycle"
)

// Options say how to tell a hang from a job that was seen at work.
type Options struct {
	// Stall is the least time for which running processes must have stood still.
	Stall time.Duration
	// Stopped says that the job is known to have failed or stood still, so that any wait counts, however short.
	Stopped bool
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
	return Verdict{}
}
