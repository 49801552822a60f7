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

// Watcher is told how the work moves. A *job.Job is one, and documents the methods.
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

	team     exchange.Team
	capacity int64
	lanes    []*lane
	round    uint64 // the number of the last check round
	// looseBarriers is as in Local.
	looseBarriers bool

	// arrived tells the first lane that another has reached the barrier.
	arrived chan struct{}
	// failed is closed, and failure set before that, when one of several lanes has failed.
	failed  chan struct{}
	failure error
}

// newMeter makes a meter for buffers that hold capacity bytes.
func newMeter(comm backend.Comm, team exchange.Team, timing plan.Timing, capacity int64, watcher Watcher) *Meter {
	m := &Meter{
		Timing:   timing,
		Watcher:  watcher,
		team:     team,
		capacity: capacity,
		arrived:  make(chan struct{}),
		failed:   make(chan struct{}),
	}
	for _, backendLane := range comm.Lanes() {
		m.lanes = append(m.lanes, newLane(m, backendLane))
	}
	return m
}

// errInjected stands in for a library's error when an injected fault fires.
var errInjected = errors.New("a drill made this step fail")

// laneFunc is one lane's part in a step.
type laneFunc func(l *lane, ctx context.Context) error

// step runs a function on every lane at once.
//
// It returns at the first error, because the other lanes may then wait for ever in a call that cannot be cancelled.
// Since they may still be running, every later step gives the same error.
func (m *Meter) step(ctx context.Context, phase job.Phase, detail fmt.Stringer, run laneFunc) error {
	m.Watcher.Enter(phase, detail)
	if m.Watcher.Injected(inject.Fail) {
		return errInjected
	}
	if len(m.lanes) == 1 {
		return run(m.lanes[0], ctx)
	}
	if m.failure != nil {
		return m.failure
	}

	outcomes := make(chan error, len(m.lanes))
	for _, l := range m.lanes {
		go func() { outcomes <- run(l, ctx) }()
	}
	for range m.lanes {
		if err := <-outcomes; err != nil {
			m.failure = err
			close(m.failed)
			return err
		}
	}
	return nil
}

// WarmUp runs the series at each size of a sweep that doubles. That has NCCL connect for every algorithm it will use.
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
				if err := l.runOnce(ctx); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// WarmLoop runs the timed loop a few times and discards the times. The first loops of a series touch new pages, in NCCL
// and here, which adds some 20 us. That is a tenth of a short loop of small messages, so only such loops are warmed.
//
// size must be the same on every process, which the size of c need not be.
func (m *Meter) WarmLoop(ctx context.Context, c plan.Case, size int64) error {
	const (
		largestSize    = 1 << 20
		mostLoops      = 5
		mostOperations = 100
	)
	t := &m.Timing
	loops := min(mostLoops, mostOperations/t.Iters/t.Aggregate/max(t.GraphLaunches, 1))
	if t.Warmup == 0 || size > largestSize || loops == 0 {
		return nil
	}
	return m.step(ctx, job.Running, c, func(l *lane, ctx context.Context) error {
		if err := l.prepareLoop(ctx, c, false); err != nil {
			return err
		}
		for range loops {
			if err := l.timeLoop(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// RunUntimed runs the case one time as the timed loop will, neither timed nor checked.
func (m *Meter) RunUntimed(ctx context.Context, c plan.Case) error {
	return m.step(ctx, job.Running, c, func(l *lane, ctx context.Context) error {
		if err := l.prepare(c); err != nil {
			return err
		}
		return l.runAsTimed(ctx)
	})
}

// Timed is this process's times for one case, in microseconds per operation.
type Timed struct {
	// LaneUS has each lane's time until its work was done.
	LaneUS []float64
	// EnqueueUS is the first lane's time until its work was queued, which is what nccl-tests prints for -C.
	EnqueueUS float64
	// SlowestEnqueueUS is the longest such time of any lane.
	SlowestEnqueueUS float64
	// SamplesUS has the time of each iteration on the slowest device, if Timing.PerIter is set.
	SamplesUS []float64
}

// Time runs the timed loop. One untimed operation comes first, unless the case has just run.
func (m *Meter) Time(ctx context.Context, c plan.Case, justRan bool) (Timed, error) {
	if err := m.prepare(ctx, c, justRan); err != nil {
		return Timed{}, err
	}
	return m.timePrepared(ctx, c)
}

func (m *Meter) prepare(ctx context.Context, c plan.Case, justRan bool) error {
	prepare := func(l *lane, ctx context.Context) error { return l.prepareLoop(ctx, c, justRan) }
	return m.step(ctx, job.Running, c, prepare)
}

func (m *Meter) timePrepared(ctx context.Context, c plan.Case) (Timed, error) {
	if err := m.step(ctx, job.Running, c, (*lane).timeLoop); err != nil {
		return Timed{}, err
	}

	timed := Timed{EnqueueUS: m.lanes[0].enqueueUS}
	if m.Timing.PerIter {
		timed.SamplesUS = make([]float64, m.Timing.Iters)
	}
	for _, l := range m.lanes {
		timed.LaneUS = append(timed.LaneUS, l.timeUS)
		timed.SlowestEnqueueUS = max(timed.SlowestEnqueueUS, l.enqueueUS)
		if err := l.readMarks(timed.SamplesUS); err != nil {
			return Timed{}, err
		}
	}
	return timed, nil
}

// lastOperationUS is the time of the last operation that ran by itself, on this process's slowest lane.
func (m *Meter) lastOperationUS() (us float64) {
	for _, l := range m.lanes {
		us = max(us, microseconds(l.lastOperation))
	}
	return us
}
