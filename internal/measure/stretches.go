package measure

import (
	"context"
	"time"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// timeStretches times count loops of the prepared case that follow each other with no wait, between marks on the
// stream. The first and the last operation on a stream differ from the rest by tens of microseconds, which a short loop
// would show. With padded, those two are untimed.
func (m *Meter) timeStretches(ctx context.Context, c plan.Case, count int, padded bool) ([]Timed, error) {
	queue := func(l *lane, ctx context.Context) error { return l.queueStretches(ctx, count, padded) }
	if err := m.step(ctx, job.Running, c, queue); err != nil {
		return nil, err
	}

	stretches := make([]Timed, count)
	for _, l := range m.lanes {
		iterationUS := make([]float64, count)
		if err := l.readMarks(iterationUS); err != nil {
			return nil, err
		}
		for i, us := range iterationUS {
			timed := &stretches[i]
			timed.LaneUS = append(timed.LaneUS, us/float64(m.Timing.Iters))
			timed.EnqueueUS = m.lanes[0].enqueueUS
			timed.SlowestEnqueueUS = max(timed.SlowestEnqueueUS, l.enqueueUS)
		}
	}
	return stretches, nil
}

// queueStretches is one lane's part of timeStretches. It returns when all the work is done.
func (l *lane) queueStretches(ctx context.Context, count int, padded bool) error {
	t := &l.meter.Timing
	l.ctx = ctx
	l.slot = 0
	l.marking = markStretches
	l.stretches = count
	if err := l.reserve(count + 2); err != nil {
		return err
	}
	if err := l.barrier(ctx); err != nil {
		return err
	}
	if padded {
		if err := l.queueIteration(ctx, 0); err != nil {
			return err
		}
	}

	start := time.Now()
	l.pace.restart(t.Aggregate, start)
	if err := l.mark(markStretches, 0); err != nil {
		return err
	}
	for i := range count {
		if _, err := l.queueIterations(ctx); err != nil {
			return err
		}
		if err := l.mark(markStretches, i+1); err != nil {
			return err
		}
	}
	l.enqueueUS = microseconds(time.Since(start)) / t.Operations() / float64(count)

	if padded {
		if err := l.queueIteration(ctx, 0); err != nil {
			return err
		}
	}
	if calltrace.On() { // The trace ties the device's clock to the host's by a mark at the very end.
		if err := l.mark(markStretches, count+1); err != nil {
			return err
		}
	}
	err := l.waitAndTick(ctx)
	l.doneAt = calltrace.Now()
	return err
}
