package hang

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// reopenEarlyEnds takes back the ends that NCCL may have reported while the rank still waited, where the records show
// that the operation could not end. Such a rank would else seem idle, and be blamed by those that wait for it.
func (j *job) reopenEarlyEnds() {
	anyWaits := slices.ContainsFunc(j.channels, func(c *channel) bool {
		return c.isComparable() && c.finishedByAll() < c.launchedByAny()
	})
	var blocked []*channel
	for _, c := range j.channels {
		if !c.isComparable() {
			continue
		}
		last := c.finishedByAll()
		since := c.sinceEarlyEnd(last)
		callsDiffer := since < proven && disagree(c.callsAt(last))
		mayLackARank := since < ranElsewhere && anyWaits && len(c.lines) < c.places()
		switch {
		case callsDiffer || mayLackARank:
			c.reopenIfEarly(last)
		case since == onlyQueued:
			blocked = append(blocked, c)
		default: // All are past that one, but some rank has not finished the next.
			c.reopenIfEarly(last + 1)
		}
	}

	// What these ranks have queued does not begin. If they are in no other operation, they are still in that one.
	blocked = slices.DeleteFunc(blocked, func(c *channel) bool {
		return slices.ContainsFunc(c.lines, func(l *line) bool { return l.rank.isInAKernel() })
	})
	for _, c := range blocked {
		c.reopenIfEarly(c.finishedByAll())
	}
}

func (c *channel) reopenIfEarly(sequence int64) {
	for _, l := range c.lines {
		if o := l.numbered(sequence); o != nil && o.EndsEarly {
			l.finished = min(l.finished, l.search(sequence))
		}
	}
}

func (r *rank) isInAKernel() bool {
	return slices.ContainsFunc(r.lines, func(l *line) bool {
		return l.pending() != nil && l.pending().State != activity.Launched
	})
}

// finishedByAll is the last sequence number whose end every recorded rank of the channel has reported.
func (c *channel) finishedByAll() int64 {
	last := c.launchedByAll()
	for _, l := range c.lines {
		if o := l.pending(); o != nil {
			last = min(last, o.Sequence-1)
		}
	}
	return last
}

func (c *channel) launchedByAny() (last int64) {
	for _, l := range c.lines {
		last = max(last, l.launched)
	}
	return last
}

// furtherWork is the most that any rank of a channel has done since one of its operations.
type furtherWork int

const (
	launchedNothing furtherWork = iota
	onlyQueued
	// ranElsewhere is the start of another communicator's kernel, which may run beside the operation.
	ranElsewhere
	// proven is a true end, or the start of the communicator's next kernel.
	proven
)

// sinceEarlyEnd is for an operation whose end every recorded rank has reported.
func (c *channel) sinceEarlyEnd(sequence int64) (most furtherWork) {
	for _, l := range c.lines {
		o := l.numbered(sequence)
		if o == nil || !o.EndsEarly {
			return proven
		}
		for _, later := range l.rank.record.Operations[l.operations[l.search(sequence)]+1:] {
			switch {
			case later.State == activity.Launched:
				most = max(most, onlyQueued)
			case later.Group != o.Group:
				most = ranElsewhere
			default:
				return proven
			}
		}
	}
	return most
}
