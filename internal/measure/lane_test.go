package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// These tests run under synctest, which makes times exact, and fails a test that leaves a goroutine blocked.

// unevenMeter has three lanes, whose operations take 1, 3 and 2 ms.
func unevenMeter() *Meter {
	return fakeMeter(plan.Timing{Iters: 4, Aggregate: 1}, 1024,
		&fakeLane{onEnqueue: sleeping(1 * time.Millisecond)},
		&fakeLane{onEnqueue: sleeping(3 * time.Millisecond)},
		&fakeLane{onEnqueue: sleeping(2 * time.Millisecond)})
}

func TestTimeReadsEveryLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timed := mustTime(t, unevenMeter())
		if want := []float64{1000, 3000, 2000}; !slices.Equal(timed.LaneUS, want) {
			t.Errorf("LaneUS is %v, want %v", timed.LaneUS, want)
		}
		if timed.EnqueueUS != 1000 {
			t.Errorf("EnqueueUS is %v, want the first lane's 1000", timed.EnqueueUS)
		}
		if timed.SlowestEnqueueUS != 3000 {
			t.Errorf("SlowestEnqueueUS is %v, want 3000", timed.SlowestEnqueueUS)
		}
	})
}

func TestASingleFigureIsTheSlowestLanes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if us, err := unevenMeter().Slowest(t.Context(), kilobyte()); us != 3000 {
			t.Errorf("Slowest gave %v us (error: %v), want 3000", us, err)
		}
		if us, _, err := unevenMeter().VerifyTimed(t.Context(), kilobyte()); us != 3000 {
			t.Errorf("VerifyTimed gave %v us (error: %v), want 3000", us, err)
		}
	})
}

// lanesWith gives three lanes. One of them calls f in place of its first timed operation, while the others go on to a
// barrier, if there is one after each operation.
func lanesWith(odd int, f func() error) []*fakeLane {
	lanes := []*fakeLane{{}, {}, {}}
	operations := 0
	lanes[odd].onEnqueue = func() error {
		operations++
		if operations == 2 {
			return f()
		}
		return nil
	}
	return lanes
}

func barrierAfterEachOperation() plan.Timing {
	return plan.Timing{Iters: 2, Aggregate: 1, Blocking: plan.WaitAndBarrierEachOp}
}

func TestAFailingLaneLeavesNoneInTheBarrier(t *testing.T) {
	errBroken := errors.New("broken")
	for failing := range 3 {
		t.Run(fmt.Sprint("lane ", failing), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := fakeMeter(barrierAfterEachOperation(), 1024, lanesWith(failing, func() error {
					time.Sleep(time.Second)
					return errBroken
				})...)
				for _, attempt := range []string{"first", "second"} {
					if _, err := m.Time(t.Context(), kilobyte(), false); !errors.Is(err, errBroken) {
						t.Errorf("the %s Time gave %v, want the lane's error", attempt, err)
					}
				}
			})
		})
	}
}

func TestTheContextEndsTheBarrier(t *testing.T) {
	for stuck := range 3 {
		t.Run(fmt.Sprint("lane ", stuck), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				testOver := make(chan struct{})
				defer close(testOver)
				m := fakeMeter(barrierAfterEachOperation(), 1024, lanesWith(stuck, func() error {
					<-testOver
					return nil
				})...)

				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				if _, err := m.Time(ctx, kilobyte(), false); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("Time gave %v, want the context's error", err)
				}
			})
		})
	}
}

func TestNoLanePassesABarrierThatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errLost := errors.New("a process is lost")
		first, second := &fakeLane{}, &fakeLane{}
		m := fakeMeter(plan.Timing{Iters: 2, Aggregate: 1}, 1024, first, second)
		m.team = &fakeTeam{first: first, barrierErr: errLost}

		if _, err := m.Time(t.Context(), kilobyte(), false); !errors.Is(err, errLost) {
			t.Errorf("Time gave %v, want the barrier's error", err)
		}
		synctest.Wait()
		wantCalls(t, second, "[0 wait]")
	})
}
