package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxPastFaults is how many faults that have passed are kept as notes.
const maxPastFaults = 10

// faults is what a watch has found so far. It tells each fault once, and holds a hang until the job moves again.
type faults struct {
	current []result.Cause
	// stoodAt has how far each rank had come when the current hang was last seen.
	stoodAt map[int]progress
	// past has a note for each fault that went away.
	past []string
}

// progress counts the operations that a rank has launched, and those up to the last that finished.
type progress struct{ launched, finished int64 }

func progressOf(r *activity.Record) progress {
	finished := len(r.Operations)
	for finished > 0 && !r.LaunchesOnly && r.Operations[finished-1].State != activity.Completed {
		finished--
	}
	return progress{launched: r.Dropped + int64(len(r.Operations)), finished: r.Dropped + int64(finished)}
}

func isAHang(cause result.Cause) bool {
	return cause.LostSeconds == 0 && cause.Severity == result.Error
}

// isSameFault takes any two hangs of the same ranks for one, since the waits change shape as their ranks time out.
func isSameFault(a, b result.Cause) bool {
	return slices.Equal(a.Ranks, b.Ranks) && (a.Kind == b.Kind || isAHang(a) && isAHang(b))
}

// update takes a look's causes, and leaves those that now hold in f.current. It gives those that have not been told,
// and those that have passed.
func (f *faults) update(
	causes []result.Cause, records []*activity.Record, now time.Time,
) (fresh, passed []result.Cause) {
	first := slices.IndexFunc(f.current, isAHang)
	stillHangs := first >= 0 && !f.hasMoved(f.current[first], records)
	if stillHangs && !goesOnIn(f.current[first], causes) {
		causes = slices.Concat(f.current[first:first+1], slices.DeleteFunc(slices.Clone(causes), isAHang))
	} else if slices.ContainsFunc(causes, isAHang) {
		f.stoodAt = map[int]progress{}
		for _, r := range records {
			f.stoodAt[r.Rank] = progressOf(r)
		}
	}

	for _, cause := range causes {
		isTold := func(c result.Cause) bool {
			return isSameFault(c, cause) && c.Severity == cause.Severity && len(c.Parts) == len(cause.Parts)
		}
		if !slices.ContainsFunc(f.current, isTold) {
			fresh = append(fresh, cause)
		}
	}
	for _, earlier := range f.current {
		remains := slices.ContainsFunc(causes, func(c result.Cause) bool { return isSameFault(c, earlier) })
		// A hang, or a warning of one, may give way to a better account of it.
		isReplaced := earlier.LostSeconds == 0 && (stillHangs || !isAHang(earlier)) &&
			slices.ContainsFunc(causes, func(c result.Cause) bool { return c.LostSeconds == 0 })
		if !remains && !isReplaced {
			passed = append(passed, earlier)
			f.past = append(f.past, fmt.Sprintf("Until %s, %s.", now.Format(time.DateTime), earlier.Summary))
		}
	}
	f.past = f.past[max(0, len(f.past)-maxPastFaults):]
	f.current = causes
	return fresh, passed
}

// goesOnIn reports whether some causes have a hang that is no worse an account than an earlier one. Once a culprit is
// known, one that names only its victims shows how they gave up.
func goesOnIn(earlier result.Cause, causes []result.Cause) bool {
	return slices.ContainsFunc(causes, func(c result.Cause) bool {
		return isAHang(c) && (len(earlier.Ranks) == 0 || len(othersAmong(earlier.Waiting, c.Ranks)) > 0)
	})
}

// hasMoved reports whether a hang's culprits are at work again, or if they have no records, all that waited.
func (f *faults) hasMoved(hang result.Cause, records []*activity.Record) bool {
	among := func(ranks []int) []*activity.Record {
		return slices.DeleteFunc(slices.Clone(records), func(r *activity.Record) bool {
			_, found := slices.BinarySearch(ranks, r.Rank)
			return !found
		})
	}
	witnesses := among(hang.Ranks)
	if len(witnesses) == 0 {
		witnesses = among(hang.Waiting)
	}
	return len(witnesses) > 0 && !slices.ContainsFunc(witnesses, f.standsStill)
}

// standsStill takes a launch for work only from a rank that was idle. One whose kernel is aborted launches again too.
func (f *faults) standsStill(r *activity.Record) bool {
	before, now := f.stoodAt[r.Rank], progressOf(r)
	switch {
	case before.finished == before.launched:
		return now.launched == before.launched
	case r.Life == activity.Exited && now.finished == now.launched:
		return false
	}
	return now.finished <= before.launched
}
