package simjob

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

var stoppingFaults = []Fault{
	Hang, Kill, KillInOperation, WrongSize, WrongType, WrongCollective, SkipSend, SkipReceive, Cycle, NeverFinishes,
}

func drawConfig(t *rapid.T, faults ...Fault) Config {
	seed := rapid.Uint64().Draw(t, "seed")
	layout := DrawLayout(rand.New(rand.NewPCG(seed, 0)), rapid.IntRange(2, 40).Draw(t, "ranks"))
	allowed := slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return !layout.Allows(f) })
	return Config{
		Seed:      seed,
		Layout:    layout,
		Steps:     rapid.IntRange(4, 12).Draw(t, "steps"),
		RunsAhead: rapid.Bool().Draw(t, "runs ahead"),
		Fault:     rapid.SampledFrom(allowed).Draw(t, "fault"),
	}
}

func countUnfinished(records []*activity.Record) (count int) {
	for _, record := range records {
		for _, op := range record.Operations {
			if op.State != activity.Completed {
				count++
			}
		}
	}
	return count
}

func TestOnlyAStoppingFaultLeavesOperationsUnfinished(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := drawConfig(t, append([]Fault{Healthy, Straggler, SlowTransfer}, stoppingFaults...)...)
		records, _ := Run(config)
		if unfinished := countUnfinished(records); (unfinished > 0) != config.Fault.stopsJob() {
			t.Fatalf("%d operations are unfinished in %+v", unfinished, config)
		}
	})
}

func TestNoOperationFinishesBeforeAllItsRanksHaveLaunchedIt(t *testing.T) {
	type key struct {
		group            string
		sequence         int64
		sender, receiver int
	}
	keyOf := func(group activity.Group, op activity.Operation) key {
		switch op.Name {
		case activity.Send:
			return key{group.Name, op.Sequence, group.Place, int(op.Peer)}
		case activity.Receive:
			return key{group.Name, op.Sequence, int(op.Peer), group.Place}
		}
		return key{group: group.Name, sequence: op.Sequence}
	}
	rapid.Check(t, func(t *rapid.T) {
		config := drawConfig(t, append([]Fault{Healthy}, stoppingFaults...)...)
		config.Layout.RanksPerHost = config.Layout.Ranks() // The ranks of one host share a clock.
		records, _ := Run(config)
		launches, ends, sizes := map[key][]int64{}, map[key][]int64{}, map[key]int{}
		for _, record := range records {
			for _, op := range record.Operations {
				k := keyOf(record.Groups[op.Group], op)
				launches[k] = append(launches[k], op.Queued)
				sizes[k] = record.Groups[op.Group].Size
				if op.IsPointToPoint() {
					sizes[k] = 2
				}
				if op.State == activity.Completed {
					ends[k] = append(ends[k], op.Finished)
				}
			}
		}
		for k := range ends {
			if len(launches[k]) != sizes[k] || slices.Min(ends[k]) <= slices.Max(launches[k]) {
				t.Fatalf("%+v of %d ranks was launched at %v, and ended at %v", k, sizes[k], launches[k], ends[k])
			}
		}
	})
}

func TestTheSameConfigGivesTheSameRecords(t *testing.T) {
	config := Config{Seed: 3, Layout: Layout{Data: 3, Tensor: 2, Pipeline: 2}, Ending: Cancelled, Missing: 0.2}
	first, _ := Run(config)
	second, _ := Run(config)
	if !reflect.DeepEqual(first, second) {
		t.Error("two runs differ")
	}
}

func TestAStragglerOfPlainDataParallelismCostsItsLateness(t *testing.T) {
	for _, pauses := range []bool{false, true} {
		_, truth := Run(Config{Layout: Layout{Data: 4}, Fault: Straggler, Pauses: pauses})
		if share := truth.Lost.Seconds() / truth.Step.Seconds(); share < 0.06 || share > 0.11 {
			t.Errorf("with pauses %t, it costs %v of %v", pauses, truth.Lost, truth.Step)
		}
	}
}

func TestDumpsShowOnlyWhatTheFlightRecorderKnows(t *testing.T) {
	records, truth := Run(Config{
		Layout: Layout{Data: 2, Pipeline: 3}, Fault: Kill, Source: activity.FlightRecorder, Ring: 20,
	})
	if !slices.Equal(truth.Missing, []int{truth.Culprit}) || len(records) != 5 {
		t.Fatalf("rank %d was killed, and %v left no dump", truth.Culprit, truth.Missing)
	}
	for _, record := range records {
		if record.Host != "" || record.Dropped == 0 || len(record.Operations) != 20 || record.Groups[0].Members == nil {
			t.Errorf("the dump is %+v", record)
		}
		for _, op := range record.Operations {
			if op.State == activity.Started || op.Duration != 0 || (op.Sequence == 0) != op.IsPointToPoint() {
				t.Errorf("rank %d has %+v", record.Rank, op)
			}
		}
	}
}

func TestACancelledJobDiesAtWork(t *testing.T) {
	records, _ := Run(Config{Layout: Layout{Data: 2, Tensor: 2, Pipeline: 2}, Ending: Cancelled})
	if countUnfinished(records) == 0 {
		t.Error("every operation has finished")
	}
	for _, record := range records {
		apart := time.Duration(record.Seen - records[0].Seen).Abs()
		if record.Life != activity.Died || apart > time.Second/5 {
			t.Errorf("rank %d has life %d, and was seen %v apart from the first", record.Rank, record.Life, apart)
		}
	}
}

func BenchmarkRun16384(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Run(Config{Layout: Layout{Data: 256, Tensor: 8, Pipeline: 8}})
	}
}
