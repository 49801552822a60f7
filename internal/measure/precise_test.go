package measure

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// streamLane has a device with marks. An operation takes each, and 40 us more if the stream was empty.
type streamLane struct {
	fakeLane
	backend.Device
	each       time.Duration
	busy       bool
	operations int
	marks      map[int]time.Time
}

func (l *streamLane) Ranks() ([]backend.Device, int) { return []backend.Device{l}, 0 }
func (l *streamLane) ReserveMarks(int) error         { return nil }

func (l *streamLane) Enqueue(context.Context, int64) error {
	if !l.busy {
		time.Sleep(40 * time.Microsecond)
	}
	l.busy = true
	l.operations++
	time.Sleep(l.each)
	return nil
}

func (l *streamLane) Wait(context.Context) error {
	l.busy = false
	return nil
}

func (l *streamLane) Mark(i int) error {
	l.marks[i] = time.Now()
	return nil
}

func (l *streamLane) Elapsed(from, to int) (time.Duration, error) {
	return l.marks[to].Sub(l.marks[from]), nil
}

func TestShortLoopsOfALargeCaseGiveTheTimeOfALongOne(t *testing.T) {
	for _, c := range []struct {
		each       time.Duration
		operations int
		wantUS     float64
	}{
		{each: 300 * time.Microsecond, operations: 1 + (1 + 3*2 + 1), wantUS: 300},
		{each: 20 * time.Millisecond, operations: 1 + 3, wantUS: 20_000 + 40.0/3},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := &streamLane{each: c.each, marks: map[int]time.Time{}}
			timing := plan.Default().Timing
			comm := fakeComm{lanes: []backend.Lane{l}}
			m := newMeter(comm, &fakeTeam{first: &l.fakeLane}, timing, 1<<30, &fakeWatcher{})

			us, err := m.Slowest(t.Context(), plan.Series{Type: element.Float32, Ranks: 2}.At(128<<20))
			if err != nil || math.Abs(us-c.wantUS) > 0.01 || l.operations != c.operations {
				t.Errorf("%+v: got %v us in %d operations (error: %v)", c, us, l.operations, err)
			}
			if m.Timing != timing {
				t.Errorf("the meter's timing was left as %+v", m.Timing)
			}
		})
	}
}
