package hang

import (
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// findLatecomers is for ranks that came back from a long pause after the others had given up waiting for them. Judged
// by what it launched then, such a rank would seem the last survivor, and its victims to have died under it. It gives
// the record of each as it was before it came back, by rank.
func (j *job) findLatecomers() map[int]*activity.Record {
	type meeting struct {
		channel  *channel
		sequence int64
	}
	gaveUpAfter := map[meeting]time.Duration{}
	earlier := map[int]*activity.Record{}
	for _, r := range j.ranks {
		index := r.lastLaunchAfterAPause(j.longWait())
		for _, l := range r.lines {
			position, found := slices.BinarySearch(l.operations, int32(index))
			if !found || position == 0 || l.operation(position-1).Finished == 0 {
				continue
			}
			m := meeting{l.channel, l.operation(position).Sequence}
			if _, known := gaveUpAfter[m]; !known {
				gaveUpAfter[m] = l.channel.firstGaveUp(m.sequence, j.longWait())
			}
			cameAfter := time.Duration(l.operation(position).Queued - l.operation(position-1).Finished)
			margin := leastLead
			// An aborted kernel reports no end, and its process takes some seconds more to go.
			if l.operation(position).State != activity.Completed && r.record.Life != activity.Exited {
				margin = -j.longWait()
			}
			if gaveUpAfter[m] > 0 && cameAfter >= gaveUpAfter[m]+margin {
				earlier[r.number] = recordBefore(r.record, index)
			}
		}
	}
	return earlier
}

// lastLaunchAfterAPause gives the index of the last operation before which a recorded rank had long been idle, or -1.
func (r *rank) lastLaunchAfterAPause(least time.Duration) int {
	operations := r.record.Operations
	for i := len(operations) - 1; i > 0 && r.record.Source == activity.Recorder; i-- {
		before := &operations[i-1]
		idle := time.Duration(operations[i].Queued - max(before.Queued, before.Finished))
		if idle >= least && before.State == activity.Completed {
			return i
		}
	}
	return -1
}

// firstGaveUp gives when the first rank left an operation in which it had long waited, or 0 if none has. It counts from
// the end of the operation before, which all left together.
func (c *channel) firstGaveUp(sequence int64, least time.Duration) (first time.Duration) {
	for _, l := range c.lines {
		previous, o := l.numbered(sequence-1), l.numbered(sequence)
		if previous == nil || o == nil || previous.Finished == 0 {
			continue
		}
		left := o.Finished
		if time.Duration(left-o.Queued) < least && l.rank.record.Life != activity.Running {
			left = l.rank.record.Seen
		}
		after := time.Duration(left - previous.Finished)
		if time.Duration(left-o.Queued) >= least && (first == 0 || after < first) {
			first = after
		}
	}
	return first
}

// recordBefore gives a record as it was when the operation at an index was about to be launched.
func recordBefore(record *activity.Record, index int) *activity.Record {
	before := *record
	before.Seen = record.Operations[index].Queued
	before.Operations = record.Operations[:index]
	before.Groups = slices.Clone(record.Groups)
	for _, o := range record.Operations[index:] {
		if g := &before.Groups[o.Group]; !o.IsPointToPoint() && o.Sequence > 0 {
			g.Launched = min(g.Launched, o.Sequence-1)
		}
	}
	return &before
}
