package ras

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// Includes reports whether a record from another source is that of one of the job's processes. RAS knows hosts only by
// address, so it goes by the pid and by a place in a communicator, whose hash no other job has.
//
// A report in text lists no processes, and names only the communicators that have problems, so it goes by those alone.
func (l *Look) Includes(record *activity.Record) bool {
	places := map[string][]int{}
	for _, group := range record.Groups {
		name := commName(group.Name)
		places[name] = append(places[name], group.Place)
	}

	if l.Format == formatText {
		for communicator := range l.progress {
			if places[communicator] != nil {
				return true
			}
		}
		return false
	}
	return slices.ContainsFunc(l.comms, func(comm jsonComm) bool {
		own := places[comm.name()]
		return own != nil && slices.ContainsFunc(comm.Ranks, func(rank jsonRank) bool {
			return rank.PID == record.PID && slices.Contains(own, rank.Rank)
		})
	})
}

// StoodStill reports whether RAS saw no movement in one of a record's communicators. The look must have been judged.
func (l *Look) StoodStill(record *activity.Record) bool {
	return slices.ContainsFunc(record.Groups, func(group activity.Group) bool { return l.still[commName(group.Name)] })
}
