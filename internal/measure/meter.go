package measure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Team is the processes that measure in step.
type Team = exchange.Team

// Watcher is told how the work moves. A *job.Job is one.
type Watcher interface {
	Enter(phase job.Phase, detail fmt.Stringer)
	Tick()
	Timeout() time.Duration
	Injected(action inject.Action) bool
}

// Meter times and verifies cases on one communicator. Every process of its team makes the same calls.
type Meter struct {
	Timing  plan.Timing
	Watcher Watcher

	team     Team
	capacity int64
	lanes    []*lane
	arrived  chan struct{}
	round    uint64
}

// NewMeter makes a meter for buffers that hold capacity bytes.
func NewMeter(comm backend.Comm, team Team, timing plan.Timing, capacity int64, watcher Watcher) *Meter {
	m := &Meter{Timing: timing, Watcher: watcher, team: team, capacity: capacity, arrived: make(chan struct{})}
	for _, raw := range comm.Lanes() {
		l := &lane{Lane: raw, meter: m, released: make(chan struct{}, 1)}
		l.devices, l.first = raw.Ranks()
		l.repeater = raw.Repeater()
		l.queueBatch = l.batch
		m.lanes = append(m.lanes, l)
	}
	return m
}

// errDrill stands in for a library's error.
var errDrill = errors.New("a drill made this step fail")

// step runs a stage on every lane at once. It returns at the first error, as the others may then wait for ever.
func (m *Meter) step(ctx context.Context, phase job.Phase, c fmt.Stringer, stage func(*lane, context.Context) error) error {
	m.Watcher.Enter(phase, c)
	if m.Watcher.Injected(inject.Fail) {
		return errDrill
	}
	if len(m.lanes) == 1 {
		return stage(m.lanes[0], ctx)
	}
	outcomes := make(chan error, len(m.lanes))
	for _, l := range m.lanes {
		go func() { outcomes <- stage(l, ctx) }()
	}
	for range m.lanes {
		if err := <-outcomes; err != nil {
			return err
		}
	}
	return nil
}

// barrier meets the other lanes of this process, and through the first of them the other processes.
func (l *lane) barrier(ctx context.Context) error {
	m := l.meter
	if l != m.lanes[0] {
		m.arrived <- struct{}{}
		<-l.released
		return nil
	}
	for range m.lanes[1:] {
		<-m.arrived
	}
	err := m.team.Barrier(ctx)
	for _, other := range m.lanes[1:] {
		other.released <- struct{}{}
	}
	return err
}

// WarmUp runs the series at each size of a sweep that doubles, which has NCCL connect for every algorithm it will use.
func (m *Meter) WarmUp(ctx context.Context, series plan.Series, sweep plan.Sweep) error {
	if m.Timing.Warmup == 0 {
		return nil
	}
	sweep.Factor = 2
	return m.step(ctx, job.Running, series, func(l *lane, ctx context.Context) error {
		for bytes := range sweep.Sizes() {
			if err := l.prepare(series.At(bytes)); err != nil {
				return err
			}
			for range m.Timing.Warmup {
				if err := l.once(ctx); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// WarmLoop runs the timed loop a few times for nothing. The first loops of a series touch new pages, in NCCL and here,
// which adds some 20 us: a tenth of a short loop of small messages, and nothing to a longer one.
// size must be the same on every process, which that of a case need not be.
func (m *Meter) WarmLoop(ctx context.Context, c plan.Case, size int64) error {
	const largest, mostLoops, mostOperations = 1 << 20, 5, 100
	t := &m.Timing
	loops := min(mostLoops, mostOperations/t.Iters/t.Aggregate/max(t.GraphLaunches, 1))
	if t.Warmup == 0 || size > largest || loops == 0 {
		return nil
	}
	return m.step(ctx, job.Running, c, func(l *lane, ctx context.Context) error {
		err := l.getReady(ctx, c)
		for i := 0; i < loops && err == nil; i++ {
			err = l.time(ctx)
		}
		return err
	})
}

// Rehearse runs the case one time as the timed loop will, neither timed nor checked.
func (m *Meter) Rehearse(ctx context.Context, c plan.Case) error {
	return m.step(ctx, job.Running, c, func(l *lane, ctx context.Context) error {
		if err := l.prepare(c); err != nil {
			return err
		}
		return l.operate(ctx)
	})
}

// Timed is this process's times for one case, in microseconds per operation.
type Timed struct {
	LaneUS    []float64
	EnqueueUS float64   // of the first lane, before its last wait
	SamplesUS []float64 // of each iteration, on the slowest device
}

// Time runs one untimed operation, then the timed loop.
func (m *Meter) Time(ctx context.Context, c plan.Case) (Timed, error) {
	err := m.step(ctx, job.Running, c, func(l *lane, ctx context.Context) error { return l.getReady(ctx, c) })
	if err == nil {
		err = m.step(ctx, job.Running, c, (*lane).time)
	}
	if err != nil {
		return Timed{}, err
	}
	timed := Timed{EnqueueUS: m.lanes[0].enqueueUS}
	if m.Timing.PerIter {
		timed.SamplesUS = make([]float64, m.Timing.Iters)
	}
	for _, l := range m.lanes {
		timed.LaneUS = append(timed.LaneUS, l.timeUS)
		if err := l.readMarks(timed.SamplesUS); err != nil {
			return Timed{}, err
		}
	}
	return timed, nil
}

// Slowest is Time for callers that want one figure, the same on every process: that of the slowest rank.
func (m *Meter) Slowest(ctx context.Context, c plan.Case) (float64, error) {
	timed, err := m.Time(ctx, c)
	if err == nil {
		err = m.team.Max(ctx, timed.LaneUS[:1])
	}
	if err != nil {
		return 0, err
	}
	return timed.LaneUS[0], nil
}
