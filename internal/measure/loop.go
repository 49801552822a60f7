package measure

import (
	"context"
	"math"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// prepareLoop readies the lane for timeLoop. The time of one operation sets the pace, so it runs one unless the case
// has just run.
func (l *lane) prepareLoop(ctx context.Context, c plan.Case, justRan bool) error {
	if err := l.prepare(c); err != nil {
		return err
	}
	if !justRan {
		if err := l.runOnce(ctx); err != nil {
			return err
		}
	}
	l.pace = pace{budget: l.meter.Watcher.Timeout() / 4, each: l.lastOperation}
	return nil
}

// timeLoop is the timed region: from a barrier until the last operation is done, by the host's clock.
// It allocates nothing, unless it captures a graph.
func (l *lane) timeLoop(ctx context.Context) error {
	t := &l.meter.Timing
	l.ctx = ctx
	l.slot = 0
	if err := l.reserveMarks(); err != nil {
		return err
	}
	if t.GraphLaunches > 0 {
		return l.timeGraph(ctx)
	}

	start, err := l.startClock(ctx, t.Aggregate)
	if err != nil {
		return err
	}
	untimed, err := l.queueIterations(ctx)
	if err != nil {
		return err
	}
	return l.stopClock(ctx, start, untimed, 1)
}

// timeGraph is timeLoop for -G: it captures all the iterations in a graph, and times the launches of that.
func (l *lane) timeGraph(ctx context.Context) error {
	t := &l.meter.Timing
	l.capturing = true
	graph, err := l.Capture(func() error {
		_, err := l.queueIterations(ctx)
		return err
	})
	l.capturing = false
	if err != nil {
		return err
	}

	start, err := l.startClock(ctx, t.Iters*t.Aggregate)
	if err != nil {
		return err
	}
	for range t.GraphLaunches {
		if err := graph.Launch(); err != nil {
			return err
		}
		if err := l.keepPace(ctx, 1); err != nil {
			return err
		}
	}
	if err := l.stopClock(ctx, start, 0, t.GraphLaunches); err != nil {
		return err
	}
	return graph.Close()
}

// startClock meets the other lanes, and begins the timed region. Work will be queued in units of so many operations.
func (l *lane) startClock(ctx context.Context, unitOperations int) (time.Time, error) {
	if err := l.barrier(ctx); err != nil {
		return time.Time{}, err
	}
	if l.meter.looseBarriers {
		// A rank that left the barrier early would time its wait for the last. They leave an operation together.
		if err := l.runOnce(ctx); err != nil {
			return time.Time{}, err
		}
	}
	if err := l.mark(markEnds, 0); err != nil {
		return time.Time{}, err
	}
	start := time.Now()
	l.pace.restart(unitOperations, start)
	return start, nil
}

// stopClock waits for the queued work, ends the timed region, and keeps the times per operation.
func (l *lane) stopClock(ctx context.Context, start time.Time, untimed time.Duration, launches int) error {
	queued := time.Since(start) - untimed
	if err := l.mark(markEnds, 1); err != nil {
		return err
	}
	if err := l.waitAndTick(ctx); err != nil {
		return err
	}
	done := time.Since(start) - untimed
	l.doneAt = calltrace.Now()

	operations := float64(l.meter.Timing.Iters * l.meter.Timing.Aggregate)
	l.enqueueUS = microseconds(queued) / operations // nccl-tests does not divide this one by the launches.
	l.timeUS = microseconds(done) / operations / float64(launches)
	return nil
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// queueIterations queues every iteration. It gives the time that it spent in barriers that do not count.
func (l *lane) queueIterations(ctx context.Context) (untimed time.Duration, err error) {
	t := &l.meter.Timing
	backToBack := t.Aggregate == 1 && t.Blocking == plan.WaitAtEnd && l.marking != markEach && !l.capturing
	if backToBack && l.repeater != nil {
		return 0, l.queueInRuns(ctx)
	}

	for i := range t.Iters {
		if err := l.queueIteration(ctx, i); err != nil {
			return 0, err
		}
		switch {
		case l.capturing: // Nothing runs yet, so there is nothing to wait for.
		case t.Blocking == plan.WaitAndBarrierEachIter:
			inBarrier, err := l.endIteration(ctx, i)
			if err != nil {
				return 0, err
			}
			untimed += inBarrier
		default:
			if err := l.keepPace(ctx, 1); err != nil {
				return 0, err
			}
		}
	}
	if t.Blocking == plan.WaitAndBarrierEachIter {
		return untimed, nil
	}
	return untimed, l.mark(markEach, t.Iters)
}

// queueIteration queues one batch of operations, as a group if there are several.
func (l *lane) queueIteration(ctx context.Context, i int) error {
	if err := l.mark(markEach, l.startMark(i)); err != nil {
		return err
	}
	if l.meter.Timing.Aggregate == 1 {
		return l.queueBatch()
	}
	if err := l.Group(ctx, l.batch); err != nil {
		return err
	}
	if l.waitsEachOp() { // Nothing runs until its group ends, so queueBatch could not wait.
		return l.Wait(ctx)
	}
	return nil
}

// endIteration waits for an iteration and then for the other lanes. It gives the time spent in the barrier.
func (l *lane) endIteration(ctx context.Context, i int) (time.Duration, error) {
	if err := l.waitAndTick(ctx); err != nil {
		return 0, err
	}
	if err := l.mark(markEach, l.startMark(i)+1); err != nil {
		return 0, err
	}
	paused := time.Now()
	err := l.barrier(ctx)
	return time.Since(paused), err
}

// queueBatch queues the operations of one iteration, each in the next slot.
func (l *lane) queueBatch() error {
	t := &l.meter.Timing
	for range t.Aggregate {
		if err := l.Enqueue(l.ctx, int64(t.Unalign)+l.slot*l.stride); err != nil {
			return err
		}
		l.slot++
		if l.slot == l.slots {
			l.slot = 0
		}
		l.meter.Watcher.Tick()

		if t.Aggregate == 1 && l.waitsEachOp() {
			if err := l.Wait(l.ctx); err != nil {
				return err
			}
		}
		if t.Blocking == plan.WaitAndBarrierEachOp {
			if err := l.barrier(l.ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lane) waitsEachOp() bool {
	return l.meter.Timing.Blocking == plan.WaitEachOp || l.meter.Timing.Blocking == plan.WaitAndBarrierEachOp
}

// queueInRuns queues the same operations as queueIterations, but many with each call to the back end. A run stops
// where the slots wrap round, and where the pace calls for a wait.
func (l *lane) queueInRuns(ctx context.Context) error {
	const longestRun = 100
	t := &l.meter.Timing
	for left := int64(t.Iters); left > 0; {
		run := max(1, min(left, longestRun, l.pace.limit-l.pace.queued))
		var stride int64
		if l.slots > 1 {
			run = min(run, l.slots-l.slot)
			stride = l.stride
		}
		if err := l.repeater.Repeat(ctx, int64(t.Unalign)+l.slot*stride, stride, int(run)); err != nil {
			return err
		}
		left -= run
		l.slot = (l.slot + run) % l.slots

		l.meter.Watcher.Tick()
		if err := l.keepPace(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// pace has the loop wait for the stream about once in each budget, since the watchdog cannot see queued work move.
// A loop shorter than the budget is never interrupted. It counts in units, which are iterations or graph launches.
type pace struct {
	budget time.Duration // 0 means that the loop never waits
	each   time.Duration // how long one operation took at first, and later one unit
	since  time.Time     // the last wait
	queued int64         // units since the last wait
	limit  int64         // units that fit in the budget
}

// restart begins a new budget, in which one unit takes factor times p.each.
func (p *pace) restart(factor int, now time.Time) {
	p.since = now
	p.queued = 0
	p.limit = math.MaxInt64
	if p.budget > 0 {
		p.limit = int64(p.budget/max(p.each, 1)) / int64(factor)
	}
}

// keepPace counts units that were just queued, and waits for the stream if they have used up the budget.
func (l *lane) keepPace(ctx context.Context, units int64) error {
	p := &l.pace
	p.queued += units
	if p.queued < p.limit {
		return nil
	}

	err := l.waitAndTick(ctx)
	now := time.Now()
	p.each = now.Sub(p.since) / time.Duration(p.queued)
	p.restart(1, now)
	return err
}
