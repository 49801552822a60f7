package measure

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// kilobyte is an all-reduce of 256 elements.
func kilobyte() plan.Case { return plan.Series{Type: element.Float32, Ranks: 2}.At(1024) }

func mustTime(t rapid.TB, m *Meter) Timed {
	t.Helper()
	timed, err := m.Time(context.Background(), kilobyte(), false)
	if err != nil {
		t.Fatal(err)
	}
	return timed
}

// fakeLane has no devices. It logs its calls: the shift of each operation, "wait", and brackets around a group.
type fakeLane struct {
	backend.Lane
	calls     []string
	quiet     bool         // log nothing, so as to allocate nothing
	repeats   bool         // offer a Repeater
	onEnqueue func() error // optional
}

func (l *fakeLane) log(call string) {
	if !l.quiet {
		l.calls = append(l.calls, call)
	}
}

func (l *fakeLane) Ranks() ([]backend.Device, int) { return nil, 0 }
func (l *fakeLane) Prepare(plan.Case) error        { return nil }

func (l *fakeLane) Wait(context.Context) error {
	l.log("wait")
	return nil
}

func (l *fakeLane) Enqueue(_ context.Context, shift int64) error {
	if !l.quiet {
		l.log(fmt.Sprint(shift))
	}
	if l.onEnqueue != nil {
		return l.onEnqueue()
	}
	return nil
}

func (l *fakeLane) Group(_ context.Context, queue func() error) error {
	l.log("(")
	defer l.log(")")
	return queue()
}

func (l *fakeLane) Repeater() backend.Repeater {
	if l.repeats {
		return l
	}
	return nil
}

func (l *fakeLane) Repeat(ctx context.Context, shift, stride int64, times int) error {
	for i := range int64(times) {
		if err := l.Enqueue(ctx, shift+i*stride); err != nil {
			return err
		}
	}
	return nil
}

// sleeping makes each operation take a while.
func sleeping(d time.Duration) func() error {
	return func() error {
		time.Sleep(d)
		return nil
	}
}

type fakeComm struct {
	backend.Comm
	lanes []backend.Lane
}

func (c fakeComm) Lanes() []backend.Lane { return c.lanes }

// fakeTeam has one process. It logs each barrier, as "meet", with the calls of the first lane.
type fakeTeam struct {
	exchange.Team
	first      *fakeLane
	barrierErr error
}

func (t *fakeTeam) Max(context.Context, []float64) error { return nil }

func (t *fakeTeam) Barrier(context.Context) error {
	t.first.log("meet")
	return t.barrierErr
}

// fakeWatcher counts the reports of progress.
type fakeWatcher struct {
	timeout time.Duration
	reports atomic.Int64
}

func (w *fakeWatcher) Enter(job.Phase, fmt.Stringer) { w.reports.Add(1) }
func (w *fakeWatcher) Tick()                         { w.reports.Add(1) }
func (w *fakeWatcher) Timeout() time.Duration        { return w.timeout }
func (w *fakeWatcher) Injected(inject.Action) bool   { return false }

// fakeMeter makes a meter over lanes, in a job whose timeout is never near.
func fakeMeter(timing plan.Timing, capacity int64, lanes ...*fakeLane) *Meter {
	var comm fakeComm
	for _, l := range lanes {
		comm.lanes = append(comm.lanes, l)
	}
	return newMeter(comm, &fakeTeam{first: lanes[0]}, timing, capacity, &fakeWatcher{timeout: 1000 * time.Hour})
}

func wantCalls(t *testing.T, l *fakeLane, want string) {
	t.Helper()
	if got := fmt.Sprint(l.calls); got != want {
		t.Errorf("the calls were %s, want %s", got, want)
	}
}
