package measure

import (
	"time"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// marking says where the timed loop has the device note the time.
type marking int

const (
	markNothing marking = iota
	markEnds
	markEach
)

// maxTracedIterations bounds the events that a trace alone asks of a device.
const maxTracedIterations = 1000

func (l *lane) reserveMarks() error {
	t, marks := &l.meter.Timing, 2
	switch {
	case t.PerIter || calltrace.On() && t.GraphLaunches == 0 && t.Iters <= maxTracedIterations:
		l.marking, marks = markEach, 2*t.Iters
	case calltrace.On():
		l.marking = markEnds
	default:
		l.marking = markNothing
		return nil
	}
	for _, device := range l.devices {
		if err := device.ReserveMarks(marks); err != nil {
			return err
		}
	}
	return nil
}

// startMark numbers the mark before an iteration. The next one follows the iteration.
func (l *lane) startMark(iteration int) int {
	if l.meter.Timing.Blocking == plan.WaitAndBarrierEachIter {
		return 2 * iteration
	}
	return iteration
}

func (l *lane) mark(when marking, i int) error {
	if l.marking != when {
		return nil
	}
	for _, device := range l.devices {
		if err := device.Mark(i); err != nil {
			return err
		}
	}
	return nil
}

// readMarks raises each sample to what this lane's devices took, and gives the trace the same spans.
func (l *lane) readMarks(samplesUS []float64) error {
	spans := [...]int{markNothing: 0, markEnds: 1, markEach: l.meter.Timing.Iters}[l.marking]
	for d, device := range l.devices {
		for i := range spans {
			from := l.startMark(i)
			took, err := device.Between(from, from+1)
			if err == nil && calltrace.On() {
				var sinceEnd time.Duration // the last mark is placed where the host saw the work done
				sinceEnd, err = device.Between(from+1, l.startMark(spans-1)+1)
				calltrace.OnDevice(l.first+d, l.c.Collective.String(), l.doneAt-sinceEnd-took, took)
			}
			if err != nil {
				return err
			}
			if i < len(samplesUS) {
				samplesUS[i] = max(samplesUS[i], microseconds(took)/float64(l.meter.Timing.Aggregate))
			}
		}
	}
	return nil
}
