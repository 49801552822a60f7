// Package loop is the command that times an iterative solver's step in three ways: as plain launches, as a replayed
// graph, and inside one persistent kernel. kernels.cu says what a step computes.
package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// MaxElements bounds a rank's matrix, of which the host holds a copy.
const MaxElements = 1 << 32

// stepsInGraph is the most steps in one graph. Having many spreads the cost of its launch, as a real solver would.
const stepsInGraph = 100

// Options give the shape of each rank's matrix, and the number of timed steps.
type Options struct{ Rows, Columns, Steps int }

// runner is one process's state while the ways are timed.
type runner struct {
	*measure.Session
	Options
	solver    *solver
	reference reference
	// x and totals are the host's copies of the matrix, and of its rows' totals.
	x, totals []uint32
	// ways are the results so far.
	ways []result.LoopWay
}

// Run times and verifies the three ways. Every process calls it.
func Run(j *job.Job, p plan.Plan, options Options, printer measure.Printer) error {
	if p.Devices.Backend != plan.NCCL {
		return j.Agree(exit.Errorf(exit.Unsupported, "loop times GPU kernels, so it needs --backend nccl"))
	}
	session, err := measure.OpenNCCL(j, p)
	if err != nil {
		return err
	}
	comm, err := session.Connect(j.World, p.Comm)
	if err != nil {
		return err
	}

	j.Enter(job.Allocating, nil)
	rankComm, stream := comm.FirstRank()
	s, err := newSolver(rankComm, stream, options.Rows, options.Columns)
	if errors.Is(err, gpu.ErrOutOfMemory) {
		err = fmt.Errorf("%w: lower --rows or --columns", err)
	}
	if err := j.Agree(err); err != nil {
		return err
	}
	r := &runner{
		Session:   session.Session,
		Options:   options,
		solver:    s,
		reference: newReference(len(session.Ranks), options.Columns, options.Steps),
		x:         make([]uint32, options.Rows*options.Columns),
		totals:    make([]uint32, options.Rows),
	}

	session.Begin(printer)
	if err := r.measureWay("launches", s.launch); err != nil {
		return err
	}
	if err := r.measureGraph(); err != nil {
		return err
	}
	if err := r.measurePersistent(); err != nil {
		return err
	}
	return session.Close(comm)
}

// measureGraph replays a graph of many steps, and launches plainly those that are left over.
func (r *runner) measureGraph() error {
	s := r.solver
	stepsEach := min(r.Steps, stepsInGraph)
	graph, err := s.stream.Capture(func() error { return s.launch(stepsEach) })
	if err != nil {
		return err
	}

	queue := func(steps int) error {
		for range steps / stepsEach {
			if err := graph.Launch(s.stream); err != nil {
				return err
			}
		}
		return s.launch(steps % stepsEach)
	}
	if err := r.measureWay("graph", queue); err != nil {
		return err
	}
	return graph.Close()
}

// measurePersistent runs the steps inside one kernel. If any rank cannot, it leaves a note instead.
func (r *runner) measurePersistent() error {
	ctx := context.Background()
	r.Job.Enter(job.Allocating, nil)
	refusal := r.solver.openInboxes(ctx)
	if refusal != nil && !errors.Is(refusal, errors.ErrUnsupported) {
		return refusal
	}

	anyRefused, err := exchange.Any(ctx, r.Job.World, refusal != nil)
	if err != nil {
		return err
	}
	if anyRefused {
		reason := cmp.Or(refusal, errors.New("some rank cannot reach the others' windows"))
		r.Job.Note(fmt.Sprintf("Left out the persistent kernel: %v.", reason))
		return nil
	}
	return r.measureWay("persistent", r.solver.launchPersistent)
}
