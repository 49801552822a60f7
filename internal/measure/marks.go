package measure

import (
	"time"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// marking says where the timed loop has the devices note the time. On a GPU, a mark is a CUDA event.
type marking int

const (
	markNothing   marking = iota
	markEnds              // before the first iteration and after the last
	markEach              // before and after each iteration
	markStretches         // before and after each of several loops that no wait separates
)

// maxTracedIterations bounds the events that a trace alone asks of a device.
const maxTracedIterations = 1000

// reserveMarks chooses the marking, and has the devices make their marks before the timed region.
func (l *lane) reserveMarks() error {
	t := &l.meter.Timing
	tracesEach := calltrace.On() && t.GraphLaunches == 0 && t.Iters <= maxTracedIterations

	switch {
	case t.PerIter || tracesEach:
		l.marking = markEach
		return l.reserve(2 * t.Iters)
	case calltrace.On():
		l.marking = markEnds
		return l.reserve(2)
	}
	l.marking = markNothing
	return nil
}

func (l *lane) reserve(marks int) error {
	for _, device := range l.devices {
		if err := device.ReserveMarks(marks); err != nil {
			return err
		}
	}
	return nil
}

// startMark is the number of the mark before an iteration. The mark after the iteration has the next number.
// Iterations share the mark between them, unless a barrier comes there.
func (l *lane) startMark(iteration int) int {
	if l.meter.Timing.Blocking == plan.WaitAndBarrierEachIter {
		return 2 * iteration
	}
	return iteration
}

// mark queues mark i on each device, if the lane's marking is the one given.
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

// markedSpans is the number of stretches of time that lie between the marks of the timed loop.
func (l *lane) markedSpans() int {
	switch l.marking {
	case markEach:
		return l.meter.Timing.Iters
	case markEnds:
		return 1
	case markStretches:
		return l.stretches
	}
	return 0
}

// readMarks raises each sample to what this lane's devices took, and gives the trace the same spans.
func (l *lane) readMarks(samplesUS []float64) error {
	for d, device := range l.devices {
		for i := range l.markedSpans() {
			from := l.startMark(i)
			took, err := device.Elapsed(from, from+1)
			if err != nil {
				return err
			}
			if i < len(samplesUS) {
				samplesUS[i] = max(samplesUS[i], microseconds(took)/float64(l.meter.Timing.Aggregate))
			}
			if calltrace.On() {
				if err := l.traceSpan(device, l.firstRank+d, from+1, took); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// traceSpan adds to the trace a span that ended at endMark. The device has a clock of its own, so the loop's last mark
// is taken to be when the host saw the work done.
func (l *lane) traceSpan(device backend.Device, rank, endMark int, took time.Duration) error {
	lastMark := l.startMark(l.markedSpans()-1) + 1
	if l.marking == markStretches {
		lastMark++ // An untimed operation may follow the last stretch.
	}
	untilLast, err := device.Elapsed(endMark, lastMark)
	if err != nil {
		return err
	}
	calltrace.OnDevice(rank, l.c.Collective.String(), l.doneAt-untilLast-took, took)
	return nil
}
