package hang

import (
	"math"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// launchedByAll is the last sequence number that every recorded rank of the channel has launched.
func (c *channel) launchedByAll() int64 {
	least := int64(math.MaxInt64)
	for _, l := range c.lines {
		least = min(least, l.launched)
	}
	return least
}

// isComparable reports whether it is known how far each rank has come. A count of collectives is always kept, but a
// peer's last send may have left its ring.
func (c *channel) isComparable() bool {
	hasNone := func(l *line) bool { return l.launched == 0 }
	return c.isNumbered() && (c.pair == nil || !slices.ContainsFunc(c.lines, hasNone))
}

// reopenImpossibleEnds takes back the end of an operation that needs a rank which never launched it. A timeout or an
// abort ends its kernel, which can look like success, and a recorder must at times assume an end.
func (j *job) reopenImpossibleEnds() {
	for _, c := range j.channels {
		if !c.isComparable() {
			continue
		}
		first := c.launchedByAll() + 1
		for _, l := range c.lines {
			o, record := l.numbered(first), l.rank.record
			if o == nil || !o.NeedsAll() && (o.Name != activity.Receive || record.Source != activity.Recorder) {
				continue
			}
			// Running processes are read one after another, so a peer may have launched a short one since.
			if l.closed || record.Life != activity.Running || o.Finished == 0 || o.Duration >= j.longWait() {
				l.finished = min(l.finished, l.search(first))
			}
		}
	}
}

// reopenLongLastOperations takes back the end of an operation in which every rank spent the stall limit, and after
// which none launched anything. An abort is far likelier to have ended it than success.
func (j *job) reopenLongLastOperations() {
	for _, g := range j.groups {
		lines := g.collectives.lines
		isLongAndLast := func(l *line, o *activity.Operation) bool {
			operations := l.rank.record.Operations
			hasEnded := l.closed || l.rank.record.Life == activity.Exited || l.rank.record.Life == activity.Died
			return hasEnded && o != nil && o.Duration >= j.longWait() &&
				o.Finished >= operations[len(operations)-1].Queued
		}
		for position := range lines[0].operations {
			sequence := lines[0].operation(position).Sequence
			if slices.ContainsFunc(lines, func(l *line) bool { return !isLongAndLast(l, l.numbered(sequence)) }) {
				continue
			}
			for _, l := range lines {
				l.finished = min(l.finished, l.search(sequence))
			}
			break
		}
	}
}

// deduceUnfinished decides which operations are unfinished, for the records that show only launches. One is if a peer
// has not launched it, or if it or a peer's comes after an unfinished one.
func (j *job) deduceUnfinished() {
	d := deduction{firstOf: map[*channel]int64{}, frontOf: map[*rank]int{}, lineOf: map[*rank][]*line{}}
	for _, r := range j.ranks {
		if !r.record.LaunchesOnly {
			continue
		}
		d.frontOf[r] = len(r.record.Operations)
		d.lineOf[r] = make([]*line, len(r.record.Operations))
		for _, l := range r.lines {
			l.finished = len(l.operations)
			for _, index := range l.operations {
				d.lineOf[r][index] = l
			}
		}
	}

	for _, c := range j.channels {
		d.unfinishedFrom(c, c.launchedByAll()+1)
	}
	for len(d.queue) > 0 {
		c := d.queue[0]
		d.queue = d.queue[1:]
		for _, l := range c.lines {
			d.holdBack(l, d.firstOf[c])
		}
	}
}

type deduction struct {
	// firstOf is each channel's first unfinished sequence number, and frontOf each rank's first unfinished operation.
	firstOf map[*channel]int64
	frontOf map[*rank]int
	// lineOf has the line of each of a rank's operations.
	lineOf map[*rank][]*line
	queue  []*channel
}

func (d *deduction) unfinishedFrom(c *channel, sequence int64) {
	if first, known := d.firstOf[c]; c.isNumbered() && (!known || sequence < first) {
		d.firstOf[c] = sequence
		d.queue = append(d.queue, c)
	}
}

// holdBack marks a line as unfinished from a sequence number on, and with it all that its rank launched later.
func (d *deduction) holdBack(l *line, sequence int64) {
	r, position := l.rank, l.search(sequence)
	if !r.record.LaunchesOnly || position >= l.finished {
		return
	}
	l.finished = position
	front := int(l.operations[position])
	for index := front; index < d.frontOf[r]; index++ {
		if later := d.lineOf[r][index]; later != nil {
			d.unfinishedFrom(later.channel, r.record.Operations[index].Sequence)
		}
	}
	d.frontOf[r] = min(d.frontOf[r], front)
}
