// Package loop times an iterative solver's step in three ways: as plain launches, as a replayed graph, and inside one
// persistent kernel.
package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// MaxElements bounds a rank's matrix, which the host holds too.
const MaxElements = 1 << 32

// stepsInGraph spreads the cost of a graph's launch, as a solver would.
const stepsInGraph = 100

// Options size the loop.
type Options struct{ Rows, Columns, Steps int }

type way string

func (w way) String() string { return string(w) }

type runner struct {
	*measure.Session
	Options
	solver    *solver
	reference reference
	x, totals []uint32
	ways      []result.LoopWay
}

// Run times the three ways. Every process calls it.
func Run(j *job.Job, p plan.Plan, options Options, printer measure.Printer) error {
	if p.Devices.Backend != plan.NCCL {
		return j.Agree(exit.Errorf(exit.Unsupported, "loop times GPU kernels, so it needs --backend nccl"))
	}
	session, err := measure.Open(j, p)
	if err != nil {
		return err
	}
	comm, err := session.Connect(j.World, p.Comm)
	if err != nil {
		return err
	}
	r := &runner{Session: session, Options: options}
	j.Enter(job.Allocating, nil)
	ncclComm, stream := nccl.Parts(comm)
	if r.solver, err = newSolver(ncclComm, stream, r.Rows, r.Columns); errors.Is(err, gpu.ErrOutOfMemory) {
		err = fmt.Errorf("%w: lower --rows or --columns", err)
	}
	if err := j.Agree(err); err != nil {
		return err
	}
	r.x, r.totals, r.reference = make([]uint32, r.Rows*r.Columns), make([]uint32, r.Rows), newReference(len(session.Ranks), r.Columns, r.Steps)
	session.Begin(printer)
	for _, run := range []func() error{func() error { return r.time("launches", r.solver.launch) }, r.graph, r.persistent} {
		if err := run(); err != nil {
			return err
		}
	}
	return session.Close(comm)
}

func (r *runner) graph() error {
	each := min(r.Steps, stepsInGraph)
	graph, err := r.solver.stream.Capture(func() error { return r.solver.launch(each) })
	if err != nil {
		return err
	}
	err = r.time("graph", func(steps int) (err error) {
		for ; steps >= each && err == nil; steps -= each {
			err = graph.Launch(r.solver.stream)
		}
		return cmp.Or(err, r.solver.launch(steps))
	})
	if err != nil {
		return err
	}
	return graph.Close()
}

func (r *runner) persistent() error {
	r.Job.Enter(job.Allocating, nil)
	refusal := r.solver.openInboxes(context.Background())
	if refusal != nil && !errors.Is(refusal, errors.ErrUnsupported) {
		return refusal
	}
	unable, err := exchange.Any(context.Background(), r.Job.World, refusal != nil)
	if err != nil {
		return err
	}
	if unable {
		r.Job.Note(fmt.Sprintf("Left out the persistent kernel: %v.", cmp.Or(refusal, errors.New("some rank cannot reach the others' windows"))))
		return nil
	}
	return r.time("persistent", r.solver.persist)
}

// time runs the whole loop one way, after a short run to warm up, and checks the outcome.
func (r *runner) time(name way, queue func(steps int) error) error {
	ctx, world := context.Background(), r.Job.World
	r.Job.Enter(job.Running, name)
	warm := min(r.Steps, stepsInGraph)
	if _, err := r.run(queue, warm, warm); err != nil {
		return err
	}
	took, err := r.run(queue, warm, warm)
	if err != nil {
		return err
	}
	// Batches of about a quarter of a second show the watchdog that the loop moves.
	if took, err = r.run(queue, r.Steps, warm*max(1, int(time.Second/4/took))); err != nil {
		return err
	}
	r.Job.Enter(job.Checking, name)
	if err := cmp.Or(r.solver.x.Read(r.solver.stream, r.x), r.solver.totals.Read(r.solver.stream, r.totals)); err != nil {
		return err
	}
	if r.Job.Injected(inject.Corrupt) {
		r.x[0]++
	}
	wrong := make([]float64, world.Size())
	wrong[world.Rank()] = float64(r.reference.countWrong(world.Rank(), r.x, r.totals))
	if err := world.Sum(ctx, wrong); err != nil {
		return err
	}
	r.record(result.LoopWay{Name: string(name), StepUS: took.Seconds() * 1e6 / float64(r.Steps)}, wrong)
	return nil
}

// run starts afresh, and gives the slowest rank's time.
func (r *runner) run(queue func(steps int) error, steps, batch int) (time.Duration, error) {
	ctx := context.Background()
	if err := cmp.Or(r.solver.reset(r.x), r.Job.World.Barrier(ctx)); err != nil {
		return 0, err
	}
	start := time.Now()
	for ; steps > 0; steps -= batch {
		r.Job.Tick()
		if err := queue(min(steps, batch)); err != nil {
			return 0, err
		}
		if err := r.wait(); err != nil {
			return 0, err
		}
	}
	took := []float64{float64(time.Since(start))}
	err := r.Job.World.Max(ctx, took)
	return time.Duration(took[0]), err
}

func (r *runner) wait() error {
	if r.Job.Timeout() == 0 {
		return r.solver.wait(context.Background())
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.Job.Timeout())
	defer cancel()
	err := r.solver.wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		select {} // the watchdog's time is up too, and it can name the rank at fault
	}
	return err
}

func (r *runner) record(way result.LoopWay, wrong []float64) {
	var culprits []result.Rank
	for rank, count := range wrong {
		if way.Wrong += int64(count); count > 0 {
			culprits = append(culprits, r.Ranks[rank])
		}
	}
	if way.Wrong > 0 {
		r.Job.Find(result.Blame(culprits, "wrong_data", fmt.Sprintf("after the loop by %s, %s differ from the host's, on %s",
			way.Name, human.Count(int(way.Wrong), "value"), result.NameRanks(culprits))))
	}
	r.ways = append(r.ways, way)
	r.Job.Update(func(report *result.Report) {
		report.Loop = &result.Loop{Rows: r.Rows, Columns: r.Columns, Steps: r.Steps, Ways: r.ways}
	})
}
