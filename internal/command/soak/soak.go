// Package soak runs mixed collectives for a long time, and verifies every one.
package soak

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
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// What can be done about a fault.
const (
	Abort   = "abort"
	Restart = "restart"
	Shrink  = "shrink"
)

// Options say how long to run, and what a fault leads to.
type Options struct {
	Duration      time.Duration
	OnFault       string
	MaxRecoveries int
}

type soak struct {
	*measure.Session
	Options
	team    measure.Team
	comm    backend.Comm
	ledger  *ledger
	sensors *sensors
	started time.Time
	passes  int
	faults  int
}

// Run soaks. Every process calls it.
func Run(j *job.Job, p plan.Plan, options Options, printer measure.Printer) error {
	p.Comm.NonBlocking = options.OnFault != Abort
	session, err := measure.Open(j, p)
	if err != nil {
		return err
	}
	s := &soak{Session: session, Options: options, team: j.World, ledger: newLedger(options), sensors: openSensors(session.Ranks[j.World.Rank()])}
	defer s.sensors.close()
	if _, err := session.Schedule([]int{len(session.Ranks)}, 0); err != nil {
		return err
	}
	if s.comm, err = session.Connect(j.World, p.Comm); err != nil {
		return err
	}
	if err := session.Allocate(p.Sweep.Max); err != nil {
		return err
	}
	session.Begin(printer)
	if options.OnFault != Abort { // the world's own exchanges cannot be given up
		if s.team, err = j.World.Group(j.World.Members(), 0); err != nil {
			return err
		}
	}
	s.started = time.Now()
	for err = s.runToEnd(); err != nil; err = s.runToEnd() {
		if s.publish(); options.OnFault == Abort {
			return err
		}
		if err := s.recoverFrom(err); err != nil {
			return err
		}
	}
	if s.publish(); s.faults > 0 {
		j.Leave()
	}
	return session.Close(s.comm)
}

func (s *soak) publish() {
	section := s.ledger.section(time.Since(s.started))
	findings := judge(section, s.Ranks)
	s.Job.Update(func(report *result.Report) {
		others := slices.DeleteFunc(report.Findings, func(f result.Finding) bool { return slices.Contains(judged, f.Kind) })
		others = append(others, findings...)
		report.Soak, report.Findings = section, others
	})
}

// mix lists one pass for the ranks that are left. Roots and placements change from pass to pass.
func (s *soak) mix() (cases []plan.Case, asked []int64) {
	ranks := s.team.Size()
	for _, collective := range s.Plan.Collectives {
		before := len(cases)
		for _, series := range s.Plan.Series(collective, ranks, 1) {
			if collective.Unfit(ranks) != "" || s.Backend.Refuses(series, s.Plan.Comm) != nil {
				continue
			}
			series.Root = s.passes % ranks
			for bytes := range s.Plan.Sweep.CutTo(s.Capacity).Sizes() {
				c := series.At(bytes)
				if c.InPlace = s.passes%2 == 1; c.Races() {
					c.InPlace = false
				}
				if measure.Checkable(c) && c.Bytes() > 0 {
					cases, asked = append(cases, c), append(asked, bytes)
				}
			}
		}
		if len(cases) == before && collective.Unfit(ranks) == "" {
			s.Job.Note(fmt.Sprintf("Left out: %s, which has no size that %s can share and verify.", collective, human.Count(ranks, "rank")))
		}
	}
	return cases, asked
}

// runToEnd returns at the end of the soak, or at a fault.
func (s *soak) runToEnd() error {
	ctx := context.Background()
	var watcher measure.Watcher = s.Job
	if s.OnFault != Abort {
		patience := measure.NewStallDeadline(s.Job)
		defer patience.Close()
		ctx, watcher = patience.Context, patience
	}
	meter := measure.NewMeter(s.comm, s.team, s.Plan.Timing, s.Capacity, watcher)
	meter.SetRound(uint64(s.faults) << 48)
	for first, over := true, false; !over; first = false {
		cases, asked := s.mix()
		if len(cases) == 0 {
			return errNothingToRun
		}
		for i := 0; i < len(cases) && !over; i++ {
			op, err := s.operate(ctx, meter, cases[i])
			if err != nil {
				return err
			}
			op.asked, op.connects = asked[i], first
			s.ledger.add(op)
			over = op.at >= s.Duration || op.wrong && s.OnFault == Abort
			if op.news {
				if err := s.gatherSensors(ctx); err != nil {
					return err
				}
			}
		}
		if s.passes++; s.ledger.endPass() {
			s.publish()
		}
	}
	return s.gatherSensors(ctx)
}

// operate runs and verifies one operation, and gives all processes the same account of it.
func (s *soak) operate(ctx context.Context, meter *measure.Meter, c plan.Case) (operation, error) {
	us, wrong, err := meter.VerifyTimed(ctx, c)
	if err != nil {
		return operation{}, err
	}
	temperature, throttles := s.sensors.read()
	worst := []float64{us, float64(len(wrong)), float64(time.Since(s.started)), float64(temperature), float64(throttles), float64(s.sensors.untold)}
	meter.Watcher.Enter(job.Exchanging, c)
	if err := s.team.Max(ctx, worst); err != nil {
		return operation{}, err
	}
	op := operation{c: c, us: worst[0], wrong: worst[1] > 0, at: time.Duration(worst[2]), temperature: int(worst[3]), throttled: worst[4] > 0, news: worst[5] > 0}
	s.Job.SetProgress(int64(op.at/time.Millisecond), int64(s.Duration/time.Millisecond))
	const spelledOut = 10
	if op.wrong && s.ledger.Wrong < spelledOut {
		finding, err := s.BlameWrongData(ctx, s.team, c, wrong)
		if err != nil {
			return op, err
		}
		s.record("wrong_data", *finding)
	}
	return op, nil
}

func (s *soak) record(kind string, finding result.Finding) {
	s.Job.Find(finding)
	s.ledger.event(time.Since(s.started), kind, finding.Message, finding.Ranks)
}
