package benchmark

import (
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// maxWrongDataFindings is the most findings of wrong data that a report keeps.
const maxWrongDataFindings = 10

// From largeBytes on, untimed operations are much of a run's time, and one is enough. The check round then also serves
// to warm up, to learn NCCL's choice, and as the operation before the timed loop.
const largeBytes = 64 << 20

// measureCase verifies and times one size and placement, in every group at once.
// It verifies first, so that the timed operations find the buffers filled.
func (r *runner) measureCase(series plan.Series, bytes int64, inPlace bool) (result.Measurement, error) {
	ctx := context.Background()
	cases := r.caseOfEachGroup(series, bytes, inPlace)
	own := cases[r.ownGroup]
	if err := r.warmLoop(ctx, cases); err != nil {
		return result.Measurement{}, err
	}

	var wrong []measure.Wrong
	var checked bool
	isLarge := largestSize(cases) >= largeBytes
	err := r.learnChoiceFrom(bytes, func() (err error) {
		wrong, checked, err = r.verify(ctx, cases)
		if err == nil && isLarge && !checked {
			err = r.meter.RunUntimed(ctx, own)
		}
		return err
	})
	if err != nil {
		return result.Measurement{}, err
	}
	timed, err := r.timeCase(ctx, cases, isLarge && r.Plan.Timing.GraphLaunches == 0)
	if err != nil {
		return result.Measurement{}, err
	}

	r.Job.Enter(job.Exchanging, own)
	t, err := r.tallyOf(ctx, timed.Timed, wrong)
	if err != nil {
		return result.Measurement{}, err
	}
	m := r.newMeasurement(cases, t, timed, checked)
	m.Groups[0].Choice = r.choices[bytes]

	if m.FailedThreads > 0 {
		m.WrongData, err = r.BlameWrongData(ctx, r.Job.World, own, wrong)
		if err != nil {
			return result.Measurement{}, err
		}
	}
	if r.options.wantsProcessSamples(r.Plan) {
		m.ProcessSamplesUS, err = exchange.Gather(ctx, r.Job.World, timed.SamplesUS)
	}
	return m, err
}

// timeCase times this process's case, for as many iterations as -n says. justRan is as in measure.Goal.
func (r *runner) timeCase(ctx context.Context, cases []plan.Case, justRan bool) (measure.Precise, error) {
	own := cases[r.ownGroup]
	if r.Plan.Timing.IsAuto() {
		return r.timeToPrecision(ctx, own, largestSize(cases), justRan)
	}
	timed, err := r.meter.Time(ctx, own, justRan)
	return measure.Precise{Timed: timed}, err
}

// tallyOf combines what every process timed and found wrong. Every process calls it.
func (r *runner) tallyOf(ctx context.Context, timed measure.Timed, wrong []measure.Wrong) (tally, error) {
	t := newTally(len(r.groups), len(timed.SamplesUS))
	leadsGroup := r.groups[r.ownGroup][0] == r.Job.World.Rank()
	t.add(r.ownGroup, leadsGroup, timed, wrong, r.Plan.Devices.PerThread)
	return t, t.combine(ctx, r.Job.World)
}

func largestSize(cases []plan.Case) (largest int64) {
	for _, c := range cases {
		largest = max(largest, c.Bytes())
	}
	return largest
}

// caseOfEachGroup gives what each group runs at a size. The cases differ where the groups' numbers of ranks do.
func (r *runner) caseOfEachGroup(series plan.Series, bytes int64, inPlace bool) []plan.Case {
	cases := make([]plan.Case, len(r.groups))
	for group := range cases {
		series.Ranks = r.ranksIn(group)
		cases[group] = series.At(bytes)
		cases[group].InPlace = inPlace
	}
	return cases
}

// warmLoop warms the timed loop at each size where some group moves data for the first time in the series.
// Every group takes part, since all of them meet at the loop's barriers.
func (r *runner) warmLoop(ctx context.Context, cases []plan.Case) error {
	var moving int
	for _, c := range cases {
		if c.Bytes() > 0 {
			moving++
		}
	}
	if moving <= r.warmGroups {
		return nil
	}
	r.warmGroups = moving
	return r.meter.WarmLoop(ctx, cases[r.ownGroup], largestSize(cases))
}

// verify checks this process's case. The groups keep in step, so none is checked unless all of them can be.
func (r *runner) verify(ctx context.Context, cases []plan.Case) (wrong []measure.Wrong, checked bool, err error) {
	rounds := r.Plan.Timing.Checks
	if rounds == 0 {
		return nil, false, nil
	}
	for group, c := range cases {
		isLocalBarrier := c.Collective == plan.SignalBarrier && len(r.groups[group]) == 1
		if isLocalBarrier || !measure.Checkable(c) {
			r.Job.Note(whyUnchecked(cases[r.ownGroup]))
			return nil, false, nil
		}
	}
	wrong, err = r.meter.Verify(ctx, cases[r.ownGroup], rounds)
	return wrong, true, err
}

func whyUnchecked(c plan.Case) string {
	switch {
	case c.Races():
		return "In place, alltoall, alltoallv and sendrecv overwrite their own input, so those rows are unchecked."
	case c.Collective == plan.SignalBarrier:
		return "A barrier within one process is unchecked."
	}
	return fmt.Sprintf("%s %s cannot tell right from wrong over this many ranks, so those rows are unchecked.",
		c.Type, c.Op)
}

// newMeasurement turns the job's tally into a row for each group, and one for all of them together.
func (r *runner) newMeasurement(cases []plan.Case, t tally, timed measure.Precise, checked bool) result.Measurement {
	average := r.Plan.Timing.Average
	overall := t.overall()
	m := result.Measurement{
		Case:             cases[r.ownGroup],
		Overall:          overall.row(cases[0], average, checked),
		FailedThreads:    overall.failedLanes(),
		EnqueueUS:        timed.EnqueueUS,
		SlowestEnqueueUS: timed.SlowestEnqueueUS,
	}
	m.Overall.Iterations = timed.Iterations
	for group, c := range cases {
		row := t.of(group).row(c, average, checked)
		row.Group = r.Plan.Split.Group(r.groups[group][0])
		if timed.Iterations > 0 {
			row.Iterations = timed.Iterations
			row.IntervalUS = timed.IntervalsUS[group]
		}
		m.Groups = append(m.Groups, row)
	}
	return m
}

// record adds a measurement to the report, and prints it.
func (r *runner) record(m result.Measurement, cycle int) {
	m.Overall.Cycle = cycle
	for i := range m.Groups {
		m.Groups[i].Cycle = cycle
	}

	r.Job.Record(func(report *result.Report) {
		if r.Plan.Cycles == 0 {
			r.kept.makeRoom(report)
		}
		r.kept.add(report, m.Groups)
		if m.WrongData != nil {
			r.addWrongData(report, *m.WrongData)
		}
	})
	if !r.Job.IsLeader() {
		r.printer.nccltests.Keep(m) // It falls to this process to write the JSON if the leader is lost.
	}
	r.Job.Print(func() { r.printer.Print(m) })
}

func (r *runner) addWrongData(report *result.Report, finding result.Finding) {
	if r.wrongDataFindings == maxWrongDataFindings {
		report.Note(fmt.Sprintf("Only the first %d cases of wrong data are spelt out.", maxWrongDataFindings))
		return
	}
	r.wrongDataFindings++
	report.Findings = append(report.Findings, finding)
}
