package commops

import (
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// communicator is one process's view of a communicator. On a process outside it, team and Comm are nil.
type communicator struct {
	*nccl.Comm
	team exchange.Team
}

// maker makes this process's part of a communicator over a team.
type maker func(context.Context, exchange.Team) (*nccl.Comm, error)

// live takes one communicator from its init to its end.
func (r *runner) live(l life) error {
	stepOf := func(operation Operation) step { return step{life: l, operation: operation} }
	c, err := r.create(stepOf(Init), span{to: l.ranks}, r.initialize)
	if err != nil {
		return err
	}
	if c.Comm != nil {
		measure.RecordMode(r.Job, c.NonBlocking())
	}
	if err := r.connect(stepOf(Connect), c); err != nil {
		return err
	}

	if l.times(Split) {
		if err := r.derive(stepOf(Split), halfOf(r.Job.World.Rank(), l.ranks), c.Split); err != nil {
			return err
		}
	}
	if l.times(Shrink) {
		if err := r.derive(stepOf(Shrink), span{to: l.ranks - 1}, c.ShrinkIdle); err != nil {
			return err
		}
	}
	if l.times(Abort) {
		return r.run(stepOf(Abort), c, timed(func(context.Context) error { return c.Abort() }))
	}
	return r.run(stepOf(Destroy), c, timed(c.Close))
}

func (r *runner) initialize(ctx context.Context, team exchange.Team) (*nccl.Comm, error) {
	return r.nccl.NewComm(ctx, team, r.Plan.Comm)
}

// create is the step that makes a communicator over some ranks.
func (r *runner) create(s step, ranks span, build maker) (c communicator, err error) {
	c.team, err = r.teamOf(ranks)
	if err != nil {
		return c, err
	}
	err = r.run(s, c, timed(func(ctx context.Context) (err error) {
		c.Comm, err = build(ctx, c.team)
		return err
	}))
	return c, err
}

// teamOf gives the processes of some ranks, or nil if this one is not among them.
func (r *runner) teamOf(ranks span) (exchange.Team, error) {
	world := r.Job.World
	if ranks.has(world.Rank()) && r.teams[ranks] == nil {
		group, err := world.Group(ranks.members(), 0)
		if err != nil {
			return nil, err
		}
		r.teams[ranks] = group
	}
	return r.teams[ranks], nil
}

// derive is the step that makes a child of a communicator. The child is then verified and destroyed, both untimed.
func (r *runner) derive(s step, ranks span, build maker) error {
	child, err := r.create(s, ranks, build)
	if err != nil {
		return err
	}
	if err := r.connect(s.then(Connect), child); err != nil {
		return err
	}
	return r.run(s.then(Destroy), child, timed(child.Close))
}

// connect is the step that runs a communicator's first collective, and verifies it.
func (r *runner) connect(s step, c communicator) error {
	r.probes++
	var wrong []measure.Wrong
	us, err := r.call(s, c, func(ctx context.Context) (us float64, err error) {
		meter := r.WatchedMeter(c.Comm, c.team, stepWatcher{Job: r.Job, step: s})
		meter.SetRound(r.probes)
		us, wrong, err = meter.VerifyTimed(ctx, r.probe(c.team.Size()))
		return us, err
	})
	if err != nil {
		return err
	}

	finding, err := r.BlameWrongData(context.Background(), r.Job.World, r.probe(s.ranks), wrong)
	if err != nil {
		return err
	}
	if finding != nil && !r.hadWrongData {
		r.hadWrongData = true
		finding.Message = fmt.Sprintf("%s: %s", s, finding.Message)
		r.Job.AddFinding(*finding)
	}
	return r.record(s, us)
}

// probe is the collective that connects a communicator of so many ranks.
func (r *runner) probe(ranks int) plan.Case {
	series := plan.Series{Collective: plan.AllReduce, Type: element.Float32, Op: element.Sum, Ranks: ranks}
	return series.At(r.Capacity)
}
