package pace

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/simjob"
)

func causesAndNotes(records []*activity.Record) ([]result.Cause, []string) {
	verdict := Judge(records)
	return verdict.Causes, verdict.Notes
}

func trafficOf(records []*activity.Record) []result.Traffic { return Judge(records).Traffic }

func onlyCause(t *testing.T, records []*activity.Record, kind string) result.Cause {
	t.Helper()
	causes, notes := causesAndNotes(records)
	if len(causes) != 1 || causes[0].Kind != kind {
		t.Fatalf("want one %s, got %q with the notes %q", kind, summaries(causes), notes)
	}
	return causes[0]
}

// sharedGPU models 100 steps of DDP on ranks that take turns on one GPU. The second of its two buckets is queued behind
// the first, kernels fill most of the step, and each rank gets its turn up to a millisecond late. So the late rank has
// the shortest kernel in only about two operations of three.
func sharedGPU(seed uint64, ranks, late int) []*activity.Record {
	const (
		work, transfer, lateness = 6 * time.Millisecond, 9 * time.Millisecond, 3 * time.Millisecond
		steps                    = 100
	)
	random := rand.New(rand.NewPCG(seed, 0))
	turn := func() int64 { return random.Int64N(int64(time.Millisecond)) }
	records := make([]*activity.Record, ranks)
	free := make([]int64, ranks)
	for rank := range records {
		groups := []activity.Group{{Name: "world", Size: ranks, Place: rank}}
		records[rank] = &activity.Record{Source: activity.Recorder, Rank: rank, Host: "gpu1", Groups: groups}
	}
	for n := range int64(2 * steps) {
		starts := make([]int64, ranks)
		for rank := range starts {
			starts[rank] = free[rank] + turn()/4
			if n%2 == 0 {
				starts[rank] += int64(work) + turn()
			}
			if n%2 == 0 && rank == late {
				starts[rank] += int64(lateness)
			}
		}
		end := slices.Max(starts) + int64(transfer) + turn()
		for rank, record := range records {
			free[rank] = end + turn()
			record.Operations = append(record.Operations, activity.Operation{
				Name: activity.AllReduce, Bytes: (8 + n%2) << 20, Sequence: n + 1, Peer: -1, State: activity.Completed,
				GPUStart: starts[rank], Duration: time.Duration(free[rank] - starts[rank]),
			})
		}
	}
	return records
}

func TestPlainDDPOnASharedGPU(t *testing.T) {
	for seed := range uint64(10) {
		ranks := 3 + int(seed%2)
		late := int(seed) % ranks
		cause := onlyCause(t, sharedGPU(seed, ranks, late), Straggler)
		if !slices.Equal(cause.Ranks, []int{late}) || len(cause.Waiting) != ranks-1 || cause.Parts != nil {
			t.Errorf("rank %d is late, but the cause is %+v", late, cause)
		}
		if math.Abs(cause.LostSeconds-0.003) > 0.0005 || math.Abs(cause.StepSeconds-0.030) > 0.002 {
			t.Errorf("it costs %g s of %g, not 3 ms of about 30", cause.LostSeconds, cause.StepSeconds)
		}
		if causes, _ := causesAndNotes(sharedGPU(seed, ranks, -1)); causes != nil {
			t.Errorf("with no rank late: %q", summaries(causes))
		}
	}
}

func TestStragglersAreFollowedToTheirRoot(t *testing.T) {
	threeWays := simjob.Layout{Data: 4, Tensor: 4, Pipeline: 3}
	for name, config := range map[string]simjob.Config{
		"three ways":      {Layout: threeWays, Lateness: 0.2},
		"from midway":     {Layout: threeWays, Lateness: 0.2, Midway: true, Steps: 20},
		"with no record":  {Layout: threeWays, Lateness: 0.2, CulpritMissing: true},
		"sharded":         {Layout: simjob.Layout{Data: 8, Sharded: true}},
		"pausing in FSDP": {Layout: simjob.Layout{Data: 700, Sharded: true}, Pauses: true},
		"only tensors":    {Layout: simjob.Layout{Tensor: 4}},
		"now and then":    {Layout: simjob.Layout{Data: 4}, Lateness: 0.4, Pauses: true, RunsAhead: true, Steps: 80},
		"after logging":   {Layout: simjob.Layout{Data: 4}, Pauses: true, RunsAhead: true, Steps: 28},
		"under NVLS":      {Layout: simjob.Layout{Tensor: 8}, Trees: true},
		"under a tree":    {Layout: simjob.Layout{Data: 64}, Trees: true},
		"in dumps":        {Layout: simjob.Layout{Data: 4}, Source: activity.FlightRecorder, Timing: true},
	} {
		t.Run(name, func(t *testing.T) {
			config.Fault = simjob.Straggler
			records, truth := simjob.Run(config)
			cause := onlyCause(t, records, Straggler)
			if !slices.Equal(cause.Ranks, []int{truth.Culprit}) || cause.Inferred != config.CulpritMissing {
				t.Errorf("rank %d is late, but the cause is %+v", truth.Culprit, cause)
			}
		})
	}
}

func TestARankThatIsALittleLateOnlyWhenTheJobLogsGetsAWarning(t *testing.T) {
	config := simjob.Config{
		Fault: simjob.Straggler, Layout: simjob.Layout{Data: 4}, Pauses: true, RunsAhead: true, Steps: 28,
	}
	records, truth := simjob.Run(config)
	cause := onlyCause(t, records, Straggler)
	if cause.Severity != result.Warning || math.Abs(cause.LostSeconds/truth.Lost.Seconds()-1) > 0.3 {
		t.Errorf("it costs %v of %v, but the cause is %+v", truth.Lost, truth.Step, cause)
	}
}

// checkpointed models steps of 200 ms. After every hundredth, rank 0 saves while the others wait in a barrier.
func checkpointed(save time.Duration) []*activity.Record {
	records := make([]*activity.Record, 4)
	for rank := range records {
		groups := []activity.Group{{Name: "world", Size: len(records), Place: rank}}
		records[rank] = &activity.Record{Source: activity.Recorder, Rank: rank, Groups: groups}
	}
	random := rand.New(rand.NewPCG(1, 0))
	now := time.Second
	meet := func(bytes int64, work, extraOfRank0 time.Duration) {
		end := now + work + extraOfRank0 + time.Millisecond
		for rank, record := range records {
			start := now + work - time.Duration(random.Int64N(int64(time.Millisecond)))
			if rank == 0 {
				start += extraOfRank0
			}
			record.Operations = append(record.Operations, activity.Operation{
				Name: activity.AllReduce, Bytes: bytes, Sequence: int64(len(record.Operations) + 1), Peer: -1,
				State: activity.Completed, GPUStart: int64(start), Duration: end - start,
			})
		}
		now = end
	}
	for step := 1; step <= 510; step++ {
		meet(8<<20, 99*time.Millisecond, 0)
		meet(9<<20, 99*time.Millisecond, 0)
		if step%100 == 0 {
			meet(4, time.Millisecond, save)
		}
	}
	return records
}

func TestACheckpointIsAtMostAWarningWithItsMeanCost(t *testing.T) {
	cause := onlyCause(t, checkpointed(2*time.Second), Straggler)
	if cause.Severity != result.Warning || math.Abs(cause.LostSeconds-0.02) > 0.002 ||
		math.Abs(cause.StepSeconds-0.22) > 0.005 {
		t.Errorf("it costs 20 ms of 220, but the cause is %+v", cause)
	}
	if causes, _ := causesAndNotes(checkpointed(100 * time.Millisecond)); causes != nil {
		t.Errorf("for a cost of 0.5%%: %q", summaries(causes))
	}
}

func TestEarlyEndsAreCorrectedOnlyInACopy(t *testing.T) {
	config := simjob.Config{Fault: simjob.SlowTransfer, Layout: simjob.Layout{Data: 32}, Midway: true, Trees: true}
	records, _ := simjob.Run(config)
	causes, notes := causesAndNotes(records)
	if len(causes) > 0 || !strings.Contains(strings.Join(notes, " "), "no slow transfer was looked for") {
		t.Errorf("a tree's times gave %q, with the notes %q", summaries(causes), notes)
	}
	if traffic := trafficOf(records); !traffic[0].IsUpperBound {
		t.Errorf("a tree's bandwidth is given as exact: %+v", traffic[0])
	}
	if untouched, _ := simjob.Run(config); !cmp.Equal(records, untouched) {
		t.Error("the caller's records were changed")
	}
}

func TestSlowTransfersNameAHostOnlyIfTheySingleItOut(t *testing.T) {
	config := simjob.Config{Fault: simjob.SlowTransfer, Layout: simjob.Layout{Data: 4, Tensor: 8, Pipeline: 4}}
	records, truth := simjob.Run(config)
	if hosts := onlyCause(t, records, SlowTransfer).Finding().Hosts; !slices.Equal(hosts, []string{truth.Host}) {
		t.Errorf("%s is slow, but %v are blamed", truth.Host, hosts)
	}

	config = simjob.Config{Fault: simjob.SlowTransfer, Layout: simjob.Layout{Data: 32}, Midway: true}
	records, _ = simjob.Run(config)
	if cause := onlyCause(t, records, SlowTransfer); cause.Parts != nil || len(cause.Ranks) > 0 {
		t.Errorf("the one group crosses every host, but %v and %v are blamed", cause.Parts, cause.Ranks)
	}
}

func TestASlowTransferThatNoOtherRanksOutdoOnlyWarns(t *testing.T) {
	for name, change := range map[string]func(r *activity.Record, i int){
		"slower from midway": func(r *activity.Record, i int) {
			if i >= len(r.Operations)/2 {
				r.Operations[i].Duration *= 2
			}
		},
		"a second communicator of the same ranks": func(r *activity.Record, i int) {
			o := &r.Operations[i]
			o.Group, o.Sequence, o.Bytes = int32(i%2), int64(i/2+1), 8<<20
			o.Duration *= time.Duration(1 + i%2)
		},
	} {
		records := sharedGPU(1, 3, -1)
		for _, r := range records {
			r.Groups = append(r.Groups, activity.Group{Name: "second", Size: 3, Place: r.Rank})
			for i := range r.Operations {
				change(r, i)
			}
		}
		if cause := onlyCause(t, records, SlowTransfer); cause.Parts != nil || cause.Severity != result.Warning {
			t.Errorf("%s: got an %s that blames %v", name, cause.Severity, cause.Parts)
		}
	}
}

func TestTheBucketsOfOneGroupAreNotComparedWithEachOther(t *testing.T) {
	records := sharedGPU(1, 3, -1)
	for _, record := range records {
		for i := 1; i < len(record.Operations); i += 2 {
			record.Operations[i].Duration /= 3
		}
	}
	if causes, _ := causesAndNotes(records); causes != nil {
		t.Errorf("the last bucket is only faster, but: %q", summaries(causes))
	}
}

func TestNotesSayWhatWasNotJudged(t *testing.T) {
	four := simjob.Layout{Data: 4}
	for want, config := range map[string]simjob.Config{
		"no GPU times":             {Layout: four, LaunchesOnly: true},
		"TORCH_NCCL_ENABLE_TIMING": {Layout: four, Source: activity.FlightRecorder},
		"4 whole steps":            {Layout: four, Ring: 16},
		"heavy stage":              {Layout: simjob.Layout{Pipeline: 4}},
		"left no record":           {Layout: four, CulpritMissing: true},
	} {
		config.Fault = simjob.Straggler
		records, _ := simjob.Run(config)
		causes, notes := causesAndNotes(records)
		if causes != nil || len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("want only a note with %q, got %q and %q", want, summaries(causes), notes)
		}
	}
}

func TestARingOfUnderAStepAccusesNoOne(t *testing.T) {
	for seed := range uint64(20) {
		records, _ := simjob.Run(simjob.Config{Seed: seed, Layout: simjob.Layout{Data: 4, Sharded: true}, Ring: 12})
		if causes, _ := causesAndNotes(records); causes != nil {
			t.Errorf("seed %d: %q", seed, summaries(causes))
		}
	}
}

func drawJob(t *rapid.T) []*activity.Record {
	faults := []simjob.Fault{simjob.Straggler, simjob.Hang, simjob.Healthy}
	seed := rapid.Uint64().Draw(t, "seed")
	config := simjob.Config{
		Seed:           seed,
		Layout:         simjob.DrawLayout(rand.New(rand.NewPCG(seed, 0)), rapid.IntRange(2, 24).Draw(t, "ranks")),
		Fault:          rapid.SampledFrom(faults).Draw(t, "fault"),
		CulpritMissing: rapid.Bool().Draw(t, "culprit missing"),
	}
	records, _ := simjob.Run(config)
	return records
}

func TestTheVerdictDependsOnNoClockAndNoOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawJob(t)
		before, _ := causesAndNotes(records)
		for _, record := range records {
			shift := rapid.Int64Range(0, int64(time.Hour)).Draw(t, "shift")
			for i := range record.Operations {
				op := &record.Operations[i]
				op.Queued -= shift
				if op.GPUStart != 0 {
					op.GPUStart += shift
				}
			}
		}
		slices.Reverse(records)
		if after, _ := causesAndNotes(records); !slices.Equal(summaries(before), summaries(after)) {
			t.Fatalf("%q became %q", summaries(before), summaries(after))
		}
	})
}

func TestOddValuesGiveFiguresThatCanBeWritten(t *testing.T) {
	odd := rapid.SampledFrom([]int64{math.MinInt64, math.MinInt32, -1, 0, 1, 2, math.MaxInt32, math.MaxInt64})
	rapid.Check(t, func(t *rapid.T) {
		records := drawJob(t)
		for range rapid.IntRange(1, 6).Draw(t, "changes") {
			value := odd.Draw(t, "value")
			field := rapid.IntRange(0, 10).Draw(t, "field")
			every := rapid.SampledFrom([]int{1, 2, 7}).Draw(t, "every")
			for _, record := range records[rapid.IntRange(0, len(records)-1).Draw(t, "from"):] {
				for i := 0; i < len(record.Operations); i += every {
					spoil(record, &record.Operations[i], field, value)
				}
			}
		}
		causes, _ := causesAndNotes(records)
		if _, err := json.Marshal(result.Explanation{Causes: causes, Traffic: trafficOf(records)}); err != nil {
			t.Fatal(err)
		}
	})
}

func spoil(record *activity.Record, op *activity.Operation, field int, value int64) {
	group := &record.Groups[op.Group]
	[]func(){
		func() { op.Peer = int32(value) },
		func() { op.Bytes = value },
		func() { op.Sequence = value },
		func() { op.Queued = value },
		func() { op.GPUStart = value },
		func() { op.Duration = time.Duration(value) },
		func() { group.Size = int(value) },
		func() { group.Place = int(value) },
		func() { group.Members = []int{int(value)} },
		func() { group.Name = "" },
		func() { record.Rank = int(value) },
	}[field]()
}

func TestTrafficCountsEachOperationOnce(t *testing.T) {
	operations := func(p2p string, peer int32, microseconds ...int) []activity.Operation {
		ops := []activity.Operation{
			{Name: activity.AllReduce, Bytes: 1e6, Sequence: 1},
			{Name: p2p, Bytes: 4e6, Sequence: 1, Peer: peer},
			{Name: activity.AllReduce, Bytes: 1e6, Sequence: 2},
			{Name: activity.AllToAll, Bytes: -1},
		}
		for i, us := range microseconds {
			ops[i].State = activity.Completed
			ops[i].Duration = time.Duration(us) * time.Microsecond
		}
		return ops
	}
	place := func(place int) []activity.Group { return []activity.Group{{Name: "a", Size: 4, Place: place}} }
	got := trafficOf([]*activity.Record{
		{Rank: 0, Groups: place(0), Operations: operations(activity.Send, 1, 100, 900, 700)},
		{Rank: 1, Groups: place(1), Operations: operations(activity.Receive, 0, 500, 200, 100)},
	})
	want := []result.Traffic{
		{Collective: "sendrecv", Bytes: 4e6, Count: 1, Microseconds: 200, BusBandwidth: 20, IsUpperBound: true},
		{Collective: "all_reduce", Bytes: 1e6, Count: 2, Microseconds: 100, BusBandwidth: 15},
		{Collective: "alltoall", Bytes: -1, Count: 1},
	}
	for i := range want {
		want[i].Communicator = "a"
		want[i].Ranks = 4
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
		t.Errorf("the traffic differs (-want +got):\n%s", diff)
	}
}

// BenchmarkJudge takes 1,024 records of 2,000 operations.
func BenchmarkJudge(b *testing.B) {
	layout := simjob.Layout{Data: 32, Tensor: 8, Pipeline: 4}
	records, _ := simjob.Run(simjob.Config{Layout: layout, Fault: simjob.Straggler, Steps: 100, Ring: 2000})
	b.ReportAllocs()
	for b.Loop() {
		Judge(records)
	}
}
