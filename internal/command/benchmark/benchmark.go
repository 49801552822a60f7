// Package benchmark is the default command: it times and verifies collectives over a sweep of sizes.
package benchmark

import (
	"context"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// An endless run keeps this many of its latest rows, and any run this many findings of wrong data.
const (
	maxRows          = 200_000
	maxWrongFindings = 10
)

type run struct {
	*measure.Session
	Options
	printer *Printer
	meter   *measure.Meter
	// groups are lists of processes, and own is the place of this process's.
	groups        [][]int
	own           int
	done, total   int64
	wrongFindings int
	warmGroups    int // that have moved data in the series in hand
}

// Run carries out a plan. Every process calls it.
func Run(j *job.Job, p plan.Plan, options Options, printer *Printer) error {
	printer.log = j.Log
	if j.IsLeader() {
		for _, warning := range options.Warnings {
			j.Log.Warn().Msg(warning)
		}
	}
	if slices.ContainsFunc(p.Collectives, plan.Collective.OneSided) {
		p.Comm.Register = plan.Symmetric
	}
	p.Comm.RingOnly = slices.Equal(p.Collectives, []plan.Collective{plan.SendRecv})
	session, err := measure.Open(j, p)
	if err != nil {
		return err
	}
	r := &run{Session: session, Options: options, printer: printer, groups: p.Split.Groups(j.World.Size())}
	if s := p.Sweep; s.Min < s.Max && s.Factor <= 1 && s.Len() == 1 {
		j.Note(fmt.Sprintf("One step of %s passes -e, so only -b is measured: give -f 2 for a sweep.", human.Bytes(s.Step)))
	}
	r.own = slices.IndexFunc(r.groups, func(group []int) bool { return slices.Contains(group, j.World.Rank()) })
	sizes := make([]int, len(r.groups))
	for group := range sizes {
		sizes[group] = r.groupRanks(group)
	}
	series, err := r.Schedule(sizes, r.own)
	if err != nil {
		return err
	}
	memory := newMemoryGauge(session, options.Memory)
	comm, err := r.setUp(series, memory)
	if err != nil {
		return err
	}
	sweep := p.Sweep.CutTo(session.Capacity)
	for _, s := range series {
		r.total += s.SweepOf(sweep).Len() * int64(p.Cycles)
	}
	session.Begin(printer)
	for _, s := range series {
		if err := r.sweep(s, s.SweepOf(sweep)); err != nil {
			return err
		}
	}
	if err := memory.finish(); err != nil {
		return err
	}
	return session.Close(comm)
}

func (r *run) groupRanks(group int) int { return len(r.groups[group]) * r.Plan.Devices.PerProcess() }

func (r *run) setUp(series []plan.Series, memory *memoryGauge) (backend.Comm, error) {
	var team backend.Team = r.Job.World
	if len(r.groups) > 1 {
		var err error
		if team, err = r.Job.World.Group(r.groups[r.own], 0); err != nil {
			return nil, err
		}
	}
	comm, err := r.Connect(team, r.Plan.Comm)
	if err != nil {
		return nil, err
	}
	memory.read()
	if err := r.Allocate(r.Plan.Sweep.Max); err != nil {
		return nil, err
	}
	if err := r.Register(comm); err != nil {
		return nil, err
	}
	memory.read()
	// What a communicator cannot do shows only now, and is better refused by all together than in mid-run.
	err = measure.MatrixFits(&r.Plan, r.groupRanks(r.own), r.Capacity)
	for _, s := range series {
		if err == nil {
			err = comm.Ready(context.Background(), s)
		}
	}
	for _, note := range comm.Notes() {
		r.Job.Note(note)
	}
	r.meter = r.Meter(comm, r.Job.World)
	return comm, r.Job.Agree(err)
}

func (r *run) sweep(series plan.Series, sweep plan.Sweep) error {
	_, err := r.overhear(func() error { return r.meter.WarmUp(context.Background(), series, sweep) })
	if err != nil {
		return err
	}
	var heard choices
	r.warmGroups = 0
	for cycle := 0; cycle < r.Plan.Cycles || r.Plan.Cycles == 0; cycle++ {
		for bytes := range sweep.Sizes() {
			if _, known := heard[bytes]; !r.printer.dropIn && !known {
				if heard, err = r.hearChoices(series, sweep, bytes); err != nil {
					return err
				}
			}
			for _, inPlace := range series.Collective.Placements() {
				m, err := r.measure(series, bytes, inPlace)
				if err != nil {
					return err
				}
				m.Groups[0].Choice = heard[bytes]
				r.record(m, cycle)
			}
			r.done++
			r.Job.SetProgress(r.done, r.total)
		}
	}
	return nil
}

// measure checks before it times, so that the timed operations find the buffers filled.
func (r *run) measure(series plan.Series, bytes int64, inPlace bool) (m result.Measurement, err error) {
	ctx, world, timing := context.Background(), r.Job.World, r.Plan.Timing
	cases, checked := make([]plan.Case, len(r.groups)), timing.Checks > 0
	for group := range cases {
		series.Ranks = r.groupRanks(group)
		cases[group] = series.At(bytes)
		cases[group].InPlace = inPlace
		alone := series.Collective == plan.SignalBarrier && len(r.groups[group]) == 1
		checked = checked && measure.Checkable(cases[group]) && !alone
	}
	m.Case = cases[r.own]
	if err := r.warmLoop(ctx, cases); err != nil {
		return m, err
	}
	var wrong []measure.Wrong
	if checked {
		if wrong, err = r.meter.Verify(ctx, m.Case, timing.Checks); err != nil {
			return m, err
		}
	} else if timing.Checks > 0 {
		r.Job.Note(whyUnchecked(m.Case))
	}
	timed, err := r.meter.Time(ctx, m.Case)
	if err != nil {
		return m, err
	}
	r.Job.Enter(job.Exchanging, m.Case)
	t := newTally(len(r.groups), len(timed.SamplesUS))
	t.add(r.own, r.groups[r.own][0] == world.Rank(), timed, wrong, r.Plan.Devices.PerThread)
	if err = world.Sum(ctx, t.sums); err == nil {
		err = world.Max(ctx, t.maxima)
	}
	sums, maxima := t.overall()
	m.Overall, m.EnqueueUS, m.FailedThreads = makeRow(cases[0], timing.Average, checked, sums, maxima), timed.EnqueueUS, int(sums[sumFailedLanes])
	for group, c := range cases {
		sums, maxima := t.of(group)
		row := makeRow(c, timing.Average, checked, sums, maxima)
		row.Group = r.Plan.Split.Group(r.groups[group][0])
		m.Groups = append(m.Groups, row)
	}
	if err == nil && m.FailedThreads > 0 {
		m.WrongData, err = r.BlameWrongData(ctx, world, m.Case, wrong)
	}
	if err == nil && r.wantsProcessSamples(r.Plan) {
		m.ProcessSamplesUS, err = r.gatherSamples(timed.SamplesUS)
	}
	return m, err
}

// warmLoop acts where a group first moves data. All groups take part, since they meet at the loop's barriers.
func (r *run) warmLoop(ctx context.Context, cases []plan.Case) error {
	moving, largest := 0, int64(0)
	for _, c := range cases {
		if c.Bytes() > 0 {
			moving, largest = moving+1, max(largest, c.Bytes())
		}
	}
	if moving <= r.warmGroups {
		return nil
	}
	r.warmGroups = moving
	return r.meter.WarmLoop(ctx, cases[r.own], largest)
}

func whyUnchecked(c plan.Case) string {
	switch {
	case c.Races():
		return "In place, alltoall, alltoallv and sendrecv overwrite their own input, so those rows are unchecked."
	case c.Collective == plan.SignalBarrier:
		return "A barrier within one process is unchecked."
	}
	return fmt.Sprintf("%s %s cannot tell right from wrong over this many ranks, so those rows are unchecked.", c.Type, c.Op)
}

func (r *run) record(m result.Measurement, cycle int) {
	m.Overall.Cycle = cycle
	for i := range m.Groups {
		m.Groups[i].Cycle = cycle
	}
	r.Job.Update(func(report *result.Report) {
		if r.Plan.Cycles == 0 && len(report.Results) >= maxRows {
			report.Results = slices.Delete(report.Results, 0, maxRows/2)
			report.Note("The run has no end, so only its latest rows are kept.")
		}
		report.Results = append(report.Results, m.Groups...)
		if m.WrongData == nil {
			return
		}
		if r.wrongFindings++; r.wrongFindings <= maxWrongFindings {
			report.Findings = append(report.Findings, *m.WrongData)
		} else {
			report.Note(fmt.Sprintf("Only the first %d cases of wrong data are spelt out.", maxWrongFindings))
		}
	})
	if r.Job.IsLeader() {
		r.Job.Update(func(*result.Report) { r.printer.Print(m) })
	}
}
