package measure

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func TestTheTimedRegion(t *testing.T) {
	for _, test := range []struct {
		timing plan.Timing
		want   string
	}{
		{
			timing: plan.Timing{Iters: 4, Aggregate: 1},
			want:   "[0 wait meet 0 256 512 0 wait]",
		}, {
			timing: plan.Timing{Iters: 2, Aggregate: 2, Unalign: 1},
			want:   "[1 wait meet ( 1 257 ) ( 513 1 ) wait]",
		}, {
			timing: plan.Timing{Iters: 2, Aggregate: 1, Blocking: plan.WaitAndBarrierEachOp},
			want:   "[0 wait meet 0 wait meet 256 wait meet wait]",
		}, {
			timing: plan.Timing{Iters: 2, Aggregate: 1, Blocking: plan.WaitEachOp},
			want:   "[0 wait meet 0 wait 256 wait wait]",
		}, {
			timing: plan.Timing{Iters: 1, Aggregate: 2, Blocking: plan.WaitEachOp},
			want:   "[0 wait meet ( 0 256 ) wait wait]",
		}, {
			timing: plan.Timing{Iters: 2, Aggregate: 2, Blocking: plan.WaitAndBarrierEachIter},
			want:   "[0 wait meet ( 0 256 ) wait meet ( 512 0 ) wait meet wait]",
		},
	} {
		t.Run(fmt.Sprintf("-m %d -z %d", test.timing.Aggregate, test.timing.Blocking), func(t *testing.T) {
			l := &fakeLane{}
			mustTime(t, fakeMeter(test.timing, 4000, l))
			wantCalls(t, l, test.want)
		})
	}
}

func TestOnlyAShortLoopOfSmallMessagesIsWarmed(t *testing.T) {
	for _, test := range []struct {
		timing    plan.Timing
		size      int64
		wantLoops int
	}{
		{timing: plan.Timing{Iters: 20, Aggregate: 1, Warmup: 1}, size: 1024, wantLoops: 5},
		{timing: plan.Timing{Iters: 1, Aggregate: 1, Warmup: 1}, size: 1 << 20, wantLoops: 5},
		{timing: plan.Timing{Iters: 20, Aggregate: 2, Warmup: 3}, size: 1024, wantLoops: 2},
		{timing: plan.Timing{Iters: 100, Aggregate: 1, Warmup: 1}, size: 1024, wantLoops: 1},
		{timing: plan.Timing{Iters: 101, Aggregate: 1, Warmup: 1}, size: 1024, wantLoops: 0},
		{timing: plan.Timing{Iters: 20, Aggregate: 1, Warmup: 0}, size: 1024, wantLoops: 0},
		{timing: plan.Timing{Iters: 20, Aggregate: 1, Warmup: 1}, size: 1<<20 + 1, wantLoops: 0},
	} {
		timed := &fakeLane{}
		mustTime(t, fakeMeter(test.timing, 4000, timed))
		var want []string
		if test.wantLoops > 0 {
			untimedOperation, loop := timed.calls[:2], timed.calls[2:]
			want = slices.Concat(untimedOperation, slices.Repeat(loop, test.wantLoops))
		}

		warmed := &fakeLane{}
		if err := fakeMeter(test.timing, 4000, warmed).WarmLoop(t.Context(), kilobyte(), test.size); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(warmed.calls, want) {
			t.Errorf("%+v: the calls were %v, want %v", test, warmed.calls, want)
		}
	}
}

func TestRunsOfOperationsAreTheSameOperations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		timing := plan.Timing{
			Iters:     rapid.IntRange(1, 300).Draw(t, "iters"),
			Aggregate: 1,
			Unalign:   rapid.IntRange(0, 2).Draw(t, "unalign"),
		}
		capacity := rapid.Int64Range(1024, 1<<18).Draw(t, "capacity")

		singly, inRuns := &fakeLane{}, &fakeLane{repeats: true}
		mustTime(t, fakeMeter(timing, capacity, singly))
		mustTime(t, fakeMeter(timing, capacity, inRuns))
		if got, want := len(singly.calls), timing.Iters+4; got != want {
			t.Fatalf("one at a time there were %d calls, want %d: %v", got, want, singly.calls)
		}
		if !slices.Equal(inRuns.calls, singly.calls) {
			t.Fatalf("in runs the calls were %v, want %v", inRuns.calls, singly.calls)
		}
	})
}

func TestASlowLoopWaitsAlongTheWay(t *testing.T) {
	for _, repeats := range []bool{false, true} {
		l := &fakeLane{repeats: repeats, onEnqueue: sleeping(time.Millisecond)}
		m := fakeMeter(plan.Timing{Iters: 2, Aggregate: 1}, 1024, l)
		m.Watcher = &fakeWatcher{timeout: 4 * time.Millisecond}
		mustTime(t, m)
		wantCalls(t, l, "[0 wait meet 0 wait 0 wait wait]")
	}
}

func TestTheTimedLoopAllocatesNothing(t *testing.T) {
	ctx := t.Context()
	for blocking := range plan.WaitAndBarrierEachIter + 1 {
		timing := plan.Timing{Iters: 50, Aggregate: 1 + int(blocking)%2, Blocking: blocking}
		l := fakeMeter(timing, 1<<20, &fakeLane{quiet: true}).lanes[0]
		if err := l.prepareLoop(ctx, kilobyte(), false); err != nil {
			t.Fatal(err)
		}
		if allocations := testing.AllocsPerRun(10, func() { _ = l.timeLoop(ctx) }); allocations != 0 {
			t.Errorf("-z %d: %v allocations, want none", blocking, allocations)
		}
	}
}
