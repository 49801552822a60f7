package benchmark

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// tally is the figures of every group, in two vectors that one sum and one maximum combine over the job.
type tally struct {
	sums, maxima []float64
	samples      int
}

// The places of a group's figures in each vector. Its samples follow its maxima.
const (
	sumTime = iota
	sumLanes
	sumWrong
	sumFailedLanes
	sumsEach
)

const (
	maxTime = iota
	maxNegatedTime
	maxFirstLane
	maximaEach
)

func newTally(groups, samples int) tally {
	t := tally{make([]float64, groups*sumsEach), make([]float64, groups*(maximaEach+samples)), samples}
	for i := range t.maxima {
		t.maxima[i] = math.Inf(-1)
	}
	return t
}

func (t tally) of(group int) (sums, maxima []float64) {
	return t.sums[group*sumsEach:][:sumsEach], t.maxima[group*(maximaEach+t.samples):][:maximaEach+t.samples]
}

// add enters this process's figures. leads says that it is the first of its group.
func (t tally) add(group int, leads bool, timed measure.Timed, wrong []measure.Wrong, perLane int) {
	sums, maxima := t.of(group)
	for _, us := range timed.LaneUS {
		sums[sumTime], sums[sumLanes] = sums[sumTime]+us, sums[sumLanes]+1
	}
	failed := map[int]bool{}
	for _, w := range wrong {
		sums[sumWrong], failed[w.Device/perLane] = sums[sumWrong]+float64(w.Count), true
	}
	sums[sumFailedLanes] = float64(len(failed))
	maxima[maxTime], maxima[maxNegatedTime] = slices.Max(timed.LaneUS), -slices.Min(timed.LaneUS)
	if leads {
		maxima[maxFirstLane] = timed.LaneUS[0]
	}
	copy(maxima[maximaEach:], timed.SamplesUS)
}

// overall folds the groups into one.
func (t tally) overall() (sums, maxima []float64) {
	sums, maxima = t.of(0)
	sums, maxima = slices.Clone(sums), slices.Clone(maxima)
	for group := 1; group*sumsEach < len(t.sums); group++ {
		moreSums, moreMaxima := t.of(group)
		for i := range sums {
			sums[i] += moreSums[i]
		}
		for i := range maxima {
			if i != maxFirstLane {
				maxima[i] = max(maxima[i], moreMaxima[i])
			}
		}
	}
	return sums, maxima
}

func makeRow(c plan.Case, average plan.Average, checked bool, sums, maxima []float64) result.Row {
	fastest, slowest := -maxima[maxNegatedTime], maxima[maxTime]
	row := result.NewRow(c, [...]float64{
		plan.RankZero: maxima[maxFirstLane], plan.Mean: sums[sumTime] / sums[sumLanes], plan.Fastest: fastest, plan.Slowest: slowest,
	}[average])
	row.FastestUS, row.SlowestUS, row.SamplesUS = fastest, slowest, maxima[maximaEach:]
	if checked {
		row.Wrong = new(int64(sums[sumWrong]))
	}
	return row
}

// gatherSamples gives rank 0 the samples of each process.
func (r *run) gatherSamples(mine []float64) ([][]float64, error) {
	data, _ := binary.Append(nil, binary.LittleEndian, mine) // of fixed size
	all, err := r.Job.World.Gather(context.Background(), data)
	samples := make([][]float64, len(all))
	for process, data := range all {
		samples[process] = make([]float64, len(mine))
		_, _ = binary.Decode(data, binary.LittleEndian, samples[process]) // every process has as many
	}
	return samples, err
}
