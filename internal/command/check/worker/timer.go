package worker

import (
	"context"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/precision"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// The ranks leave an exchange further apart than a quickOperation takes. They leave an operation together, so an
// untimed one then comes before the loops.
const quickOperation = 5 * time.Millisecond

// loopFunc gives the seconds that an operation took on this rank in each loop.
type loopFunc func(ctx context.Context, loops measure.Loops) ([]float64, error)

// timer times a probe. Every member of its team makes the same calls, since each decides by figures that all share.
type timer struct {
	team exchange.Team
	// large measures bandwidth. small measures latency, and is nil if the probe has none.
	large, small loopFunc
	// hasOwnIters says that large ignores all but the number of loops.
	hasOwnIters bool
}

// time takes the timing that a trial asks for.
func (t timer) time(ctx context.Context, trial Trial, reply *Reply) (err error) {
	var figures Figures
	var seconds []float64
	switch trial.Timing {
	case NoTiming:
		return nil
	case OneOperation:
		seconds, err = t.slowest(ctx, t.large, measure.Loops{Count: 1, Iters: 1})
	case ShortLoops:
		seconds, err = t.shortLoops(ctx, t.large, trial.Bytes, 0)
		if err == nil && t.small != nil {
			figures.LatencyUS, err = t.latency(ctx)
		}
	case UnderLoad:
		seconds, err = t.underLoad(ctx, trial.Load, &figures)
	}
	if err != nil || t.team.Rank() != 0 {
		return err
	}

	gigabytes := Probes[trial.Probe].gigabytes(t.team.Size(), trial.Bytes)
	for i, each := range seconds {
		figures.Bandwidths[i] = float32(gigabytes / max(each, time.Nanosecond.Seconds()))
	}
	figures.Operation = duration(slices.Sorted(slices.Values(seconds))[len(seconds)/2])
	reply.Figures = figures
	return nil
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// slowest gives the seconds that an operation took in each loop, on the slowest rank.
func (t timer) slowest(ctx context.Context, run loopFunc, loops measure.Loops) ([]float64, error) {
	seconds, err := run(ctx, loops)
	if err != nil {
		return nil, err
	}
	return seconds, t.team.Max(ctx, seconds)
}

// shortLoops gives Samples times of an operation on so many bytes. It takes its loops by the rule of -n auto.
func (t timer) shortLoops(ctx context.Context, run loopFunc, bytes int64, untimed int) ([]float64, error) {
	if t.hasOwnIters {
		return t.slowest(ctx, run, measure.Loops{Count: Samples})
	}
	first, err := t.slowest(ctx, run, measure.Loops{Untimed: untimed, Count: 1, Iters: 1})
	if err != nil {
		return nil, err
	}

	series := loopSeries{sampler: precision.Rule{Precision: precision.Default}.Start(bytes)}
	var loops measure.Loops
	if took := duration(first[0]); took <= quickOperation {
		series.sampler.Lengthen(precision.Loop{Iters: 1, Took: took})
		loops.Untimed = 1
	} else {
		// The first is a sample too. It may have waited out a bad spell of the link, which the others would then miss.
		series.add(first, 1)
	}
	for series.wantsMore() {
		loops.Count = Samples - len(series.seconds)%Samples
		loops.Iters = series.sampler.Iters()
		seconds, err := t.slowest(ctx, run, loops)
		if err != nil {
			return nil, err
		}
		series.add(seconds, loops.Iters)
	}
	return series.samples(), nil
}

// itersIn is the number of operations, of so many seconds each, that fill a loop. It is at least 1.
func itersIn(loop time.Duration, seconds float64) int {
	return max(1, int(loop/max(duration(seconds), time.Microsecond)))
}

// latency is the best of the loops, since noise can only make one slower. Its first operation is untimed, because NCCL
// may have to connect for another algorithm.
func (t timer) latency(ctx context.Context) (us float32, err error) {
	seconds, err := t.shortLoops(ctx, t.small, 0, 1)
	if err != nil {
		return 0, err
	}
	return float32(1e6 * slices.Min(seconds)), nil
}
