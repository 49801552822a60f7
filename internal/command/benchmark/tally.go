package benchmark

import (
	"context"
	"math"
	"slices"

	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// tally holds the figures of every group for one case. They lie in two vectors, group after group, so that one sum and
// one maximum combine them over the whole job.
type tally struct {
	sums, maxima    []float64
	groups, samples int
}

// figures is one group's part of a tally. The constants below index its vectors.
type figures struct{ sums, maxima []float64 }

// A lane is the ranks that one thread drives, and each has one time.
const (
	sumTime = iota
	sumLanes
	sumWrongElements
	sumFailedLanes
	sumsPerGroup
)

const (
	maxTime        = iota
	maxNegatedTime // The largest negated time gives the smallest time.
	maxFirstLane   // Only the group's first process sets this one.
	firstSample    // The time of each iteration follows from here.
)

func newTally(groups, samples int) tally {
	return tally{
		sums:    make([]float64, groups*sumsPerGroup),
		maxima:  slices.Repeat([]float64{math.Inf(-1)}, groups*(firstSample+samples)),
		groups:  groups,
		samples: samples,
	}
}

// of gives a group's figures. They share the tally's memory.
func (t tally) of(group int) figures {
	maximaPerGroup := firstSample + t.samples
	return figures{
		sums:   t.sums[group*sumsPerGroup:][:sumsPerGroup],
		maxima: t.maxima[group*maximaPerGroup:][:maximaPerGroup],
	}
}

// add enters this process's figures. leadsGroup says that the process is the first of its group.
func (t tally) add(group int, leadsGroup bool, timed measure.Timed, wrong []measure.Wrong, devicesPerLane int) {
	f := t.of(group)
	for _, us := range timed.LaneUS {
		f.sums[sumTime] += us
		f.sums[sumLanes]++
	}

	failedLanes := map[int]bool{}
	for _, w := range wrong {
		f.sums[sumWrongElements] += float64(w.Count)
		failedLanes[w.Device/devicesPerLane] = true
	}
	f.sums[sumFailedLanes] = float64(len(failedLanes))

	f.maxima[maxTime] = slices.Max(timed.LaneUS)
	f.maxima[maxNegatedTime] = -slices.Min(timed.LaneUS)
	if leadsGroup {
		f.maxima[maxFirstLane] = timed.LaneUS[0]
	}
	copy(f.maxima[firstSample:], timed.SamplesUS)
}

// combine replaces each process's figures with those of the whole team. Every member calls it.
func (t tally) combine(ctx context.Context, team exchange.Team) error {
	if err := team.Sum(ctx, t.sums); err != nil {
		return err
	}
	return team.Max(ctx, t.maxima)
}

// overall gives the figures of all the groups as if they were one. Its first lane is that of the first group.
func (t tally) overall() figures {
	first := t.of(0)
	all := figures{sums: slices.Clone(first.sums), maxima: slices.Clone(first.maxima)}
	for group := 1; group < t.groups; group++ {
		next := t.of(group)
		for i, sum := range next.sums {
			all.sums[i] += sum
		}
		for i, most := range next.maxima {
			all.maxima[i] = max(all.maxima[i], most)
		}
	}
	all.maxima[maxFirstLane] = first.maxima[maxFirstLane]
	return all
}

// failedLanes counts the lanes that had wrong data.
func (f figures) failedLanes() int { return int(f.sums[sumFailedLanes]) }

func (f figures) timeUS(average plan.Average) float64 {
	switch average {
	case plan.RankZero:
		return f.maxima[maxFirstLane]
	case plan.Fastest:
		return -f.maxima[maxNegatedTime]
	case plan.Slowest:
		return f.maxima[maxTime]
	default:
		return f.sums[sumTime] / f.sums[sumLanes]
	}
}

// row gives the figures as the result of a case. checked says that the case was verified.
func (f figures) row(c plan.Case, average plan.Average, checked bool) result.Row {
	row := result.NewRow(c, f.timeUS(average))
	row.FastestUS = f.timeUS(plan.Fastest)
	row.SlowestUS = f.timeUS(plan.Slowest)
	row.SamplesUS = f.maxima[firstSample:]
	if checked {
		row.Wrong = new(int64(f.sums[sumWrongElements]))
	}
	return row
}
