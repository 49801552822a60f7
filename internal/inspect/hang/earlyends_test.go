package hang

import (
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/simjob"
)

func TestAHangUnderNVLSNeverPassesInSilence(t *testing.T) {
	for _, fault := range []simjob.Fault{simjob.Hang, simjob.NeverFinishes, simjob.WrongSize} {
		for seed := range uint64(20) {
			records, _ := simjob.Run(simjob.Config{
				Seed: seed, Layout: simjob.Layout{Tensor: 8}, Fault: fault, Trees: true, CulpritMissing: seed%2 == 0,
			})
			if len(Judge(records, Options{Stall: 10 * time.Second}).Causes) == 0 {
				t.Errorf("%s, seed %d: nothing was found", fault, seed)
			}
		}
	}
}

// Rank 3's file is lost, and rank 0 still has a send that has left its peer's ring.
func TestAPauseAfterATreeBlamesNoLostFile(t *testing.T) {
	for _, life := range []activity.Life{activity.Running, activity.Exited} {
		var records []*activity.Record
		for rank := range 3 {
			r := &activity.Record{
				Source: activity.Recorder, Rank: rank, WorldSize: 4, Life: life, Dropped: 100, Seen: int64(time.Minute),
				Groups: []activity.Group{{Name: "world", Size: 4, Place: rank}},
			}
			if rank == 0 {
				r.Operations = []activity.Operation{
					{Name: activity.Send, Sequence: 1, Peer: 1, State: activity.Completed, Queued: 1, Finished: 2},
				}
			}
			r.Operations = append(r.Operations, activity.Operation{
				Name: activity.AllReduce, Sequence: 101, Peer: -1, State: activity.Completed, EndsEarly: true,
				Queued: 3, Finished: 4,
			})
			records = append(records, r)
		}
		for _, cause := range Judge(records, Options{Stall: 10 * time.Second}).Causes {
			if life == activity.Exited || cause.Severity == result.Error || len(cause.Ranks) > 0 {
				t.Errorf("life %d: %+v", life, cause)
			}
		}
	}
}
