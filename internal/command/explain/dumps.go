package explain

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// clockSlack is how far apart two hosts' clocks may be. A job that hangs waits longer than this for its timeout.
const clockSlack = int64(2 * time.Minute)

// lastLaunch is 0 if the record has no time.
func lastLaunch(r *activity.Record) int64 {
	if len(r.Operations) == 0 {
		return r.Began
	}
	return r.Operations[len(r.Operations)-1].Queued
}

// chooseDumps gives the dumps of the latest job, one for each rank. A dump names no job, and each job overwrites only
// those of the ranks that lived to write one.
func chooseDumps(dumps []*activity.Record) (chosen []*activity.Record, notes []string) {
	var unnumbered []string
	dumps = slices.DeleteFunc(slices.Clone(dumps), func(r *activity.Record) bool {
		if r.Rank == activity.UnknownRank {
			unnumbered = append(unnumbered, filepath.Base(r.Path))
		}
		return r.Rank == activity.UnknownRank
	})
	if len(unnumbered) > 0 {
		notes = append(notes, fmt.Sprintf("Left out, since a dump's name must end in its rank: %s.",
			human.List(unnumbered)))
	}
	if len(dumps) == 0 {
		return nil, notes
	}

	slices.SortStableFunc(dumps, func(a, b *activity.Record) int {
		return cmp.Or(cmp.Compare(lastLaunch(b), lastLaunch(a)), cmp.Compare(countStacks(b), countStacks(a)))
	})
	var old []int
	for _, ofRank := range grouping.By(dumps, func(r *activity.Record) int { return r.Rank }) {
		if isOfAnEarlierJob(ofRank[0], dumps[0]) {
			old = append(old, ofRank[0].Rank)
		} else {
			chosen = append(chosen, ofRank[0])
		}
	}
	if len(old) > 0 {
		slices.Sort(old)
		notes = append(notes, fmt.Sprintf("The dumps of %s are taken to be an earlier job's, by their times or sizes, "+
			"and were left out.", human.Ranks(old)))
	}
	if repeats := len(dumps) - len(chosen) - len(old); repeats > 0 {
		notes = append(notes, fmt.Sprintf("Some ranks have several dumps. Each one's latest was used, and %s not.",
			human.Count(repeats, "other")))
	}
	if settleGroups(chosen) {
		notes = append(notes, "Where no dump lists a group's members, they are taken to be the ranks that used it.")
	}
	return chosen, notes
}

// countStacks tells a pickle from the same dump as JSON, which has no frames.
func countStacks(r *activity.Record) (count int) {
	for i := range r.Operations {
		if r.Operations[i].Stack != nil {
			count++
		}
	}
	return count
}

func isOfAnEarlierJob(r, latest *activity.Record) bool {
	if r.WorldSize > 0 && latest.WorldSize > 0 && r.WorldSize != latest.WorldSize {
		return true
	}
	if latest.WorldSize > 0 && r.Rank >= latest.WorldSize {
		return true
	}
	if len(latest.Operations) == 0 || len(r.Operations) == 0 {
		return r.Seen != 0 && r.Seen < lastLaunch(latest)-clockSlack
	}

	// A job's first collective holds all its ranks, so none of them can have stopped launching much before that.
	const launchSlack = int64(time.Second)
	first := latest.Operations[0].Queued - launchSlack
	if latest.Dropped > 0 {
		first -= clockSlack
	}
	wasWrittenWithIt := r.Seen != 0 && max(r.Seen-latest.Seen, latest.Seen-r.Seen) < int64(5*time.Second)
	hasAWrongClock := wasWrittenWithIt && hasSameCounts(r, latest)
	return lastLaunch(r) < first && !hasAWrongClock
}

// hasSameCounts keeps the dump of a host whose clock is wrong.
func hasSameCounts(a, b *activity.Record) bool {
	launched := map[string]int64{}
	for _, g := range a.Groups {
		launched[g.Name] = g.Launched
	}
	return !slices.ContainsFunc(b.Groups, func(g activity.Group) bool {
		count, isShared := launched[g.Name]
		return isShared && count != g.Launched
	})
}
