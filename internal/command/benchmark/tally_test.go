package benchmark

import (
	"testing"

	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func TestGroupsAreTalliedApartAndTogether(t *testing.T) {
	total := newTally(2, 0)
	for _, process := range []struct {
		group int
		leads bool
		us    []float64
		wrong []measure.Wrong
	}{{0, true, []float64{4, 2}, nil}, {0, false, []float64{6, 8}, []measure.Wrong{{Device: 0, Count: 3}, {Device: 1, Count: 1}}}, {1, true, []float64{20, 20}, nil}} {
		own := newTally(2, 0)
		own.add(process.group, process.leads, measure.Timed{LaneUS: process.us}, process.wrong, 2)
		for i := range own.sums {
			total.sums[i] += own.sums[i]
		}
		for i := range own.maxima {
			total.maxima[i] = max(total.maxima[i], own.maxima[i])
		}
	}
	for average, want := range [][2]float64{plan.RankZero: {4, 4}, plan.Mean: {5, 10}, plan.Fastest: {2, 2}, plan.Slowest: {8, 20}} {
		sums, maxima := total.of(0)
		first := makeRow(kilobyte, plan.Average(average), true, sums, maxima)
		sums, maxima = total.overall()
		if all := makeRow(kilobyte, plan.Average(average), true, sums, maxima); [2]float64{first.TimeUS, all.TimeUS} != want || *all.Wrong != 4 || sums[sumFailedLanes] != 1 {
			t.Errorf("-a %d: %+v and %+v", average, first, all)
		}
	}
}

var kilobyte = plan.Series{Type: element.Float32, Ranks: 2}.At(1024)
