package measure

import (
	"context"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// lane is one thread's part of a measurement.
type lane struct {
	backend.Lane
	repeater  backend.Repeater // nil if the back end has none
	meter     *Meter
	devices   []backend.Device
	firstRank int
	// released gets the outcome of each barrier from the first lane.
	released chan error

	// c is the prepared case.
	c plan.Case
	// The buffers are divided into slots of stride elements, and each operation uses the next slot. That keeps small
	// operations from running out of the cache.
	slots, slot, stride int64

	// The state of the timed loop. ctx and batch let it call Group with no closure to allocate.
	ctx       context.Context
	batch     func() error
	capturing bool
	pace      pace
	marking   marking
	stretches int // the number of loops under markStretches

	// lastOperation is how long the last runOnce took.
	lastOperation time.Duration

	// The outcome of the last step.
	timeUS, enqueueUS float64
	doneAt            time.Duration // on the trace's clock
	wrong             []Wrong       // for each device
}

func newLane(m *Meter, backendLane backend.Lane) *lane {
	l := &lane{Lane: backendLane, repeater: backendLane.Repeater(), meter: m, released: make(chan error, 1)}
	l.devices, l.firstRank = backendLane.Ranks()
	l.batch = l.queueBatch
	return l
}

// prepare chooses the case that the lane runs.
func (l *lane) prepare(c plan.Case) error {
	l.c = c
	l.stride = c.Bytes() / int64(c.Type.Size())
	l.slots = 1
	if c.Bytes() > 0 {
		l.slots = max(1, l.meter.capacity/c.Bytes())
	}
	return l.Prepare(c)
}

// runOnce runs one operation in the first slot, to its end.
func (l *lane) runOnce(ctx context.Context) error {
	start := time.Now()
	if err := l.Enqueue(ctx, int64(l.meter.Timing.Unalign)); err != nil {
		return err
	}
	err := l.waitAndTick(ctx)
	l.lastOperation = time.Since(start)
	return err
}

// waitAndTick waits for the queued work, and reports that as progress.
func (l *lane) waitAndTick(ctx context.Context) error {
	err := l.Wait(ctx)
	l.meter.Watcher.Tick()
	return err
}

// barrier returns once every lane of every process has called it. The first lane waits for this process's other lanes,
// meets the other processes, and then releases the lanes. It gives an error if ctx ends or another lane fails.
func (l *lane) barrier(ctx context.Context) error {
	m := l.meter
	if l != m.lanes[0] {
		return l.awaitRelease(ctx)
	}

	others := m.lanes[1:]
	for range others {
		select {
		case <-m.arrived:
		case <-m.failed:
			return m.failure
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	err := m.team.Barrier(ctx)
	for _, other := range others {
		other.released <- err
	}
	return err
}

// awaitRelease is the barrier for every lane but the first.
func (l *lane) awaitRelease(ctx context.Context) error {
	m := l.meter
	select {
	case m.arrived <- struct{}{}:
	case <-m.failed:
		return m.failure
	case <-ctx.Done():
		return context.Cause(ctx)
	}

	select {
	case err := <-l.released:
		return err
	case <-m.failed:
		return m.failure
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
