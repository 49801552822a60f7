package recording

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// This file decides how far each of a group's operations has come. It leans on one fact: a communicator's kernels run
// in the order of their launch, though the operations within one kernel may end in any order.

// entry is an operation with the slot that it came from.
type entry struct {
	*activity.Operation
	slot *slot
	// finished is when NCCL last reported on it, in nanoseconds since 1970.
	finished int64
}

// endSeen reports whether NCCL has reported the end, and can be believed.
func (e entry) endSeen() bool { return e.slot.allStopped() && e.slot.reports <= reportsSomeEarly }

// doubts are the ways in which NCCL's reports fell short.
type doubts struct{ unseenEnds, earlyEnds, wrongTimes bool }

// settle sets the states and times of one group's operations.
func (d *doubts) settle(entries []entry, closed bool) {
	over := launchesKnownOver(entries)
	var oldestUnfinished *slot
	for i, e := range entries {
		waitsBehind := oldestUnfinished != nil &&
			(e.slot.launch != oldestUnfinished.launch || e.slot.reports == reportsNone)
		switch {
		case e.endSeen():
			e.State = activity.Completed
			e.Finished = e.finished
		case i < over:
			e.State = activity.Completed
			d.earlyEnds = d.earlyEnds || e.slot.reports == reportsAllEarly
		case waitsBehind:
			e.State = activity.Launched
		case e.slot.allStopped():
			e.State = activity.Completed
			d.earlyEnds = true
		case e.slot.reports == reportsNone:
			e.State = activity.Completed
			d.unseenEnds = true
		case e.slot.started > 0:
			e.State = activity.Started
		}
		if e.State == activity.Completed {
			continue
		}
		if oldestUnfinished == nil {
			oldestUnfinished = e.slot
		}
		if closed {
			e.State = activity.Failed
		}
	}
	d.setGPUTimes(entries)
	markBatchedReceives(entries)
}

// markBatchedReceives finds the receives that ended together with another operation of their kernel. Those that share
// a channel are all reported to end with its first thread, which sends if any does.
func markBatchedReceives(entries []entry) {
	const together = int64(5 * time.Microsecond)
	for len(entries) > 0 {
		count := 1
		for count < len(entries) && entries[count].slot.launch == entries[0].slot.launch {
			count++
		}
		ended := slices.DeleteFunc(slices.Clone(entries[:count]), func(e entry) bool { return !e.endSeen() })
		slices.SortFunc(ended, func(a, b entry) int { return cmp.Compare(a.slot.gpuEnd, b.slot.gpuEnd) })
		for i := 1; i < len(ended); i++ {
			if ended[i].slot.gpuEnd-ended[i-1].slot.gpuEnd > together {
				continue
			}
			for _, e := range ended[i-1 : i+1] {
				e.EndsEarly = e.EndsEarly || e.Name == activity.Receive
			}
		}
		entries = entries[count:]
	}
}

// launchesKnownOver counts the first operations, which must be over because one of a later launch is.
func launchesKnownOver(entries []entry) int {
	for i, e := range slices.Backward(entries) {
		if !e.endSeen() {
			continue
		}
		for i > 0 && entries[i-1].slot.launch == e.slot.launch {
			i--
		}
		return i
	}
	return 0
}

// setGPUTimes leaves out the times that break the order of the launches. The GPU keeps those of the last 64 operations
// on a channel, and when NCCL falls further behind it reports a later one's, with no sign of it.
func (d *doubts) setGPUTimes(entries []entry) {
	timed := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
		hasBegun := e.slot.started > 0 && e.State != activity.Launched && e.slot.reports == reportsTrue
		return !hasBegun && !e.endSeen()
	})

	// ceilings[i] is the earliest start among the launches after that of timed[i].
	ceilings := make([]int64, len(timed))
	earliest, ceiling := int64(math.MaxInt64), int64(math.MaxInt64)
	for i, e := range slices.Backward(timed) {
		if i+1 < len(timed) && timed[i+1].slot.launch != e.slot.launch {
			ceiling = earliest
		}
		ceilings[i] = ceiling
		earliest = min(earliest, e.slot.gpuStart)
	}

	var latest, floor int64
	for i, e := range timed {
		if i > 0 && timed[i-1].slot.launch != e.slot.launch {
			floor = latest
		}
		start := e.slot.gpuStart
		latest = max(latest, start)
		if start <= floor || start >= ceilings[i] || e.endSeen() && e.slot.gpuEnd < start {
			d.wrongTimes = true
			continue
		}
		e.GPUStart = start
		if e.endSeen() {
			e.Duration = time.Duration(e.slot.gpuEnd - start)
		}
	}
}
