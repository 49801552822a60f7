package measure

import (
	"context"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/precision"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Goal says how well TimeToPrecision is to know a case's time.
type Goal struct {
	Rule precision.Rule
	// Size is that of the case. It must be the same on every process, which the case's own need not be.
	Size int64
	// JustRan says that the case has just run, so that it needs no untimed operation.
	JustRan bool
	// Combine turns this process's times for a loop into the team's: the times whose means are wanted, and that of the
	// slowest lane. Every process calls it, and gets the same slowest time.
	Combine func(Timed) (figuresUS []float64, slowestUS float64, err error)
}

// Precise is the outcome of TimeToPrecision.
type Precise struct {
	// Timed has the means over the loops that count.
	Timed
	Iterations int
	// IntervalsUS has the half-width of each figure's 95% confidence interval.
	IntervalsUS []float64
}

// slowIteration is so long that being the first or the last on a stream changes it by only about 1%.
const slowIteration = 2500 * time.Microsecond

// TimeToPrecision runs timed loops, of a length that it chooses, until no process of the team wants another.
func (m *Meter) TimeToPrecision(ctx context.Context, c plan.Case, goal Goal) (Precise, error) {
	start := time.Now()
	defer func(iters int) { m.Timing.Iters = iters }(m.Timing.Iters)
	isPlainLoop := m.Timing.Blocking == plan.WaitAtEnd && m.Timing.GraphLaunches == 0
	goal.Rule.BackToBack = isPlainLoop && goal.Size > precision.SmallBytes
	sampler := goal.Rule.Start(goal.Size)

	// The operation before the loops gives their first length.
	if err := m.prepare(ctx, c, goal.JustRan); err != nil {
		return Precise{}, err
	}
	firstUS := []float64{m.lastOperationUS()}
	if err := m.team.Max(ctx, firstUS); err != nil {
		return Precise{}, err
	}
	m.Timing.Iters = 1
	sampler.Lengthen(m.loopOf(firstUS[0], nil))

	var counted []Timed
	for more := true; more; {
		m.Timing.Iters = sampler.Iters()
		loops, err := m.nextLoops(ctx, c, sampler)
		if err != nil {
			return Precise{}, err
		}
		for _, timed := range loops {
			figuresUS, slowestUS, err := goal.Combine(timed)
			if err != nil {
				return Precise{}, err
			}
			if !sampler.Add(m.loopOf(slowestUS, figuresUS)) {
				counted = nil
				break
			}
			counted = append(counted, timed)
		}
		// Each process has its own clock, and a sum may be rounded differently on each.
		more, err = exchange.Any(ctx, m.team, sampler.WantsMore(time.Since(start)))
		if err != nil {
			return Precise{}, err
		}
	}
	iterations := len(counted) * sampler.Iters()
	return Precise{Timed: meanOf(counted), Iterations: iterations, IntervalsUS: sampler.Intervals()}, nil
}

// nextLoops times one loop or, where they can run back to back, as many as the sampler is sure to need.
func (m *Meter) nextLoops(ctx context.Context, c plan.Case, sampler *precision.Sampler) ([]Timed, error) {
	if sampler.BackToBack {
		count := max(precision.LeastLoops-sampler.Loops(), 1)
		return m.timeStretches(ctx, c, count, sampler.Iteration() < slowIteration)
	}
	timed, err := m.timePrepared(ctx, c)
	return []Timed{timed}, err
}

// loopOf describes a loop of the present length, in which an operation took slowestUS. It counts a graph once,
// however often that is launched, so that more launches do not make the graph shorter.
func (m *Meter) loopOf(slowestUS float64, figuresUS []float64) precision.Loop {
	took := time.Duration(slowestUS * float64(m.Timing.Iters*m.Timing.Aggregate) * float64(time.Microsecond))
	return precision.Loop{Iters: m.Timing.Iters, Took: took, Figures: figuresUS}
}

// meanOf joins loops of one length.
func meanOf(loops []Timed) Timed {
	n := float64(len(loops))
	mean := Timed{LaneUS: make([]float64, len(loops[0].LaneUS))}
	for _, loop := range loops {
		for lane, us := range loop.LaneUS {
			mean.LaneUS[lane] += us / n
		}
		mean.EnqueueUS += loop.EnqueueUS / n
		mean.SlowestEnqueueUS += loop.SlowestEnqueueUS / n
	}
	return mean
}

// Slowest gives one figure for a case, the same on every process: the time of the team's slowest lane. It is known to
// the default precision, if the usual number of loops allows.
func (m *Meter) Slowest(ctx context.Context, c plan.Case) (float64, error) {
	slowestOf := func(timed Timed) ([]float64, float64, error) {
		us := []float64{slices.Max(timed.LaneUS)}
		err := m.team.Max(ctx, us)
		return us, us[0], err
	}
	goal := Goal{Rule: precision.Rule{Precision: precision.Default}, Size: c.Bytes(), Combine: slowestOf}
	precise, err := m.TimeToPrecision(ctx, c, goal)
	if err != nil {
		return 0, err
	}
	_, us, err := slowestOf(precise.Timed)
	return us, err
}
