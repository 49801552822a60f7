package recording

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// This file turns a snapshot into a record.

// record describes the process, which exists still if locked is set.
func (s *snapshot) record(locked bool) *activity.Record {
	h := &s.header
	r := &activity.Record{
		Source:       activity.Recorder,
		Job:          text(h.Job[:]),
		Rank:         int(h.Rank),
		WorldSize:    int(h.WorldSize),
		Host:         text(h.Host[:]),
		Node:         text(h.Node[:]),
		PID:          int(h.PID),
		GPU:          h.gpu(),
		Life:         activity.Died,
		Began:        h.Began,
		Seen:         h.Heartbeat + h.ClockOffset,
		LaunchesOnly: h.LaunchesOnly != 0,
	}
	switch {
	case locked:
		r.Life = activity.Running
	case h.Exited != 0:
		r.Life = activity.Exited
	}

	for _, g := range s.groups {
		r.Groups = append(r.Groups, activity.Group{
			Name:        fmt.Sprintf("%#x", g.Hash),
			Description: text(g.Name[:]),
			Size:        int(g.Size),
			Place:       int(g.Place),
			Launched:    g.Collectives,
			Uncounted:   g.Uncounted != 0,
			Calling:     g.Calls == g.ReportedCalls+1,
			Closed:      g.Closed != 0,
		})
	}
	var doubts doubts
	for group, entries := range s.addOperations(r) {
		if !r.LaunchesOnly {
			doubts.settle(entries, r.Groups[group].Closed)
		}
	}
	for i := range r.Operations {
		r.Seen = max(r.Seen, r.Operations[i].Queued, r.Operations[i].Finished)
	}
	r.Dropped = max(0, h.Tickets-h.SpareTickets-int64(len(r.Operations)))

	wrongRank := hasMoreProcessesThanRanks(r)
	if wrongRank {
		r.Rank = activity.UnknownRank
		r.WorldSize = 0
	}
	r.Gaps = s.gaps(doubts, wrongRank)
	return r
}

// addOperations adds every operation as launched, and returns those of each group.
func (s *snapshot) addOperations(r *activity.Record) [][]entry {
	indexOf := map[uint32]int32{}
	for i, g := range s.groups {
		indexOf[g.ID] = int32(i)
	}
	entries := make([][]entry, len(s.groups))
	r.Operations = make([]activity.Operation, 0, len(s.slots)) // The entries point into it, so it must not move.
	for i := range s.slots {
		slot := &s.slots[i]
		index, known := indexOf[slot.group]
		if !known { // Its communicator has been closed, and another has taken the group's slot.
			continue
		}
		group := &r.Groups[index]
		if !slot.fits(group.Size) {
			s.damaged = true
			continue
		}
		r.Operations = append(r.Operations, activity.Operation{
			Name:      kindNames[slot.kind],
			Type:      typeNames[slot.elementType],
			Bytes:     slot.bytes,
			Sequence:  slot.sequence,
			Queued:    slot.queued + s.header.ClockOffset,
			Group:     index,
			Peer:      slot.peer,
			EndsEarly: slot.endsEarly,
		})
		operation := &r.Operations[len(r.Operations)-1]
		if !operation.IsPointToPoint() {
			group.Launched = max(group.Launched, slot.sequence)
			if group.Uncounted {
				operation.Sequence = 0
			}
		}
		entries[index] = append(entries[index], entry{operation, slot, slot.finished + s.header.ClockOffset})
	}
	return entries
}

// hasMoreProcessesThanRanks reports whether a communicator is too large for the launcher's count of processes. That is
// so when a launched process starts the workers itself, and they all inherit its rank.
func hasMoreProcessesThanRanks(r *activity.Record) bool {
	places := map[string]int{}
	for _, g := range r.Groups {
		places[g.Name]++
	}
	for _, g := range r.Groups {
		if r.WorldSize > 0 && g.Size > r.WorldSize*places[g.Name] {
			return true
		}
	}
	return false
}

func (s *snapshot) gaps(doubts doubts, wrongRank bool) []string {
	var sentences []string
	for _, gap := range []struct {
		holds    bool
		sentence string
	}{
		{s.cut, "The recording is cut short, so any of its operations may be missing."},
		{s.damaged, "Some of the recording's operations are damaged, and are left out."},
		{s.header.Gaps&gapCommunicator != 0, "The recorder had no room for some communicators."},
		{
			s.header.Gaps&gapUnfinished != 0,
			"More operations were queued than the recorder's ring holds. Raise NCCLRUN_RECORDER_OPERATIONS.",
		},
		{s.header.Gaps&gapGraph != 0, "Without GPU times, the recorder cannot count the operations of CUDA graphs."},
		{
			s.unreportedCalls,
			"NCCL reported no launch for some collectives, as for one that is still connecting, one on symmetric " +
				"memory or a copy engine, and in 2.29 and 2.30 a broadcast.",
		},
		{doubts.unseenEnds, "NCCL did not report the end of some operations, which are taken as finished."},
		{
			doubts.earlyEnds,
			"NCCL before 2.31 reports some operations as finished too early, after an all-to-all or once graphs " +
				"mix with plain calls, so a rank that waits may seem idle.",
		},
		{doubts.wrongTimes, "NCCL gave some operations the GPU times of others, and those times are left out."},
		{wrongRank, "The launcher's rank is ignored, since a communicator has more ranks than the launcher started."},
	} {
		if gap.holds {
			sentences = append(sentences, gap.sentence)
		}
	}
	return sentences
}
