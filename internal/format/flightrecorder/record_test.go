package flightrecorder

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

func TestLaunchesBecomeOperations(t *testing.T) {
	for _, c := range []struct {
		name    string
		process process
		run     func(world *processGroup)
		want    []string
		counts  string
	}{{
		name: "sends are counted for each peer and direction, apart from collectives",
		run: func(g *processGroup) {
			g.single(to(2))
			g.allReduce()
			g.batch(to(2), from(2), to(0))
			g.allReduce()
		},
		want: []string{
			"0 send#1 peer=2 32 float32 done", "0 all_reduce#1 16 float32 done", "0 send#2 peer=2 32 float32 done",
			"0 recv#1 peer=2 32 float32 done", "0 send#1 peer=0 32 float32 done", "0 all_reduce#2 16 float32 done",
		},
		counts: "0=2",
	}, {
		name:   "a batch's members take the state of its end",
		run:    func(g *processGroup) { g.batch(to(2), from(0)).hang().state = "started" },
		want:   []string{"0 send#1 peer=2 32 float32 started", "0 recv#1 peer=0 32 float32 started"},
		counts: "0=0",
	}, {
		name:    "an old version's batches are taken out of the count",
		process: process{isOld: true},
		run: func(g *processGroup) {
			g.batch(to(2))
			g.single(from(0))
			g.batch(to(2))
			g.allReduce().hang()
		},
		want: []string{
			"0 send#1 peer=2 32 float32 done", "0 recv#1 peer=0 32 float32 done", "0 send#2 peer=2 32 float32 done",
			"0 all_reduce#1 16 float32 launched",
		},
		counts: "0=1",
	}, {
		name:    "an old version's count is lost once batches have left the ring",
		process: process{isOld: true, ring: 3},
		run: func(g *processGroup) {
			g.batch(to(2))
			g.batch(to(2))
			g.allReduce()
		},
		want:   []string{"0 send#0 peer=2 32 float32 done", "0 all_reduce#0 16 float32 done"},
		counts: "0=1+",
	}, {
		name:    "an end whose members have left the ring is no collective",
		process: process{ring: 2},
		run: func(g *processGroup) {
			g.allReduce()
			g.batch(to(2))
			g.single(to(2))
		},
		want:   []string{"0 send#0 peer=2 32 float32 done"},
		counts: "0=1",
	}, {
		name:    "sends are numbered if only collectives have left the ring",
		process: process{ring: 2},
		run: func(g *processGroup) {
			g.allReduce()
			g.allReduce()
			g.single(to(2))
		},
		want:   []string{"0 all_reduce#2 16 float32 done", "0 send#1 peer=2 32 float32 done"},
		counts: "0=2",
	}, {
		name: "coalesced collectives are one operation",
		run: func(g *processGroup) {
			g.coalesce("_broadcast_oop", "ALLGATHER_coalesced", 1, 2, 3)
			g.coalesce("_reduce_oop", "REDUCE_SCATTER_coalesced", 1, 2, 3)
			g.coalesce("broadcast", "coalesced", 1, 2)
			g.collective("allreduce_coalesced", []tensor{{"Half", []int{2}}, {"Long", nil}}, nil)
			g.launch(g.collectives, "coalesced", nil, nil).hang()
		},
		want: []string{
			"0 all_gather#1 -1 float32 done", "0 reduce_scatter#2 -1 float32 done", "0 broadcast#3 12 float32 done",
			"0 all_reduce#4 12 launched",
		},
		counts: "0=4",
	}, {
		name:    "an old version records only the end of coalesced collectives",
		process: process{isOld: true},
		run:     func(g *processGroup) { g.coalesce("_broadcast_oop", "ALLGATHER_coalesced", 1, 2, 3).hang() },
		want:    []string{"0 coalesced#4 -1 launched"},
		counts:  "0=4",
	}, {
		name: "a size is that of the whole buffer, or unknown",
		run: func(g *processGroup) {
			placeholder := []tensor{{"UNKNOWN_SCALAR", []int{0}}}
			g.collective("_all_gather_base", floats(2), floats(6))
			g.collective("reduce_scatter", floats(3, 2), floats(2))
			g.collective("all_reduce_barrier", floats(1), floats(1))
			g.collective("all_to_all", floats(3), floats(3))
			g.collective("scatter", placeholder, floats(2))
			g.collective("all_reduce", floats(1<<40, 1<<40), nil)
			g.collective("all_reduce", []tensor{{"Float3", []int{2}}}, nil)
			g.collective("new_kind", floats(2), floats(2))
		},
		want: []string{
			"0 all_gather#1 24 float32 done", "0 reduce_scatter#2 24 float32 done", "0 barrier#3 0 done",
			"0 alltoall#4 -1 float32 done", "0 scatter#5 -1 float32 done", "0 all_reduce#6 -1 float32 done",
			"0 all_reduce#7 -1 done", "0 new_kind#8 -1 float32 done",
		},
		counts: "0=8",
	}, {
		name:   "retired but not completed is failed",
		run:    func(g *processGroup) { g.allReduce().hang().retired = true },
		want:   []string{"0 all_reduce#1 16 float32 failed"},
		counts: "0=1",
	}, {
		name: "ended by an abort after the timeout is failed",
		run: func(g *processGroup) {
			e := g.allReduce()
			e.retired, e.took = false, timeout+time.Second
		},
		want:   []string{"0 all_reduce#1 16 float32 failed"},
		counts: "0=1",
	}, {
		name:   "late but seen to end by the watchdog is completed",
		run:    func(g *processGroup) { g.allReduce().took = timeout + time.Second },
		want:   []string{"0 all_reduce#1 16 float32 done"},
		counts: "0=1",
	}, {
		name: "a later completion vouches for what a graph captured, on the same communicator only",
		run: func(g *processGroup) {
			g.allReduce().hang()
			g.single(from(0)).hang()
			g.single(from(2)).hang()
			g.single(to(2))
			g.allReduce()
		},
		want: []string{
			"0 all_reduce#1 16 float32 done", "0 recv#1 peer=0 32 float32 launched", "0 recv#1 peer=2 32 float32 done",
			"0 send#1 peer=2 32 float32 done", "0 all_reduce#2 16 float32 done",
		},
		counts: "0=2",
	}, {
		name:    "a dump of active entries keeps the members of completed batches",
		process: process{onlyActive: true},
		run: func(g *processGroup) {
			g.batch(to(2), from(0))
			g.batch(to(0))
			g.batch(from(2)).hang()
		},
		want: []string{
			"0 send#0 peer=2 32 float32 done", "0 recv#0 peer=0 32 float32 done", "0 send#0 peer=0 32 float32 done",
			"0 recv#0 peer=2 32 float32 launched",
		},
		counts: "0=0",
	}, {
		name:    "a dump of active entries may hold just one completed batch",
		process: process{onlyActive: true},
		run:     func(g *processGroup) { g.batch(to(2), from(0)) },
		want:    []string{"0 send#1 peer=2 32 float32 done", "0 recv#1 peer=0 32 float32 done"},
		counts:  "0=0",
	}, {
		name:    "a dump of active entries keeps an unfinished receive, whatever completed before it",
		process: process{onlyActive: true},
		run: func(g *processGroup) {
			g.allReduce()
			g.single(to(0))
			g.single(from(2)).hang()
		},
		want:   []string{"0 recv#0 peer=2 32 float32 launched"},
		counts: "0=1",
	}, {
		name:   "a peer outside the group is unknown",
		run:    func(g *processGroup) { g.single(to(3)) },
		want:   []string{"0 send#0 32 float32 done"},
		counts: "0=0",
	}} {
		t.Run(c.name, func(t *testing.T) {
			c.process.rank = 1
			c.run(c.process.group("0", 0, 1, 2))
			record := c.process.read(t)
			if diff := cmp.Diff(c.want, summarize(record)); diff != "" {
				t.Errorf("operations (-want +got):\n%s", diff)
			}
			if got := counts(record); got != c.counts {
				t.Errorf("counts are %s, want %s", got, c.counts)
			}
		})
	}
}

func TestGroupsThatLeftTheRingAreCountedByTheirStatus(t *testing.T) {
	hash := func(digit string) string { return strings.Repeat(digit, 40) }
	for _, c := range []struct {
		names    []string
		launched []int
		want     string
	}{
		{[]string{"0", "9", "10", "11"}, []int{2, 3, 4, 5}, "0=2 9=3 10=4 11=5"},
		{[]string{"0", "1", "2"}, []int{2, 0, 5}, "0=2 1=0 2=5"},
		{[]string{"0", hash("b"), "1"}, []int{2, 3, 5}, "0=2 1=5 bbbb=3"},
		{[]string{"0", "1", "2", "3"}, []int{2, 0, 4, 5}, "0=2 1=0+ 2=0+ 3=5"},
		{[]string{"0", hash("b"), hash("a"), "1"}, []int{2, 3, 4, 5}, "0=2 1=5 aaaa=0+ bbbb=0+"},
		{[]string{"0", "1", "2"}, []int{0, 3, 5}, "0=0 1=3 2=5"},
	} {
		p := process{ring: 1}
		for i, name := range c.names {
			g := p.group(name, 0, 1)
			for range c.launched[i] {
				g.allReduce()
			}
		}
		record := p.read(t)
		if got := counts(record); got != c.want {
			t.Errorf("after %v launches the counts are %s, want %s", c.launched, got, c.want)
		}
		if got, want := slices.Contains(record.Gaps, gapUncounted), strings.Contains(c.want, "+"); got != want {
			t.Errorf("with counts %s the gaps are %q", c.want, record.Gaps)
		}
	}
}

func TestResetKeepsTheCounts(t *testing.T) {
	var p process
	g := p.group("0", 0, 1)
	g.allReduce()
	g.single(to(1))
	if record := p.read(t); record.Began != jobStart || record.Dropped != 0 {
		t.Errorf("before the reset, Began is %d and Dropped is %d", record.Began, record.Dropped)
	}
	p.entries = nil
	g.allReduce()
	g.single(to(1))

	record := p.read(t)
	want := []string{"0 all_reduce#2 16 float32 done", "0 send#0 peer=1 32 float32 done"}
	if got := summarize(record); !slices.Equal(got, want) || record.Began != 0 || record.Dropped != 2 {
		t.Errorf("got %q, Began %d and Dropped %d; want %q, 0 and 2", got, record.Began, record.Dropped, want)
	}
}

func TestOnlyTheLastGroupOfANameCounts(t *testing.T) {
	var p process
	destroyed := p.group("0", 0, 1, 2)
	destroyed.allReduce()
	destroyed.allReduce().hang()
	p.group("0", 0, 1).allReduce()

	record := p.read(t)
	want := []string{"0 all_reduce#1 16 float32 done"}
	if got := summarize(record); !slices.Equal(got, want) || record.WorldSize != 2 || record.Dropped != 2 {
		t.Errorf("got %q, WorldSize %d and Dropped %d; want %q, 2 and 2", got, record.WorldSize, record.Dropped, want)
	}
}

func TestPlaceComesFromTheMembersOrFromASend(t *testing.T) {
	p := process{rank: 5}
	p.group("1", 7, 3, 5).single(to(0))
	p.group("2", 5, 2).allReduce()
	listed, unlisted := p.dump(), p.dump()
	unlisted[slices.Index(unlisted, "pg_config")+1] = dict{"2", dict{"ranks", "[]"}}

	for _, c := range []struct {
		content dict
		rank    int
		want    [4]int
	}{
		{listed, 5, [4]int{2, 3, 0, 2}},
		{listed, activity.UnknownRank, [4]int{2, 3, -1, 2}},
		{unlisted, 5, [4]int{2, 0, -1, 0}},
	} {
		g := readBoth(t, c.content, c.rank).Groups
		if got := [4]int{g[0].Place, g[0].Size, g[1].Place, g[1].Size}; got != c.want {
			t.Errorf("the places and sizes of rank %d are %v, want %v", c.rank, got, c.want)
		}
	}
}

func TestEmptyDumpSaysHowToTurnTheRecorderOn(t *testing.T) {
	record := readBoth(t, dict{"version", "2.4", "pg_config", dict{}, "pg_status", dict{}}, 0)
	if !slices.Equal(record.Gaps, []string{gapEmpty}) {
		t.Errorf("the gaps are %q", record.Gaps)
	}
}

func TestOnlyUnfinishedAndLastOperationsHaveStacks(t *testing.T) {
	p := process{frames: stackOf("all_reduce", "step")}
	world, pair := p.group("0", 0, 1, 2), p.group("1", 0, 1)
	pair.allReduce()
	pair.allReduce()
	world.allReduce()
	world.allReduce().hang()
	world.allReduce().hang()

	first, second := p.read(t), p.read(t)
	var hasStack []bool
	for _, op := range first.Operations {
		hasStack = append(hasStack, op.Stack != nil)
	}
	if want := []bool{false, true, false, true, true}; !slices.Equal(hasStack, want) {
		t.Fatalf("which operations have stacks: %v, want %v", hasStack, want)
	}
	if first.Operations[1].Stack != second.Operations[4].Stack {
		t.Error("equal stacks are not shared")
	}
	if &first.Groups[0].Members[0] != &second.Groups[0].Members[0] {
		t.Error("equal member lists are not shared")
	}
}

func TestTimesComeFromTheEndOfABatch(t *testing.T) {
	var p process
	p.group("0", 0, 1).batch(to(1)).took = 1500 * time.Microsecond
	op := p.read(t).Operations[0]
	if op.Queued != jobStart+1_000_000 || op.Finished != jobStart+2_500_000 || op.Duration != 1500*time.Microsecond {
		t.Errorf("Queued is %d, Finished %d and Duration %v", op.Queued, op.Finished, op.Duration)
	}
}

// runHealthyStep takes one step of a program on all the ranks of a group, whose places are their ranks.
func runHealthyStep(t *rapid.T, groups []*processGroup) {
	choice := rapid.IntRange(0, 5).Draw(t, "step")
	sender := rapid.IntRange(0, len(groups)-2).Draw(t, "sender")
	for place, g := range groups {
		pair := map[int]transfer{sender: to(sender + 1), sender + 1: from(sender)}
		own, takesPart := pair[place]
		switch {
		case choice == 0:
			g.allReduce()
		case choice == 1:
			g.collective("all_to_all", floats(place), floats(2*place))
		case choice == 2:
			g.coalesce("_broadcast_oop", "ALLGATHER_coalesced", 1, 2, 3)
		case choice == 3:
			g.coalesce("broadcast", "coalesced", 4, 5)
		case choice == 4 && takesPart:
			g.single(own)
		case takesPart:
			g.batch(own, transfer{!own.isSend, own.peer})
		}
	}
}

// In an old version, a rank whose batches have all left the ring cannot know that they moved its count. So that
// version runs here with no limit on the ring.
func TestHealthyRanksAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		isOld := rapid.Bool().Draw(t, "old")
		var groups []*processGroup
		for rank := range 3 {
			p := &process{rank: rank, isOld: isOld}
			if !isOld {
				p.ring = rapid.IntRange(0, 12).Draw(t, "ring")
				p.onlyActive = rapid.IntRange(0, 4).Draw(t, "only active") == 4
			}
			groups = append(groups, p.group("0", 0, 1, 2))
		}
		for range rapid.IntRange(1, 10).Draw(t, "steps") {
			runHealthyStep(t, groups)
		}

		collectives := map[int64]activity.Operation{}
		launched := map[int64]bool{}
		for _, g := range groups {
			record := g.process.read(t)
			if !g.process.onlyActive && !record.Groups[0].Uncounted {
				launched[record.Groups[0].Launched] = true
			}
			checkAgreement(t, record, collectives)
		}
		if len(launched) > 1 {
			t.Fatalf("the ranks' counts differ: %v", launched)
		}
	})
}

// checkAgreement holds a record against the other ranks' collectives, and adds its own to them.
func checkAgreement(t *rapid.T, record *activity.Record, collectives map[int64]activity.Operation) {
	for _, op := range record.Operations {
		if op.State != activity.Completed {
			t.Fatalf("rank %d seems stuck: %q", record.Rank, summarize(record))
		}
		if op.IsPointToPoint() || op.Sequence == 0 {
			continue
		}
		other, found := collectives[op.Sequence]
		if found && (other.Name != op.Name || other.Bytes != op.Bytes && min(other.Bytes, op.Bytes) >= 0) {
			t.Fatalf("rank %d has %+v where another has %+v", record.Rank, op, other)
		}
		collectives[op.Sequence] = op
	}
}
