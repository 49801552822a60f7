package flightrecorder

import (
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// The gaps that a dump can have.
const (
	gapEmpty = "A dump has no entries: either its process launched nothing, or the flight recorder was off. " +
		"TORCH_FR_BUFFER_SIZE=2000 turns it on."
	gapMembers   = "A dump does not list the members of some process groups."
	gapUncounted = "A dump does not show how many collectives were launched in some process groups."
	gapGloo      = "Gloo marks an operation that timed out as it marks one that succeeded, " +
		"and a dump was written more than the timeout after its last launch."
)

// coarsestFileTime is how far a file system may round down the time of a write.
const coarsestFileTime = 2 * time.Second

// record interprets the dump of a rank, whose file was last written at modified.
func (d *dump) record(rank int, modified time.Time) *activity.Record {
	steps := make([]step, len(d.entries))
	var lastLaunch, lastTime int64
	for i := range steps {
		e := &d.entries[i]
		steps[i] = step{entry: e, title: parseTitle(e.title)}
		steps[i].hasNext = i+1 < len(steps) && d.entries[i+1].id == e.id+1
		lastLaunch = max(lastLaunch, e.created)
		lastTime = max(lastTime, e.created, e.started, e.completed)
	}
	histories := d.histories(steps)

	r := &activity.Record{Source: activity.FlightRecorder, Rank: rank}
	if written := modified.UnixNano(); written >= lastTime-int64(coarsestFileTime) {
		r.Seen = max(written, lastTime)
	}
	if i := slices.IndexFunc(histories, (*history).isDefault); i >= 0 {
		r.WorldSize = histories[i].group.Size
	}
	if r.WorldSize > 0 && rank >= r.WorldSize {
		// The name ends in some other number, such as a process id.
		r.Rank = activity.UnknownRank
	}

	hasHoles, activeOnly := d.hasHoles(), d.isActiveOnly()
	for i, h := range histories {
		h.locate(r.Rank)
		if len(h.steps) == 0 {
			h.countByStatus()
		} else {
			h.launches = splitLaunches(h.steps)
			for _, l := range h.launches {
				l.makeOperations(l[0] == &steps[0] && l[0].id > 0)
			}
			h.failAborted(lastLaunch)
			h.completeUnwatched(activeOnly)
			h.number(hasHoles)
			h.finishOperations(i)
		}
		r.Groups = append(r.Groups, h.group)
	}

	r.Operations = keptOperations(steps)
	r.Dropped = d.dropped(histories)
	if r.Dropped == 0 && len(steps) > 0 {
		r.Began = steps[0].created
	}
	r.Gaps = gaps(r, steps)
	return r
}

// hasHoles reports whether entries are missing between the first and the last.
func (d *dump) hasHoles() bool {
	n := len(d.entries)
	return n > 0 && d.entries[n-1].id-d.entries[0].id != int64(n-1)
}

// isActiveOnly reports whether the dump may have been made with onlyActive, which leaves out completed entries.
func (d *dump) isActiveOnly() bool {
	return !slices.ContainsFunc(d.entries, func(e entry) bool { return e.state == "completed" })
}

// finishOperations ties the operations to the group at an index, and gives stacks to the unfinished, and to the last
// that has one.
func (h *history) finishOperations(index int) {
	hasStack := false
	for _, s := range slices.Backward(h.steps) {
		if !s.isKept {
			continue
		}
		s.operation.Group = int32(index)
		if (!hasStack || s.operation.State != activity.Completed) && s.frames != nil {
			s.operation.Stack = sharedStack(s.frames())
		}
		hasStack = hasStack || s.operation.Stack != nil
	}
}

func keptOperations(steps []step) []activity.Operation {
	count := 0
	for i := range steps {
		if steps[i].isKept {
			count++
		}
	}
	operations := make([]activity.Operation, 0, count)
	for i := range steps {
		if steps[i].isKept {
			operations = append(operations, steps[i].operation)
		}
	}
	return operations
}

// dropped counts what came before the dump's operations. A reset starts the entries' ids again, but not the groups'
// counts, so it takes the larger of the two figures.
func (d *dump) dropped(histories []*history) int64 {
	var byID, byCount int64
	if n := len(d.entries); n > 0 {
		byID = d.entries[n-1].id + 1
	}
	for _, h := range histories {
		byID -= int64(len(h.steps))
		if len(h.steps) > 0 {
			byCount += max(h.steps[0].operations-1, 0)
		} else {
			byCount += h.group.Launched
		}
	}
	return max(byID, byCount, 0)
}

func gaps(r *activity.Record, steps []step) []string {
	var gaps []string
	if len(steps) == 0 && r.Dropped == 0 {
		gaps = append(gaps, gapEmpty)
	}
	if slices.ContainsFunc(r.Groups, func(g activity.Group) bool { return g.Members == nil }) {
		gaps = append(gaps, gapMembers)
	}
	if slices.ContainsFunc(r.Groups, func(g activity.Group) bool { return g.Uncounted }) {
		gaps = append(gaps, gapUncounted)
	}
	if n := len(steps); n > 0 && steps[n-1].title.isGloo && steps[n-1].retired && steps[n-1].isOverdue(r.Seen) {
		gaps = append(gaps, gapGloo)
	}
	return gaps
}
