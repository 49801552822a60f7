package commops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// step is one operation in a life.
type step struct {
	life
	operation Operation
	// after is the split or shrink that made the child on which the step works. It is empty for the parent.
	after Operation
}

// then gives an untimed step on the child that s makes.
func (s step) then(operation Operation) step {
	return step{life: life{ranks: s.ranks}, operation: operation, after: s.operation}
}

// String describes the step for messages, as in "first init of 8 ranks" and "connect after a split of 8 ranks".
func (s step) String() string {
	name := s.operation.String()
	switch {
	case s.after != "":
		name += " after a " + s.after.String()
	case s.first:
		name = "first " + name
	}
	return name + " of " + human.Count(s.ranks, "rank")
}

// stepWatcher has the watchdog's messages name a step, where a meter would name only its collective.
type stepWatcher struct {
	*job.Job
	step step
}

func (w stepWatcher) Enter(phase job.Phase, _ fmt.Stringer) { w.Job.Enter(phase, w.step) }

// work is one rank's part in a step. It gives the time that it took.
type work func(context.Context) (us float64, err error)

// timed makes work of a call, all of which counts.
func timed(call func(context.Context) error) work {
	return func(ctx context.Context) (float64, error) {
		started := time.Now()
		err := call(ctx)
		return float64(time.Since(started)) / float64(time.Microsecond), err
	}
}

// run takes a step, and records its times.
func (r *runner) run(s step, c communicator, do work) error {
	us, err := r.call(s, c, do)
	if err != nil {
		return err
	}
	return r.record(s, us)
}

// call has the ranks of a communicator start their work together, and returns once all have finished it.
// A rank that fails may leave the others waiting inside NCCL, so an error is this process's alone.
func (r *runner) call(s step, c communicator, do work) (us float64, err error) {
	ctx := context.Background()
	j := r.Job
	j.Enter(phaseOf[s.operation], s)
	defer j.AllowConnecting(s.ranks)()
	if err := j.World.Barrier(ctx); err != nil {
		return 0, err
	}

	if c.team != nil {
		if j.Injected(inject.Fail) {
			return 0, errors.New("a drill made this step fail")
		}
		if us, err = do(ctx); err != nil {
			return 0, err
		}
	}
	// The warnings so far did no harm, and would be mistaken for the cause of a later error.
	j.NCCLLog().TakeWarnings()

	// The ranks that have finished, or had no part, move ahead. So the watchdog can name only those still at work.
	j.EnterAligned(job.Exchanging)
	if c.team == nil || s.after == Split { // Each half of a split is outside the other's communicator.
		j.StandAside()
	}
	return us, j.World.Barrier(ctx)
}
