package measure

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// lane is one thread's part of a measurement.
type lane struct {
	backend.Lane
	repeater backend.Repeater // the same, if it is one
	meter    *Meter
	devices  []backend.Device
	first    int
	released chan struct{}

	c plan.Case
	// Operations take turns at slots places in the buffers, so that small ones do not run from the cache.
	slots, slot, stride int64

	// ctx and queueBatch let the loop hand batch to Group with no closure to allocate.
	ctx        context.Context
	queueBatch func() error
	capturing  bool
	pace       pace
	marking    marking
	doneAt     time.Duration // on the trace's clock

	timeUS, enqueueUS float64
	wrong             []Wrong
}

func (l *lane) prepare(c plan.Case) error {
	l.c, l.slots, l.stride = c, 1, c.Bytes()/int64(c.Type.Size())
	if c.Bytes() > 0 {
		l.slots = max(1, l.meter.capacity/c.Bytes())
	}
	return l.Prepare(c)
}

// once runs one operation in the first slot, to its end.
func (l *lane) once(ctx context.Context) error {
	if err := l.Enqueue(ctx, int64(l.meter.Timing.Unalign)); err != nil {
		return err
	}
	return l.settle(ctx)
}

func (l *lane) settle(ctx context.Context) error {
	err := l.Wait(ctx)
	l.meter.Watcher.Tick()
	return err
}

func (l *lane) getReady(ctx context.Context, c plan.Case) error {
	if err := l.prepare(c); err != nil {
		return err
	}
	if err := l.reserveMarks(); err != nil {
		return err
	}
	start := time.Now()
	err := l.once(ctx)
	l.pace = pace{budget: l.meter.Watcher.Timeout() / 4, each: time.Since(start)}
	return err
}

// time is the timed region: from a barrier until the last operation is done, by the host's clock.
func (l *lane) time(ctx context.Context) error {
	t := &l.meter.Timing
	l.ctx, l.slot = ctx, 0
	if t.GraphLaunches > 0 {
		return l.timeGraph(ctx)
	}
	if err := l.barrier(ctx); err != nil {
		return err
	}
	if err := l.mark(markEnds, 0); err != nil {
		return err
	}
	start := time.Now()
	l.pace.start(t.Aggregate, start)
	untimed, err := l.iterate(ctx)
	if err != nil {
		return err
	}
	queued := time.Since(start)
	err = cmp.Or(l.mark(markEnds, 1), l.settle(ctx))
	l.record(queued-untimed, time.Since(start)-untimed, 1)
	return err
}

func (l *lane) record(queued, done time.Duration, launches int) {
	l.doneAt = calltrace.Now()
	operations := float64(l.meter.Timing.Iters * l.meter.Timing.Aggregate)
	l.enqueueUS, l.timeUS = microseconds(queued)/operations, microseconds(done)/operations/float64(launches)
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// iterate queues every iteration. It gives the time that it spent in barriers that do not count.
func (l *lane) iterate(ctx context.Context) (untimed time.Duration, err error) {
	t := &l.meter.Timing
	if l.repeater != nil && t.Aggregate == 1 && t.Blocking == plan.WaitAtEnd && l.marking != markEach && !l.capturing {
		return 0, l.queueInRuns(ctx)
	}
	for i := 0; i < t.Iters && err == nil; i++ {
		if err = l.mark(markEach, l.startMark(i)); err != nil {
			break
		}
		if t.Aggregate > 1 {
			if err = l.Group(ctx, l.queueBatch); err == nil && l.waitsEachOp() { // nothing runs until its group ends
				err = l.Wait(ctx)
			}
		} else {
			err = l.batch()
		}
		switch {
		case err != nil || l.capturing:
		case t.Blocking == plan.WaitAndBarrierEachIter:
			err = cmp.Or(l.settle(ctx), l.mark(markEach, l.startMark(i)+1))
			if paused := time.Now(); err == nil {
				err = l.barrier(ctx)
				untimed += time.Since(paused)
			}
		default:
			err = l.keepPace(ctx)
		}
	}
	if err == nil && t.Blocking != plan.WaitAndBarrierEachIter {
		err = l.mark(markEach, t.Iters)
	}
	return untimed, err
}

// queueInRuns is iterate for when nothing comes between the operations.
func (l *lane) queueInRuns(ctx context.Context) (err error) {
	const longest = 100
	for left := int64(l.meter.Timing.Iters); left > 0 && err == nil; {
		run, stride := max(1, min(left, longest, l.pace.limit-l.pace.queued)), int64(0)
		if l.slots > 1 {
			run, stride = min(run, l.slots-l.slot), l.stride
		}
		if err = l.repeater.Repeat(ctx, int64(l.meter.Timing.Unalign)+l.slot*stride, stride, int(run)); err == nil {
			left, l.slot, l.pace.queued = left-run, (l.slot+run)%l.slots, l.pace.queued+run-1
			l.meter.Watcher.Tick()
			err = l.keepPace(ctx)
		}
	}
	return err
}

func (l *lane) waitsEachOp() bool {
	return l.meter.Timing.Blocking == plan.WaitEachOp || l.meter.Timing.Blocking == plan.WaitAndBarrierEachOp
}

func (l *lane) batch() error {
	t := &l.meter.Timing
	for range t.Aggregate {
		err := l.Enqueue(l.ctx, int64(t.Unalign)+l.slot*l.stride)
		if l.slot++; l.slot == l.slots {
			l.slot = 0
		}
		l.meter.Watcher.Tick()
		if err == nil && t.Aggregate == 1 && l.waitsEachOp() {
			err = l.Wait(l.ctx)
		}
		if err == nil && t.Blocking == plan.WaitAndBarrierEachOp {
			err = l.barrier(l.ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lane) timeGraph(ctx context.Context) error {
	t := &l.meter.Timing
	l.capturing = true
	graph, err := l.Capture(func() error {
		_, err := l.iterate(ctx)
		return err
	})
	if l.capturing = false; err != nil {
		return err
	}
	if err := l.barrier(ctx); err != nil {
		return err
	}
	if err := l.mark(markEnds, 0); err != nil {
		return err
	}
	start := time.Now()
	l.pace.start(t.Iters*t.Aggregate, start)
	for range t.GraphLaunches {
		if err := graph.Launch(); err != nil {
			return err
		}
		if err := l.keepPace(ctx); err != nil {
			return err
		}
	}
	queued := time.Since(start)
	if err := cmp.Or(l.mark(markEnds, 1), l.settle(ctx)); err != nil {
		return err
	}
	l.record(queued, time.Since(start), t.GraphLaunches)
	return graph.Close()
}

// pace has the loop wait for the stream about once in each budget, since queued work shows the watchdog nothing.
// A loop shorter than that is never interrupted.
type pace struct {
	budget, each  time.Duration
	since         time.Time
	queued, limit int64
}

// start takes how many operations make up one of the units that will be queued.
func (p *pace) start(operations int, now time.Time) {
	p.since, p.queued, p.limit = now, 0, math.MaxInt64
	if p.budget > 0 {
		p.limit = int64(p.budget/max(p.each, 1)) / int64(operations)
	}
}

func (l *lane) keepPace(ctx context.Context) error {
	p := &l.pace
	if p.queued++; p.queued < p.limit {
		return nil
	}
	err := l.settle(ctx)
	now := time.Now()
	p.each = now.Sub(p.since) / time.Duration(p.queued)
	p.start(1, now)
	return err
}
