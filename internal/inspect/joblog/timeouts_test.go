package joblog

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

func TestTimeouts(t *testing.T) {
	smaller := func(rank int) string { return timesOutIn(rank, rank, worldPrefix(rank), "ALLREDUCE", 1) }
	// Before PyTorch 2.5 these are two groups, each the first that its processes made.
	local := func(rank int) string {
		return timesOutIn(rank, rank%2, fmt.Sprintf("[PG 1 Rank %d] ", rank%2), "ALLREDUCE", 1+rank/2)
	}
	uneven := func(rank int) string { return timesOutIn(rank, rank, worldPrefix(rank), "ALLTOALL_BASE", rank) }
	checkScenarios(t, map[string]scenario{
		"a rank that is behind": {
			files: one(starts(4), each(0, 3, timesOut), dumps(3, 40, 40), exits(0, -6)),
			want:  outcome{Kind: Timeout, Waiting: []int{0, 1, 2}},
			words: []string{"after 10m0s", "Rank 3 had not launched that far", "docs/flight-recorder.md"},
		},
		"another size": {
			files: one(starts(4), each(0, 3, timesOut), smaller(3)),
			want:  origin(Mismatch, 3, 0, 1, 2),
			words: []string{"called all_reduce of 1 element where ranks 0-2 called all_reduce of 1024 elements"},
		},
		"no majority": {
			files: one(timesOut(0), smaller(1)),
			want:  outcome{Kind: Mismatch, Conclusive: true, Waiting: []int{0, 1}},
		},
		"two groups with one number": {
			files: one(each(0, 3, local)),
			want:  outcome{Kind: Timeout, Waiting: []int{0, 1, 2}},
		},
		"a timeout's line with the place in another group": {
			files: one(timesOut(0), timesOutIn(3, 1, worldPrefix(3), "ALLREDUCE", 1024)),
			want:  outcome{Kind: Timeout, Waiting: []int{0, 3}},
			words: []string{"Ranks 0, 3 waited in all_reduce 41 of the default group"},
		},
		"sizes that may differ": {
			files: one(each(0, 3, uneven)),
			want:  outcome{Kind: Timeout, Waiting: []int{0, 1, 2}},
		},
		"a start that some host missed": {
			files: one(bareTraceback("torch.distributed.DistStoreError: Timed out after 601 seconds waiting for "+
				"clients. 3/4 clients joined."), exits(0, 1)),
			want:  outcome{Kind: Timeout},
			words: []string{"MASTER_ADDR"},
		},
	})
}

func TestRecordsSayHowFarEachRankCame(t *testing.T) {
	records := judgeTexts(t, starts(3)+timesOut(0)+dumps(1, 41, 40)+dumps(2, 40, 40)).Records

	record := func(rank int, launched int64, operations ...activity.Operation) *activity.Record {
		return &activity.Record{
			Source: activity.Log, Path: "0.log", Rank: rank, WorldSize: 3, Host: hostOf(rank), Dropped: 40,
			Groups: []activity.Group{
				{Name: "0", Size: 3, Place: rank, Members: []int{0, 1, 2}, Launched: launched},
			},
			Operations: operations,
		}
	}
	waiting := activity.Operation{Name: activity.AllReduce, Sequence: 41, Bytes: -1, Peer: -1}
	failed := waiting
	failed.State = activity.Failed
	want := []*activity.Record{record(0, 42, failed), record(1, 41, waiting), record(2, 40)}
	if diff := cmp.Diff(want, records); diff != "" {
		t.Errorf("the records differ (-want +got):\n%s", diff)
	}
}

func TestRecordsAreGivenOnlyWhereTheyAreSound(t *testing.T) {
	inSubgroup := timesOutIn(3, 1, "[PG ID 1 PG GUID 2 Rank 1] ", "ALLREDUCE", 8)
	inReceive := timesOutIn(2, 2, worldPrefix(2), "RECV", 8)
	cases := map[string]struct {
		text  string
		ranks []int
	}{
		"one silent rank":            {starts(4) + each(0, 3, timesOut), []int{0, 1, 2}},
		"one silent host":            {starts(6) + each(0, 4, timesOut), []int{0, 1, 2, 3}},
		"all entered":                {starts(2) + each(0, 2, timesOut), []int{0, 1}},
		"all of a job of no size":    {text: each(0, 2, timesOut)},
		"scattered silent ranks":     {text: starts(6) + timesOut(0) + timesOut(2) + timesOut(4)},
		"a wait in a group of a few": {text: starts(4) + each(0, 3, timesOut) + inSubgroup},
		"one rank behind, and waits in two groups": {
			starts(4) + each(0, 2, timesOut) + dumps(2, 40, 40) + inSubgroup + dumps(3, 40, 40), []int{0, 1, 2},
		},
		"two ranks behind, and waits in two groups": {
			text: starts(4) + timesOut(0) + dumps(1, 40, 40) + dumps(2, 40, 40) + inSubgroup,
		},
		"a receive": {text: starts(3) + each(0, 2, timesOut) + inReceive},
	}
	for name, c := range cases {
		var ranks []int
		for _, record := range judgeTexts(t, c.text).Records {
			ranks = append(ranks, record.Rank)
		}
		if !slices.Equal(ranks, c.ranks) {
			t.Errorf("%s: got records of the ranks %v, want %v", name, ranks, c.ranks)
		}
	}
}
