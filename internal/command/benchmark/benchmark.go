// Package benchmark is the default command: it times and verifies collectives over a sweep of sizes.
package benchmark

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/precision"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// runner is one process's state during a benchmark.
type runner struct {
	*measure.Session
	options Options
	printer *Printer
	meter   *measure.Meter

	// groups lists the processes of each communicator. There is one group, unless NCCL_TESTS_SPLIT makes several.
	groups [][]int
	// ownGroup is the index in groups of this process's group.
	ownGroup int
	// warmGroups counts the groups that have moved data in the current series.
	warmGroups int
	// choices has those of some sizes of the current series.
	choices choicesBySize

	sizesDone, sizesInAll int64
	wrongDataFindings     int
	kept                  keptRows
	saves                 saveSchedule
	budget                precision.Budget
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
		p.Comm.Register = plan.Symmetric // One-sided calls work on symmetric windows only.
	}
	p.Comm.RingOnly = slices.Equal(p.Collectives, []plan.Collective{plan.SendRecv})
	p.Comm.WindowsOnly = printer.dropIn
	session, err := measure.Open(j, p)
	if err != nil {
		return err
	}
	if s := p.Sweep; s.Min < s.Max && s.Factor <= 1 && s.Len() == 1 {
		j.Note(fmt.Sprintf("One step of %s passes -e, so only -b is measured: give -f 2 for a sweep.",
			human.Bytes(s.Step)))
	}

	groups := p.Split.Groups(j.World.Size())
	ownGroup := slices.IndexFunc(groups, func(group []int) bool { return slices.Contains(group, j.World.Rank()) })
	r := &runner{Session: session, options: options, printer: printer, groups: groups, ownGroup: ownGroup}
	return r.run()
}

func (r *runner) run() error {
	groupSizes := make([]int, len(r.groups))
	for group := range groupSizes {
		groupSizes[group] = r.ranksIn(group)
	}
	schedule, err := r.Schedule(groupSizes, r.ownGroup)
	if err != nil {
		return err
	}

	memory := newMemoryGauge(r.Session, r.options.Memory)
	comm, err := r.setUp(schedule, memory)
	if err != nil {
		return err
	}

	sweep := r.Plan.Sweep.CutTo(r.Capacity)
	for _, series := range schedule {
		r.sizesInAll += series.SweepOf(sweep).Len() * int64(r.Plan.Cycles)
	}
	r.budget = newBudget(r.Plan, schedule, sweep)
	r.Begin(r.printer)
	r.saves.last = time.Now()
	for _, series := range schedule {
		if err := r.runSeries(series, series.SweepOf(sweep)); err != nil {
			return err
		}
	}

	if err := memory.finish(); err != nil {
		return err
	}
	r.Job.SaveProgress() // The rows then outlast a crash in teardown. The verdict waits, since teardown can fail.
	return r.Close(comm)
}

// ranksIn gives the number of ranks in a group.
func (r *runner) ranksIn(group int) int { return len(r.groups[group]) * r.Plan.Devices.PerProcess() }

// setUp makes the communicator of this process's group, the buffers and the meter.
func (r *runner) setUp(schedule []plan.Series, memory *memoryGauge) (backend.Comm, error) {
	team, err := r.ownTeam()
	if err != nil {
		return nil, err
	}
	comm, err := r.Connect(team, r.Plan.Comm)
	if err != nil {
		return nil, err
	}
	memory.endStage()

	if err := r.Allocate(r.Plan.Sweep.Max); err != nil {
		return nil, err
	}
	if err := r.Register(comm); err != nil {
		return nil, err
	}
	memory.endStage()

	// What a communicator cannot do shows only now. It is better refused by all the ranks together than in mid-run.
	refusal := r.prepareSeries(comm, schedule)
	for _, note := range comm.Notes() {
		r.Job.Note(note)
	}
	r.meter = r.Meter(comm, r.Job.World) // All the groups keep in step.
	return comm, r.Job.Agree(refusal)
}

func (r *runner) ownTeam() (exchange.Team, error) {
	if len(r.groups) == 1 {
		return r.Job.World, nil
	}
	return r.Job.World.Group(r.groups[r.ownGroup], 0)
}

// prepareSeries readies the communicator for every series, or says why one cannot run on it.
func (r *runner) prepareSeries(comm backend.Comm, schedule []plan.Series) error {
	if err := r.CheckMatrix(r.ranksIn(r.ownGroup)); err != nil {
		return err
	}
	for _, series := range schedule {
		if err := comm.Ready(context.Background(), series); err != nil {
			return err
		}
	}
	return nil
}

// runSeries warms up, and then measures each size of the sweep, for as many cycles as the plan asks.
func (r *runner) runSeries(series plan.Series, sweep plan.Sweep) error {
	// NCCL connects during the warm-up, or with none in the first size, and only then logs its transports.
	connected := r.Job.AllowConnecting(len(r.Ranks))
	if err := r.warmUp(series, sweep); err != nil {
		return err
	}

	r.warmGroups = 0
	r.choices = choicesBySize{}
	wholeBudget := r.budget
	for cycle := 0; cycle < r.Plan.Cycles || r.Plan.Cycles == 0; cycle++ {
		if r.Plan.Cycles == 0 {
			r.budget = wholeBudget
		}
		for bytes := range sweep.Sizes() {
			if r.lacksChoice(bytes) {
				// A size that has not run yet may need the connections of another algorithm.
				connected = r.Job.AllowConnecting(len(r.Ranks))
				if err := r.learnChoicesAhead(series, sweep, bytes); err != nil {
					return err
				}
			}

			for _, inPlace := range series.Collective.Placements() {
				m, err := r.measureCase(series, bytes, inPlace)
				if err != nil {
					return err
				}
				r.record(m, cycle)
			}
			connected()
			r.saveIfDue()
			r.sizesDone++
			r.Job.SetProgress(r.sizesDone, r.sizesInAll)
		}
	}
	return nil
}
