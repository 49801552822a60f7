package loop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// batchTime is about how long the steps between two waits take. Each wait shows the watchdog that the loop moves.
const batchTime = time.Second / 4

// wayName is the name of a way to run the loop, for the report and the watchdog's messages.
type wayName string

func (w wayName) String() string { return string(w) }

// queueFunc queues steps on the solver's stream, in one of the ways.
type queueFunc func(steps int) error

// measureWay times the whole loop in one way, checks its outcome, and records both.
func (r *runner) measureWay(name wayName, queue queueFunc) error {
	r.Job.Enter(job.Running, name)

	// The first short run warms up. The second tells how many steps make a batch.
	short := min(r.Steps, stepsInGraph)
	if _, err := r.timeSteps(queue, short, short); err != nil {
		return err
	}
	shortTook, err := r.timeSteps(queue, short, short)
	if err != nil {
		return err
	}
	batch := short * max(1, int(batchTime/shortTook))
	took, err := r.timeSteps(queue, r.Steps, batch)
	if err != nil {
		return err
	}

	r.Job.Enter(job.Checking, name)
	wrongByRank, err := r.countWrong()
	if err != nil {
		return err
	}
	r.record(result.LoopWay{Name: string(name), StepUS: took.Seconds() * 1e6 / float64(r.Steps)}, wrongByRank)
	return nil
}

// timeSteps runs the loop from its start, waiting after each batch of steps. It gives the slowest rank's time.
func (r *runner) timeSteps(queue queueFunc, steps, batch int) (time.Duration, error) {
	ctx := context.Background()
	if err := r.solver.reset(r.x); err != nil {
		return 0, err
	}
	if err := r.Job.World.Barrier(ctx); err != nil {
		return 0, err
	}

	started := time.Now()
	for left := steps; left > 0; left -= batch {
		r.Job.Tick()
		if err := queue(min(left, batch)); err != nil {
			return 0, err
		}
		if err := r.wait(); err != nil {
			return 0, err
		}
	}
	took := []float64{float64(time.Since(started))}

	err := r.Job.World.Max(ctx, took)
	return time.Duration(took[0]), err
}

// wait waits for the queued steps. After the job's timeout it stops the kernel, and does not return.
func (r *runner) wait() error {
	if r.Job.Timeout() == 0 {
		return r.solver.wait(context.Background())
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.Job.Timeout())
	defer cancel()

	err := r.solver.wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		select {} // The watchdog's time is up too, and it can name the rank at fault.
	}
	return err
}

// countWrong gives, for each rank, the number of its values that differ from the reference.
func (r *runner) countWrong() ([]float64, error) {
	s := r.solver
	if err := s.x.Read(s.stream, r.x); err != nil {
		return nil, err
	}
	if err := s.totals.Read(s.stream, r.totals); err != nil {
		return nil, err
	}
	if r.Job.Injected(inject.Corrupt) {
		r.x[0]++
	}

	world := r.Job.World
	wrongByRank := make([]float64, world.Size())
	wrongByRank[world.Rank()] = float64(r.reference.countWrong(world.Rank(), r.x, r.totals))
	err := world.Sum(context.Background(), wrongByRank)
	return wrongByRank, err
}

// record adds a way to the report, with a finding if any rank had wrong values.
func (r *runner) record(way result.LoopWay, wrongByRank []float64) {
	var culprits []result.Rank
	for rank, count := range wrongByRank {
		if count > 0 {
			way.Wrong += int64(count)
			culprits = append(culprits, r.Ranks[rank])
		}
	}
	if way.Wrong > 0 {
		message := fmt.Sprintf("after the loop by %s, %s differ from the host's, on %s",
			way.Name, human.Count(int(way.Wrong), "value"), result.NameRanks(culprits))
		r.Job.AddFinding(result.Blame(culprits, "wrong_data", message))
	}

	r.ways = append(r.ways, way)
	section := &result.Loop{Rows: r.Rows, Columns: r.Columns, Steps: r.Steps, Ways: r.ways}
	r.Job.Record(func(report *result.Report) { report.Loop = section })
}
