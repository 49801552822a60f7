package hang

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxRanks is the largest job or group that is believed. It keeps a damaged record from using up the memory.
const maxRanks = activity.MaxRanks

// job is the records, indexed by who must meet whom.
type job struct {
	options  Options
	size     int
	ranks    []*rank // those with a record, in order
	groups   []*group
	channels []*channel
	waits    []*wait
	missing  missingRanks
	// outdated are the ranks whose records were left out, because others finished what those never launched.
	outdated []int
	// latecomers are the ranks whose last launches were left out, because the others had given up by then.
	latecomers []int
	causes     []result.Cause
}

// rank is a process. Its record is nil if it left none.
type rank struct {
	number int
	record *activity.Record
	lines  []*line
	// waits are those that it is in, oldest first. awaitedBy are those that depend on it.
	waits, awaitedBy []*wait
	// front is the index of its oldest unfinished operation, or the number of its operations if there is none.
	front     int
	explained bool
}

type group struct {
	name, description string
	size              int
	members           []int
	byPlace           map[int]*rank
	collectives       *channel
}

// channel is a series of operations in which the same places of a group meet.
type channel struct {
	group *group
	// pair is the sender's place and the receiver's. It is nil for the group's collectives.
	pair  []int
	lines []*line
	// uncounted says that some rank has lost count of the collectives.
	uncounted bool
}

func (c *channel) places() int { return cmp.Or(len(c.pair), c.group.size) }

// line is one rank's part in a channel.
type line struct {
	rank    *rank
	channel *channel
	place   int
	// closed and calling are as in activity.Group.
	closed, calling bool
	// operations are indexes into the record's. Those from position finished on are unfinished.
	operations []int32
	finished   int
	// launched is the sequence number of the last operation, or 0 if that is unknown.
	launched int64
}

func (l *line) operation(position int) *activity.Operation {
	return &l.rank.record.Operations[l.operations[position]]
}

// pending gives the first unfinished operation, or nil if the record has none.
func (l *line) pending() *activity.Operation {
	if l.finished == len(l.operations) {
		return nil
	}
	return l.operation(l.finished)
}

// search gives the position of the first operation whose sequence number is at least the given one.
func (l *line) search(sequence int64) int {
	position, _ := slices.BinarySearchFunc(l.operations, sequence, func(index int32, sequence int64) int {
		return cmp.Compare(l.rank.record.Operations[index].Sequence, sequence)
	})
	return position
}

// numbered gives the operation with a sequence number, or nil if the record does not hold it.
func (l *line) numbered(sequence int64) *activity.Operation {
	position := l.search(sequence)
	if sequence <= 0 || position == len(l.operations) || l.operation(position).Sequence != sequence {
		return nil
	}
	return l.operation(position)
}

// isNumbered reports whether the channel's operations can be matched by their sequence numbers.
func (c *channel) isNumbered() bool {
	if c.pair == nil {
		return !c.uncounted
	}
	return !slices.ContainsFunc(c.lines, func(l *line) bool { return len(l.operations) > 0 && l.launched == 0 })
}
