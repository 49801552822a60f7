package measure

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/model/element"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// script is a lane, its communicator, team and watcher. It notes what it is asked, if calls is not nil.
type script struct {
	backend.Comm
	backend.Lane
	Team
	calls   []string
	timeout time.Duration
	slow    time.Duration
}

func (s *script) note(call string) error {
	if s.calls != nil {
		s.calls = append(s.calls, call)
	}
	return nil
}

func (s *script) Lanes() []backend.Lane          { return []backend.Lane{s} }
func (s *script) Ranks() ([]backend.Device, int) { return nil, 0 }
func (s *script) Repeater() backend.Repeater     { return nil }
func (s *script) Prepare(plan.Case) error        { return nil }
func (s *script) Wait(context.Context) error     { return s.note("wait") }
func (s *script) Barrier(context.Context) error  { return s.note("meet") }
func (s *script) Enter(job.Phase, fmt.Stringer)  {}
func (s *script) Tick()                          {}
func (s *script) Timeout() time.Duration         { return s.timeout }
func (s *script) Injected(inject.Action) bool    { return false }

func (s *script) Enqueue(_ context.Context, shift int64) error {
	time.Sleep(s.slow)
	if s.calls == nil {
		return nil
	}
	return s.note(fmt.Sprint(shift))
}

func (s *script) Group(_ context.Context, queue func() error) error {
	_ = s.note("(")
	defer func() { _ = s.note(")") }()
	return queue()
}

var kilobyte = plan.Series{Type: element.Float32, Ranks: 2}.At(1024)

func TestTheTimedRegion(t *testing.T) {
	for want, timing := range map[string]plan.Timing{
		"[0 wait meet 0 256 512 0 wait]":                             {Iters: 4, Aggregate: 1},
		"[1 wait meet ( 1 257 ) ( 513 1 ) wait]":                     {Iters: 2, Aggregate: 2, Unalign: 1},
		"[0 wait meet 0 wait meet 256 wait meet wait]":               {Iters: 2, Aggregate: 1, Blocking: plan.WaitAndBarrierEachOp},
		"[0 wait meet 0 wait 256 wait wait]":                         {Iters: 2, Aggregate: 1, Blocking: plan.WaitEachOp},
		"[0 wait meet ( 0 256 ) wait wait]":                          {Iters: 1, Aggregate: 2, Blocking: plan.WaitEachOp},
		"[0 wait meet ( 0 256 ) wait meet ( 512 0 ) wait meet wait]": {Iters: 2, Aggregate: 2, Blocking: plan.WaitAndBarrierEachIter},
	} {
		s := &script{calls: []string{}, timeout: time.Hour}
		if _, err := NewMeter(s, s, timing, 4000, s).Time(t.Context(), kilobyte); err != nil || fmt.Sprint(s.calls) != want {
			t.Errorf("%+v gave %v, %v", timing, s.calls, err)
		}
	}
}

func TestOnlyAShortLoopOfSmallMessagesIsWarmed(t *testing.T) {
	for _, c := range []struct {
		iters, aggregate, warmup int
		size                     int64
		loops                    int
	}{{20, 1, 1, 1024, 5}, {1, 1, 1, 1 << 20, 5}, {20, 2, 3, 1024, 2}, {100, 1, 1, 1024, 1}, {101, 1, 1, 1024, 0}, {20, 1, 0, 1024, 0}, {20, 1, 1, 1<<20 + 1, 0}} {
		warmed, timed := &script{calls: []string{}}, &script{calls: []string{}}
		timing := plan.Timing{Iters: c.iters, Aggregate: c.aggregate, Warmup: c.warmup}
		err := NewMeter(warmed, warmed, timing, 4000, warmed).WarmLoop(t.Context(), kilobyte, c.size)
		_, _ = NewMeter(timed, timed, timing, 4000, timed).Time(t.Context(), kilobyte)
		var want []string
		if c.loops > 0 {
			want = slices.Concat(timed.calls[:2], slices.Repeat(timed.calls[2:], c.loops))
		}
		if err != nil || !slices.Equal(warmed.calls, want) {
			t.Errorf("%+v gave %v, %v", c, warmed.calls, err)
		}
	}
}

type repeating struct{ *script }

func (r repeating) Lanes() []backend.Lane { return []backend.Lane{r} }

func (r repeating) Repeater() backend.Repeater { return r }

func (r repeating) Repeat(ctx context.Context, shift, stride int64, times int) error {
	for i := range int64(times) {
		_ = r.Enqueue(ctx, shift+i*stride)
	}
	return nil
}

func TestRunsOfOperationsAreTheSameOperations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		timing := plan.Timing{Iters: rapid.IntRange(1, 300).Draw(t, "iters"), Aggregate: 1, Unalign: rapid.IntRange(0, 2).Draw(t, "unalign")}
		capacity, singly, inRuns := rapid.Int64Range(1024, 1<<18).Draw(t, "capacity"), &script{calls: []string{}}, &script{calls: []string{}}
		_, _ = NewMeter(singly, singly, timing, capacity, singly).Time(t.Context(), kilobyte)
		_, _ = NewMeter(repeating{inRuns}, inRuns, timing, capacity, inRuns).Time(t.Context(), kilobyte)
		if !slices.Equal(singly.calls, inRuns.calls) || len(singly.calls) != timing.Iters+4 {
			t.Fatal(singly.calls, inRuns.calls)
		}
	})
}

func TestASlowLoopWaitsAlongTheWay(t *testing.T) {
	s := &script{calls: []string{}, timeout: 4 * time.Millisecond, slow: time.Millisecond}
	if _, err := NewMeter(s, s, plan.Timing{Iters: 2, Aggregate: 1}, 1024, s).Time(t.Context(), kilobyte); err != nil || fmt.Sprint(s.calls) != "[0 wait meet 0 wait 0 wait wait]" {
		t.Errorf("%v, %v", s.calls, err)
	}
}

func TestTheTimedLoopAllocatesNothing(t *testing.T) {
	for blocking := range plan.WaitAndBarrierEachIter + 1 {
		s := &script{timeout: time.Hour}
		l := NewMeter(s, s, plan.Timing{Iters: 50, Aggregate: 1 + int(blocking)%2, Blocking: blocking}, 1<<20, s).lanes[0]
		ctx := t.Context()
		if err := l.getReady(ctx, kilobyte); err != nil {
			t.Fatal(err)
		}
		if allocations := testing.AllocsPerRun(10, func() { _ = l.time(ctx) }); allocations != 0 {
			t.Errorf("-z %d: %v allocations", blocking, allocations)
		}
	}
}

type memory [plan.Recv + 1][]byte

func (m memory) of(p piece) []byte {
	width := int64(p.spec.Type.Size())
	return m[p.span.Buffer][p.span.Offset*width:][:p.span.Count*width]
}

func (m memory) fill(pieces []piece) {
	for _, p := range pieces {
		pattern.Fill(m.of(p), p.spec)
	}
}

func (m memory) wrong(pieces []piece) (count int64) {
	for _, p := range pieces {
		count += pattern.Check(m.of(p), p.spec).Count
	}
	return count
}

func TestACheckRoundCoversTheWholeOutputAndWhatFollows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := 2 << rapid.IntRange(0, 2).Draw(t, "ranks")
		rank, bytes := rapid.IntRange(0, ranks-1).Draw(t, "rank"), rapid.Int64Range(2048, 5000).Draw(t, "bytes")
		c := plan.Series{
			Collective: rapid.SampledFrom(plan.Collectives()[:plan.SignalBarrier]).Draw(t, "collective"), Type: rapid.SampledFrom(element.Types()).Draw(t, "type"),
			Root: rapid.IntRange(0, ranks-1).Draw(t, "root"), Ranks: ranks, Traffic: plan.Traffic{Spread: 1},
		}.At(bytes)
		if c.InPlace = rapid.SampledFrom(c.Collective.Placements()).Draw(t, "in place"); !Checkable(c) {
			c.InPlace = false
		}
		l, width := layOut(c, rank, rapid.Uint64().Draw(t, "round"), 3), int64(c.Type.Size())
		m := memory{make([]byte, bytes+3*8+guardBytes), make([]byte, bytes+3*8+guardBytes)}
		m.fill(l.before)
		isRoot := rank == c.Root
		receives := isRoot || c.Collective != plan.Reduce && c.Collective != plan.Gather
		hasItAlready := c.InPlace && isRoot && (c.Collective == plan.Broadcast || c.Collective == plan.Scatter)
		if unwritten := m.wrong(l.after) > 0; unwritten != (receives && !hasItAlready) {
			t.Fatalf("with no operation run, wrong is %v", unwritten)
		}
		if m.fill(l.after); m.wrong(l.after) != 0 {
			t.Fatal("the expectations contradict each other")
		}
		end := (l.output.Offset + l.output.Count) * width
		if !c.InPlace {
			end += guardBytes
		}
		m[plan.Recv][rapid.Int64Range(l.output.Offset*width, end-1).Draw(t, "byte")] ^= 0x10
		if m.wrong(l.after) != 1 {
			t.Fatal("a flipped bit went unseen")
		}
	})
}

func TestHostsOfOneShortNameGetANameEach(t *testing.T) {
	hosts := []hosthash.Host{{Name: "a.x", BootID: "1"}, {Name: "a.y", BootID: "2"}, {Name: "a.x", BootID: "1"}, {Name: "b.x", BootID: "3"}, {Name: "c", BootID: "4"}, {Name: "c", BootID: "5"}}
	var ranks []result.Rank
	for process, host := range hosts {
		ranks = append(ranks, result.Rank{Process: process, Host: host.ShortName()})
	}
	makeHostNamesUnique(ranks, func(process int) hosthash.Host { return hosts[process] })
	if got := (&result.Report{Ranks: ranks}).Hosts(); !slices.Equal(got, []string{"a.x", "a.y", "b", "c", "c-2"}) {
		t.Error(got)
	}
}
