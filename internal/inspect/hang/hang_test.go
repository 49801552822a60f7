package hang

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/simjob"
)

const start = int64(1e18)

// testGroups are those of a job of four ranks.
var testGroups = map[string][]int{"all": {0, 1, 2, 3}, "low": {0, 1}, "high": {2, 3}, "ends": {0, 3}}

// dumps makes each rank's record from its script, in which "-" is no record. A word is an operation: a group's name for
// an all-reduce there, or ">2" and "<2" for a send to and a receive from rank 2. A final "?" leaves it unfinished, and
// a "*" before that doubles its size. Operations are 10 ms apart, and the records are seen a minute later.
func dumps(scripts ...string) (records []*activity.Record) {
	for rank, script := range scripts {
		if script == "-" {
			continue
		}
		r := &activity.Record{Source: activity.FlightRecorder, Rank: rank, WorldSize: 4, Began: start}
		r.Seen = start + int64(time.Minute)
		indexOf := map[string]int32{}
		for _, name := range []string{"all", "low", "high", "ends"} {
			members := testGroups[name]
			if place := slices.Index(members, rank); place >= 0 {
				indexOf[name] = int32(len(r.Groups))
				g := activity.Group{Name: name, Size: len(members), Place: place, Members: members}
				r.Groups = append(r.Groups, g)
			}
		}

		counts := map[string]int64{}
		for i, word := range strings.Fields(script) {
			name := strings.TrimRight(word, "*?")
			counts[name]++
			o := activity.Operation{Name: activity.AllReduce, Group: indexOf[name], Peer: -1, Sequence: counts[name]}
			o.Bytes = 1024 << strings.Count(word, "*")
			o.Queued = start + int64(i)*int64(10*time.Millisecond)
			o.Stack = &[]result.Frame{{Function: word, Line: rank}}
			if !strings.HasSuffix(word, "?") {
				o.State, o.Finished = activity.Completed, o.Queued+1
			}
			if direction := map[byte]string{'>': activity.Send, '<': activity.Receive}[name[0]]; direction != "" {
				o.Name, o.Peer = direction, int32(name[1]-'0')
			} else {
				r.Groups[o.Group].Launched++
			}
			r.Operations = append(r.Operations, o)
		}
		records = append(records, r)
	}
	return records
}

// with changes the records of some ranks, or of all if none is given.
func with(records []*activity.Record, change func(*activity.Record), ranks ...int) []*activity.Record {
	for _, r := range records {
		if len(ranks) == 0 || slices.Contains(ranks, r.Rank) {
			change(r)
		}
	}
	return records
}

func seenAfter(d time.Duration) func(*activity.Record) {
	return func(r *activity.Record) { r.Seen = start + int64(d) }
}

// recorded makes a record the recorder's, which knows its host and its life but no group's members.
func recorded(life activity.Life) func(*activity.Record) {
	return func(r *activity.Record) {
		r.Source, r.Life, r.Host = activity.Recorder, life, fmt.Sprint("node", r.Rank/2)
		for i := range r.Groups {
			r.Groups[i].Members = nil
		}
	}
}

func lastOperation(change func(*activity.Operation)) func(*activity.Record) {
	return func(r *activity.Record) { change(&r.Operations[len(r.Operations)-1]) }
}

func inState(state activity.State) func(*activity.Record) {
	return lastOperation(func(o *activity.Operation) { o.State = state })
}

func launchesOnly(r *activity.Record) {
	recorded(activity.Running)(r)
	r.LaunchesOnly = true
	for i := range r.Operations {
		r.Operations[i].State, r.Operations[i].Finished = activity.Launched, 0
	}
}

func outline(causes []result.Cause) string {
	var parts []string
	for _, c := range causes {
		text := fmt.Sprintf("%s %v, waiting %v", c.Kind, c.Ranks, c.Waiting)
		if c.Inferred {
			text = "inferred " + text
		}
		if c.Severity == result.Warning {
			text = "warning of " + text
		}
		if c.Suspects != nil {
			text += fmt.Sprint(", suspects ", c.Suspects)
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

func TestVerdicts(t *testing.T) {
	const waits = "all all?"
	const noneFinished = "unfinished [], waiting [0 1 2 3], suspects [0 1 2 3]"
	oneBehind := func() []*activity.Record { return dumps(waits, waits, "all", waits) }
	died := func(scripts ...string) []*activity.Record { return with(dumps(scripts...), recorded(activity.Died)) }
	onOneHost := func(scripts ...string) []*activity.Record {
		return with(died(scripts...), func(r *activity.Record) { r.Host = "node0" })
	}
	for name, c := range map[string]struct {
		records []*activity.Record
		options Options
		want    string
	}{
		"healthy":              {records: dumps("all >1", "all <0", "all high", "all high")},
		"a missing dump alone": {records: dumps("all", "-", "all", "all")},
		"never joined":         {records: oneBehind(), want: "never_joined [2], waiting [0 1 3]"},
		"before its first":     {records: dumps("all?", "", "all?", "all?"), want: "never_joined [1], waiting [0 2 3]"},
		"through a second group": {
			records: dumps("all?", "all?", "high?", ""), want: "never_joined [3], waiting [0 1 2]",
		},
		"through a queued operation": {
			records: dumps("all?", "all?", "high? all?", "-"), want: "inferred never_joined [3], waiting [0 1 2]",
		},
		"a recorded culprit and a lost file": {
			records: dumps(waits, "-", "all", waits), want: "never_joined [2], waiting [0 3]",
		},
		"two lost files": {
			records: dumps("-", waits, "-", waits), want: "unfinished [], waiting [1 3], suspects [0 2]",
		},
		"two lost files, one of a known victim": {
			records: dumps("-", waits, "-", waits),
			options: Options{Victims: []int{0}},
			want:    "inferred never_joined [2], waiting [1 3]",
		},
		"one file of four": {
			records: dumps(waits, "-", "-", "-"), want: "unfinished [], waiting [0], suspects [1 2 3]",
		},
		"an earlier dump": {
			records: dumps("all", "all all all?", "all all", "all all all?"), want: "never_joined [2], waiting [1 3]",
		},
		"a size":            {records: dumps(waits, "all all*?", waits, waits), want: "mismatch [1], waiting [0 2 3]"},
		"a size, in a pair": {records: dumps("low low*?", "low low?", "", ""), want: "mismatch [0], waiting [1]"},
		"a size, in a pair with no history": {
			records: dumps("low*?", "low?", "", ""), want: "mismatch [0 1], waiting []",
		},
		"a size that did not hang": {
			records: dumps("all", "all*", "all", "all"), want: "warning of mismatch [1], waiting []",
		},
		"an unmatched send": {records: dumps(">1?", "", "", ""), want: "unmatched [1], waiting [0]"},
		"two sends":         {records: dumps(">1?", ">0?", "", ""), want: "unmatched [0 1], waiting []"},
		"none finished":     {records: dumps(waits, waits, waits, waits), want: noneFinished},
		"a cycle":           {records: dumps("low?", "all?", "all?", "all?"), want: "cycle [0 1], waiting [2 3]"},
		"a cycle of queued operations": {
			records: dumps("low? all?", "all? low?", "all?", "all?"), want: "cycle [0 1], waiting [2 3]",
		},
		"in flight": {records: with(oneBehind(), seenAfter(50*time.Millisecond))},
		"a short wait": {
			records: with(oneBehind(), seenAfter(5*time.Second)), want: "warning of never_joined [2], waiting [0 1 3]",
		},
		"a short wait that timed out": {
			records: with(oneBehind(), seenAfter(5*time.Second)),
			options: Options{Stopped: true},
			want:    "never_joined [2], waiting [0 1 3]",
		},
		"a short wait while it runs": {
			records: with(with(oneBehind(), seenAfter(5*time.Second)), recorded(activity.Running)),
		},
		"killed inside": {
			records: with(died(waits, waits, waits, waits), seenAfter(20*time.Millisecond), 1),
			want:    "ended [1], waiting [0 2 3]",
		},
		"killed, and its neighbour by the launcher": {
			records: with(with(died(waits, waits, waits, waits), seenAfter(0), 3), seenAfter(time.Second), 2),
			want:    "ended [3], waiting [0 1 2]",
		},
		"aborted after a timeout": {
			records: died("all all", "all", "all all", "all all"), want: "never_joined [1], waiting [0 2 3]",
		},
		"an end that was only assumed": {
			records: with(with(dumps("all all", "all", "all all", "all all"), recorded(activity.Running)),
				lastOperation(func(o *activity.Operation) { o.Finished = 0 })),
			want: "never_joined [1], waiting [0 2 3]",
		},
		"exited before the last end was seen": {
			records: with(with(dumps(waits, waits, waits, waits), recorded(activity.Exited)), seenAfter(time.Second)),
		},
		"exited after a long wait": {
			records: with(dumps(waits, waits, waits, waits), recorded(activity.Exited)), want: noneFinished,
		},
		"ended by an abort on every rank": {
			records: with(died("all", "all", "all", "all"), lastOperation(func(o *activity.Operation) {
				o.Duration = time.Minute
			})),
			want: noneFinished,
		},
		"aborted at a healthy end": {
			records: with(with(with(dumps(waits, "all all", "all all", "all all"), recorded(activity.Exited)),
				seenAfter(20*time.Millisecond)), inState(activity.Failed), 0),
		},
		"a GPU that is stuck": {
			records: with(died(waits, waits, waits, waits), inState(activity.Started), 0, 2, 3),
			want:    "never_started [1], waiting [0 2 3]",
		},
		"killed just before the others of its host": {
			records: with(with(died(waits, waits), seenAfter(300*time.Millisecond)), seenAfter(time.Millisecond), 1),
			want:    "warning of ended [1], waiting []",
		},
		"killed, and the rest of its host together by the launcher": {
			records: with(with(onOneHost(waits, "all", waits, waits), seenAfter(280*time.Millisecond)),
				seenAfter(0), 1),
			want: "ended [1], waiting [0 2 3]",
		},
		"the same, so soon that it may be a cancellation": {
			records: with(with(onOneHost(waits, "all", waits, waits), seenAfter(80*time.Millisecond)), seenAfter(0), 1),
			want:    "warning of ended [1], waiting []",
		},
		"cancelled, with handlers that take their time": {
			records: with(with(with(onOneHost(waits, "all", waits, waits), seenAfter(280*time.Millisecond)),
				seenAfter(0), 1), seenAfter(450*time.Millisecond), 0),
			want: "warning of ended [1], waiting []",
		},
		"cancelled at one moment": {
			records: with(with(onOneHost(waits, "all", waits, waits), seenAfter(40*time.Millisecond)), seenAfter(0), 1),
			want:    "warning of ended [], waiting []",
		},
		"a victim launches again after its timeout": {
			records: with(with(dumps("all?", "", "all?", "all? high?"), recorded(activity.Running)),
				lastOperation(func(o *activity.Operation) { o.Queued = start + int64(59*time.Second) }), 3),
			want: "never_joined [1], waiting [0 2 3]",
		},
		"an abort is reported as an end": {
			records: with(with(dumps("all all", "all", "all all", "all all"), recorded(activity.Running)),
				lastOperation(func(o *activity.Operation) { o.Duration = 50 * time.Second }), 0, 2, 3),
			want: "never_joined [1], waiting [0 2 3]",
		},
		"dead beside ranks that run": {
			records: with(died("all", "all", "all", "all"), recorded(activity.Running), 0, 1, 2),
			want:    "warning of ended [3], waiting []",
		},
		"cancelled, on one host first": {
			records: with(died(waits, waits, waits, waits), seenAfter(20*time.Millisecond), 2, 3),
			options: Options{Cancelled: true},
			want:    "warning of ended [2 3], waiting [0 1]",
		},
		"all frozen": {
			records: with(with(dumps("all", "all"), recorded(activity.Running)),
				func(r *activity.Record) { r.Silence = time.Minute }),
			want: "warning of ended [0 1], waiting []",
		},
		"still connecting": {
			records: with(died("", "", "", ""), func(r *activity.Record) { r.Groups[0].Calling = true }, 1, 2, 3),
			options: Options{Stopped: true},
			want:    "never_joined [0], waiting [1 2 3]",
		},
		"one step too many": {
			records: with(died(waits, "all", "all", "all"), recorded(activity.Exited), 1, 2, 3),
			want:    "extra_collective [0], waiting []",
		},
		"a lost recording": {
			records: died("ends?", "", "", "-"), want: "inferred never_joined [3], waiting [0]",
		},
		"only launches": {
			records: with(dumps("low all", "low all", "high", ""), launchesOnly),
			want:    "never_joined [3], waiting [0 1 2]",
		},
		"only launches, healthy": {records: with(dumps("all >1", "all <0", "all", "all"), launchesOnly)},
		"only launches, a size": {
			records: with(dumps("all", "all", "all*", "all"), launchesOnly), want: "mismatch [2], waiting [0 1 3]",
		},
		"a group of unknown size": {
			records: with(oneBehind(), func(r *activity.Record) { r.Groups[0].Size = 0 }),
			want:    "unfinished [], waiting [0 1 3]",
		},
	} {
		c.options.Stall = 10 * time.Second
		if got := Judge(c.records, c.options).Causes; outline(got) != c.want {
			t.Errorf("%s: got %q, want %q\n%q", name, outline(got), c.want, summaries(got))
		}
	}
}

func TestACauseHasItsCulpritsHostAndFramesButBlamesNoHost(t *testing.T) {
	records := with(dumps("all all?", "all all?", "all high", "all high all?"), recorded(activity.Running))
	cause := Judge(records, Options{Stall: time.Second}).Causes[0]
	if want := "rank 2 on node1 never joined all_reduce 2 of communicator all"; cause.Summary != want {
		t.Errorf("the summary is %q, want %q", cause.Summary, want)
	}
	if want := []result.Frame{{Function: "high", Line: 2}}; !slices.Equal(cause.Frames, want) {
		t.Errorf("the frames are %v, want %v", cause.Frames, want)
	}
	if !slices.Equal(cause.RanOn, []string{"node1"}) || len(cause.Finding().Hosts) > 0 {
		t.Errorf("it ran on %v, and the finding blames %v", cause.RanOn, cause.Finding().Hosts)
	}
}

func TestTheEvidenceFollowsTheWaitsAcrossGroups(t *testing.T) {
	const viaHigh = "In turn, ranks 0-1 waited for ranks 2-3 in all_reduce 1 of group all."
	for name, c := range map[string]struct {
		records []*activity.Record
		want    []string
	}{
		"one group":      {records: dumps("all?", "all?", "all?", "")},
		"a second group": {dumps("all?", "all?", "high?", ""), []string{viaHigh}},
		"a mismatch":     {dumps("all?", "all?", "high high?", "high high*?"), []string{viaHigh}},
		"a lost culprit": {
			dumps("all?", "all?", "high? all?", "-"),
			[]string{"In turn, ranks 0-1 waited for rank 2 in all_reduce 1 of group all."},
		},
		"a chain": {dumps("low?", "<2?", "high?", ""), []string{
			"In turn, rank 1 waited for rank 2 in a transfer of group all.",
			"In turn, rank 0 waited for rank 1 in all_reduce 1 of group low.",
		}},
	} {
		evidence := Judge(c.records, Options{Stall: time.Second}).Causes[0].Evidence
		steps := slices.DeleteFunc(evidence, func(text string) bool { return !strings.HasPrefix(text, "In turn") })
		if !slices.Equal(steps, c.want) {
			t.Errorf("%s: the steps are %q, want %q", name, steps, c.want)
		}
	}
}

func TestTheOrderOfTheRecordsChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records, _ := simjob.Run(simjob.Config{
			Seed:   rapid.Uint64().Draw(t, "seed"),
			Layout: simjob.Layout{Data: 2, Tensor: 2, Pipeline: 2},
			Steps:  4,
			Fault:  rapid.SampledFrom(scenarios).Draw(t, "scenario").fault,
		})
		shuffled := rapid.Permutation(records).Draw(t, "order")
		options := Options{Stall: 10 * time.Second}
		if a, b := outline(Judge(records, options).Causes), outline(Judge(shuffled, options).Causes); a != b {
			t.Fatalf("in order: %s; shuffled: %s", a, b)
		}
	})
}

// Files can hold any numbers. The readers promise only that an operation's group is one of its record's.
func TestOddRecordsGiveAWellFormedVerdict(t *testing.T) {
	small := rapid.IntRange(-1, 4)
	names := rapid.SampledFrom([]string{activity.AllReduce, activity.Broadcast, activity.Send, activity.Receive, ""})
	sources := rapid.SampledFrom([]activity.Source{activity.Recorder, activity.FlightRecorder})
	rapid.Check(t, func(t *rapid.T) {
		number := func() int { return small.Draw(t, "number") }
		var records []*activity.Record
		source, onlyLaunches := sources.Draw(t, "source"), number() == 0
		for rank := range number() + 1 {
			r := &activity.Record{Source: source, Rank: rank, WorldSize: number(), LaunchesOnly: onlyLaunches}
			r.Life, r.Seen = activity.Life(number()&3), int64(number())*int64(time.Minute)
			for range max(1, number()) {
				g := activity.Group{Name: fmt.Sprint(number() & 1), Size: number()&1 + 2, Place: number() % 3}
				g.Launched, g.Uncounted = int64(number()), number() == 4
				if number() > 1 {
					g.Members = []int{number(), number(), number()}[:g.Size]
				}
				r.Groups = append(r.Groups, g)
			}
			for range number() + 1 {
				r.Operations = append(r.Operations, activity.Operation{
					Name: names.Draw(t, "name"), Bytes: int64(number() % 2), Sequence: int64(number()),
					Group: int32((number() + 1) % len(r.Groups)), Peer: int32(number() % 3),
					State: activity.State(number() & 3), Queued: int64(number()), Finished: int64(number()),
				})
			}
			records = append(records, r)
		}

		for _, cause := range Judge(records, Options{Stall: time.Second}).Causes {
			isCulprit := func(rank int) bool { return slices.Contains(cause.Ranks, rank) }
			if cause.Summary == "" || cause.Fix == "" || !slices.IsSorted(cause.Ranks) ||
				slices.ContainsFunc(cause.Waiting, isCulprit) {
				t.Fatalf("the cause is %+v", cause)
			}
		}
	})
}

func BenchmarkJudge(b *testing.B) {
	layout := simjob.Layout{Data: 256, Tensor: 8, Pipeline: 8}
	records, _ := simjob.Run(simjob.Config{Layout: layout, Steps: 6, Fault: simjob.Hang, CulpritMissing: true})
	for b.Loop() {
		Judge(records, Options{Stall: 10 * time.Second})
	}
}
