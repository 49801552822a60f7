package simjob

import (
	"reflect"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// Mimics reports whether a job that a fault stopped would have left the same records with no such fault, if the rival
// had hung or been killed instead. The rival is a rank whose file is lost. No judge can be right about both jobs.
//
// Every operation must be the same, to the nanosecond. Only the moment at which the records are read may differ.
func Mimics(config Config, rival int) bool {
	all := func(int) bool { return true }
	j := newJob(config)
	original, _ := j.placeFault(j.execute(noFault(), func(rank int) bool { return rank == j.culprit }))
	stopped := j.execute(original, all)
	faults := stopped.ranks[rival].waysToStop()
	records, missing := stopped.records()
	if rival == j.culprit || !slices.Contains(missing, rival) {
		return false
	}

	other := *j
	other.culprit = rival
	return slices.ContainsFunc(faults, func(f fault) bool { return other.execute(f, all).leaves(records) })
}

// waysToStop gives the faults that would stop the rank where it stands: a hang before any of its unfinished kernels
// that has calls, or its death just after its last operation.
func (k *rank) waysToStop() (faults []fault) {
	for position := max(0, k.launched-lead); position < k.launched; position++ {
		if kernel := &k.kernels[position%lead]; kernel.finished == never && len(kernel.calls) > 0 {
			hang := noFault()
			hang.hangsAt = position
			faults = append(faults, hang)
		}
	}
	kill := noFault()
	kill.killedAt = 0
	for _, op := range k.operations {
		if op.Finished != never {
			kill.killedAt = max(kill.killedAt, op.Finished+1)
		}
	}
	return slices.Insert(faults, min(1, len(faults)), kill)
}

// leaves reports whether the run gives those ranks those records.
func (r *run) leaves(records []*activity.Record) bool {
	members := map[string][]int{}
	return !slices.ContainsFunc(records, func(want *activity.Record) bool {
		got := r.record(&r.ranks[want.Rank], members)
		got.Seen = want.Seen
		return !slices.Equal(got.Operations, want.Operations) || got.Life != want.Life ||
			!reflect.DeepEqual(got.Groups, want.Groups)
	})
}
