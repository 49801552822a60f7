package joblog

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
)

// records gives what the watchdogs say of each rank, or nil where a judge of waits could be misled by them.
//
// A log does not list a group's members, so they are of one group of all ranks. They leave out the ranks that timed out
// only in other groups. waited are all that timed out, sorted.
func (f *failure) records(groups []*group, waited []int) []*activity.Record {
	g := f.decidingGroup(groups, waited)
	if g == nil {
		return nil
	}
	elsewhere := grouping.Without(waited, ranksOf(g.failures))

	members := f.ranksOtherThan(nil)
	timeouts := map[int]*work{}
	names := map[int]string{}
	for _, e := range g.failures {
		timeouts[e.rank] = e.work
		names[e.work.sequence] = operationName(e.work.operation)
	}

	var records []*activity.Record
	for _, rank := range grouping.Without(members, elsewhere) {
		e := g.counts[rank]
		if e == nil {
			continue
		}
		record := &activity.Record{
			Source:    activity.Log,
			Path:      e.log.path,
			Rank:      rank,
			WorldSize: f.worldSize,
			Host:      f.hosts[rank],
			Groups: []activity.Group{{
				Name: g.name, Size: f.worldSize, Place: rank, Members: members, Launched: int64(e.work.enqueued),
			}},
			Dropped: int64(e.work.completed),
		}

		oldest := activity.Operation{Sequence: int64(e.work.completed + 1), Bytes: -1, Peer: -1}
		if timeout := timeouts[rank]; timeout != nil {
			oldest.Sequence = int64(timeout.sequence)
			oldest.State = activity.Failed
			// From PyTorch 2.4 a send has a count of its own, which may be the last one that was enqueued.
			record.Groups[0].Launched = max(oldest.Sequence, record.Groups[0].Launched)
			record.Dropped = oldest.Sequence - 1
		}
		if oldest.Sequence <= record.Groups[0].Launched {
			oldest.Name = names[int(oldest.Sequence)]
			if oldest.Name == "" {
				return nil // The rank is in an operation that no line describes.
			}
			record.Operations = []activity.Operation{oldest}
		}
		records = append(records, record)
	}
	return records
}

// decidingGroup gives the group of all ranks whose counts can be judged, or nil.
func (f *failure) decidingGroup(groups []*group, waited []int) *group {
	for _, g := range groups {
		isOther := func(e *event) bool { return !isCollective(e.work.operation) }
		if !g.named || !g.isInOrder() || slices.ContainsFunc(g.failures, isOther) {
			continue
		}
		if len(groups) == 1 && f.isCovered(g) || g.name == defaultGroup && f.hasOneIdleRank(g, waited) {
			return g
		}
	}
	return nil
}

// hasOneIdleRank reports whether one rank is behind, and every other is known to have waited. Where there are waits in
// several groups, any second rank that is behind may be in one of them, with its timeout yet to come.
func (f *failure) hasOneIdleRank(g *group, waited []int) bool {
	mayBeIdle := slices.DeleteFunc(f.ranksOtherThan(waited), func(rank int) bool {
		e := g.counts[rank]
		return e != nil && e.work.enqueued > e.work.completed
	})
	return len(mayBeIdle) == 1 && slices.Equal(mayBeIdle, g.behind(waited))
}

// isCovered reports whether the ranks that printed no counts are few enough for their silence to mean something.
// A launcher stops ranks before their watchdogs fire, and may pass on only some ranks' output.
func (f *failure) isCovered(g *group) bool {
	var silent []int
	for rank := range f.worldSize {
		if g.counts[rank] == nil {
			silent = append(silent, rank)
		}
	}
	behind := len(g.behind(ranksOf(g.failures))) > 0
	switch {
	case len(silent) == 0:
		// Beyond the highest rank in the log there may be others.
		return f.sizeStated || behind
	case behind:
		return false
	case len(silent) == 1:
		return len(g.failures) >= 2
	}
	// One host that is silent among several is lost or hung. Another group may rightly leave a host out.
	onHost := f.ranksOn(f.hosts[silent[0]])
	return g.name == defaultGroup && len(f.named) > 2 && slices.Equal(silent, onHost)
}
