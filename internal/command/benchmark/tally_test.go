package benchmark

import (
	"testing"

	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// tallyOfThreeProcesses combines two processes of one group with one of another. Each has two lanes of two devices.
func tallyOfThreeProcesses() tally {
	const groups, devicesPerLane = 2, 2
	processes := []struct {
		group      int
		leadsGroup bool
		laneUS     []float64
		wrong      []measure.Wrong
	}{
		{group: 0, leadsGroup: true, laneUS: []float64{4, 2}},
		{group: 0, laneUS: []float64{6, 8}, wrong: []measure.Wrong{{Device: 0, Count: 3}, {Device: 1, Count: 1}}},
		{group: 1, leadsGroup: true, laneUS: []float64{20, 20}},
	}

	total := newTally(groups, 0)
	for _, p := range processes {
		own := newTally(groups, 0)
		own.add(p.group, p.leadsGroup, measure.Timed{LaneUS: p.laneUS}, p.wrong, devicesPerLane)
		for i, sum := range own.sums {
			total.sums[i] += sum
		}
		for i, most := range own.maxima {
			total.maxima[i] = max(total.maxima[i], most)
		}
	}
	return total
}

func TestGroupsAreTalliedApartAndTogether(t *testing.T) {
	total := tallyOfThreeProcesses()
	c := plan.Series{Type: element.Float32, Ranks: 2}.At(1024)

	for average, want := range map[plan.Average]struct{ firstGroupUS, overallUS float64 }{
		plan.RankZero: {firstGroupUS: 4, overallUS: 4},
		plan.Mean:     {firstGroupUS: 5, overallUS: 10},
		plan.Fastest:  {firstGroupUS: 2, overallUS: 2},
		plan.Slowest:  {firstGroupUS: 8, overallUS: 20},
	} {
		if got := total.of(0).row(c, average, true).TimeUS; got != want.firstGroupUS {
			t.Errorf("-a %d: the first group took %v us, want %v", average, got, want.firstGroupUS)
		}
		overall := total.overall().row(c, average, true)
		if overall.TimeUS != want.overallUS {
			t.Errorf("-a %d: all the groups took %v us, want %v", average, overall.TimeUS, want.overallUS)
		}
		if *overall.Wrong != 4 {
			t.Errorf("-a %d: %d wrong elements, want 4", average, *overall.Wrong)
		}
	}
	if got := total.overall().failedLanes(); got != 1 {
		t.Errorf("%d lanes failed, want 1, as both wrong devices are in the same one", got)
	}
}
