package joblog

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// records gives what the watchdogs say of each rank, or nil where a judge of waits could be misled by them.
//
// A log does not list a group's members, so the timeouts must all be in collectives of one group of all ranks.
func (f *failure) records(groups []*group) []*activity.Record {
	if len(groups) != 1 || !groups[0].named || !groups[0].isInOrder() {
		return nil
	}
	g := groups[0]
	if slices.ContainsFunc(g.timeouts, func(e *event) bool { return !isCollective(e.work.operation) }) ||
		!f.isCovered(g) {
		return nil
	}

	members := f.ranksOtherThan(nil)
	timeouts := map[int]*work{}
	names := map[int]string{}
	for _, e := range g.timeouts {
		timeouts[e.rank] = e.work
		names[e.work.sequence] = operationName(e.work.operation)
	}

	var records []*activity.Record
	for _, rank := range members {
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

// isCovered reports whether the ranks that printed no counts are few enough for their silence to mean something.
// A launcher stops ranks before their watchdogs fire, and may pass on only some ranks' output.
func (f *failure) isCovered(g *group) bool {
	var silent []int
	for rank := range f.worldSize {
		if g.counts[rank] == nil {
			silent = append(silent, rank)
		}
	}
	behind := len(g.behind()) > 0
	switch {
	case len(silent) == 0:
		// Beyond the highest rank in the log there may be others.
		return f.sizeStated || behind
	case behind:
		return false
	case len(silent) == 1:
		return len(g.timeouts) >= 2
	}
	// One host that is silent among several is lost or hung. Another group may rightly leave a host out.
	onHost := f.ranksOn(f.hosts[silent[0]])
	return g.name == defaultGroup && len(f.named) > 2 && slices.Equal(silent, onHost)
}
