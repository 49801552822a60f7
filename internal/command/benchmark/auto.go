package benchmark

import (
	"context"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/precision"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// newBudget shares the time of -n auto among the rows of a schedule. An endless run has that time for each cycle.
func newBudget(p plan.Plan, schedule []plan.Series, sweep plan.Sweep) precision.Budget {
	var rows int64
	for _, series := range schedule {
		rows += series.SweepOf(sweep).Len() * int64(len(series.Collective.Placements()))
	}
	return precision.NewBudget(p.Timing.Budget, rows*int64(max(p.Cycles, 1)))
}

// timeToPrecision is the timing of -n auto. Its intervals are those of each group's time, as -a chooses it.
func (r *runner) timeToPrecision(
	ctx context.Context, own plan.Case, size int64, justRan bool,
) (measure.Precise, error) {
	goal := measure.Goal{Rule: precision.Rule{Precision: r.Plan.Timing.Precision}, Size: size, JustRan: justRan}
	if size > 0 || own.Collective == plan.SignalBarrier { // A row that does no work is not worth any of the budget.
		goal.Rule.Share = r.budget.Share()
	}
	goal.Combine = func(timed measure.Timed) (figuresUS []float64, slowestUS float64, err error) {
		t, err := r.tallyOf(ctx, timed, nil)
		for group := range r.groups {
			figuresUS = append(figuresUS, t.of(group).timeUS(r.Plan.Timing.Average))
		}
		return figuresUS, t.overall().timeUS(plan.Slowest), err
	}

	start := time.Now()
	precise, err := r.meter.TimeToPrecision(ctx, own, goal)
	r.budget.Spend(time.Since(start))
	return precise, err
}

// noteImpreciseRows says how many rows of -n auto ran out of time.
func noteImpreciseRows(report *result.Report) {
	if report.Settings == nil || !report.Settings.IsAuto() {
		return
	}
	var imprecise int
	for _, row := range report.Results {
		if row.DidWork() && row.IntervalUS > report.Settings.Precision*row.TimeUS {
			imprecise++
		}
	}
	if imprecise > 0 {
		report.Note(fmt.Sprintf("In %d of %d timings, time ran out before the mean was known to %.3g%%: "+
			"raise --time-budget for narrower intervals.",
			imprecise, len(report.Results), 100*report.Settings.Precision))
	}
}
