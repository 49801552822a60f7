package hang

import (
	"cmp"
	"math"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// wait is the first unfinished operation of a channel.
type wait struct {
	channel *channel
	// sequence is 0 if the channel's operations have no numbers.
	sequence int64
	// inside are the lines that wait in it. Of the others, absent have not launched it, and past wait in a later one.
	inside, absent, past []*line
	// unrecorded is how many of its places have no record.
	unrecorded int
	// held says that something other than the operation itself may keep it from finishing.
	held      bool
	explained bool
}

// operation is what the first rank inside launched. It is nil if the records have only counts.
func (w *wait) operation() *activity.Operation { return w.inside[0].pending() }

func (j *job) findWaits() {
	j.reopenImpossibleEnds()
	j.reopenEarlyEnds()
	j.reopenLongLastOperations()
	j.deduceUnfinished()

	for _, r := range j.ranks {
		r.front = len(r.record.Operations)
	}
	for _, c := range j.channels {
		if w := c.firstWait(); w != nil && (!w.endedWithItsRanks() || w.duration() >= j.longWait()) {
			j.waits = append(j.waits, w)
		}
	}

	// A rank's waits are listed oldest first, so that following the first of each leads along the likeliest path.
	type entry struct {
		line *line
		wait *wait
	}
	var entries []entry
	for _, w := range j.waits {
		for _, l := range slices.Concat(w.inside, w.past) {
			entries = append(entries, entry{line: l, wait: w})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Compare(a.line.pendingIndex(), b.line.pendingIndex())
	})
	for _, e := range entries {
		r := e.line.rank
		r.waits = append(r.waits, e.wait)
		r.front = min(r.front, e.line.pendingIndex())
	}

	for _, w := range j.waits {
		for _, l := range w.dependsOn() {
			l.rank.awaitedBy = append(l.rank.awaitedBy, w)
		}
	}
	j.markHeld()
}

// pendingIndex is the index in the record of the first unfinished operation, or the number of all if there is none.
func (l *line) pendingIndex() int {
	if l.finished == len(l.operations) {
		return len(l.rank.record.Operations)
	}
	return int(l.operations[l.finished])
}

// waitsIn gives the sequence number of the line's first unfinished operation. common is launchedByAll.
func (l *line) waitsIn(common int64) (sequence int64, waits bool) {
	if o := l.pending(); o != nil {
		return o.Sequence, true
	}
	hasOnlyACount := l.rank.record.LaunchesOnly && len(l.operations) == 0
	return common + 1, hasOnlyACount && l.launched > common
}

func (c *channel) firstWait() *wait {
	common := c.launchedByAll()
	w := &wait{channel: c, sequence: math.MaxInt64, unrecorded: c.places() - len(c.lines)}
	for _, l := range c.lines {
		if sequence, waits := l.waitsIn(common); waits {
			w.sequence = min(w.sequence, sequence)
		}
	}
	if w.sequence == math.MaxInt64 {
		return nil
	}
	if !c.isNumbered() {
		w.sequence = 0
	}

	for _, l := range c.lines {
		sequence, waits := l.waitsIn(common)
		switch {
		case waits && (sequence == w.sequence || w.sequence == 0):
			w.inside = append(w.inside, l)
		case waits:
			w.past = append(w.past, l)
		case l.launched < w.sequence || w.sequence == 0:
			w.absent = append(w.absent, l)
		}
	}
	return w
}

// endedWithItsRanks holds for the last operations of a healthy job, whose ranks can exit before their ends are seen.
func (w *wait) endedWithItsRanks() bool {
	return len(w.absent) == 0 && !w.hasFailed() &&
		!slices.ContainsFunc(w.inside, func(l *line) bool { return l.rank.record.Life != activity.Exited })
}

// dependsOn gives the absent lines. If there are none, it gives those inside, which may be held up by other waits.
func (w *wait) dependsOn() []*line {
	if len(w.absent) > 0 {
		return w.absent
	}
	return w.inside
}

// hasArrived reports whether the rank's GPU has come to the line's unfinished operation, and not only queued it.
// A batch of sends and receives starts together. Where only launches are seen, any that follow each other may be one.
func (l *line) hasArrived() bool {
	r, index := l.rank, l.pendingIndex()
	if l.pending() == nil || l.pending().State != activity.Launched || index == r.front {
		return true
	}
	if !r.record.LaunchesOnly {
		return l.channel.pair != nil && l.pending().Queued == r.record.Operations[r.front].Queued
	}
	isCollective := func(o activity.Operation) bool { return !o.IsPointToPoint() }
	return !slices.ContainsFunc(r.record.Operations[r.front:index+1], isCollective)
}

// allArrived reports whether every recorded rank has come to the operation.
func (w *wait) allArrived() bool {
	return len(w.absent) == 0 && !slices.ContainsFunc(w.inside, func(l *line) bool { return !l.hasArrived() })
}

// markHeld finds the waits that lack a rank, and those that are batched with one that does.
func (j *job) markHeld() {
	var queue []*wait
	for _, w := range j.waits {
		if w.unrecorded > 0 || !w.allArrived() {
			w.held = true
			queue = append(queue, w)
		}
	}

	seen := map[*rank]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, l := range queue[0].inside {
			if l.channel.pair == nil || seen[l.rank] || !l.hasArrived() {
				continue
			}
			seen[l.rank] = true
			for _, other := range l.rank.waits {
				if other.channel.pair != nil && !other.held {
					other.held = true
					queue = append(queue, other)
				}
			}
		}
	}
}

// explain marks as explained some waits and ranks, and all that depends on them. It gives the sorted numbers of the
// other ranks that it reached.
func explain(waits []*wait, culprits []*rank) (waiting []int) {
	queue := slices.Clone(waits)
	for _, r := range culprits {
		r.explained = true
		queue = append(queue, r.awaitedBy...)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		w := queue[0]
		if w.explained {
			continue
		}
		w.explained = true
		for _, l := range slices.Concat(w.inside, w.past) {
			if !l.rank.explained {
				l.rank.explained = true
				waiting = append(waiting, l.rank.number)
				queue = append(queue, l.rank.awaitedBy...)
			}
		}
	}
	slices.Sort(waiting)
	return waiting
}
