package check

import (
	"context"
	"errors"
	"math"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// A figure is the best of a few short loops, since noise can only make a loop slower.
const (
	loops          = 3
	bandwidthIters = 2
	latencyIters   = 20
)

// stageName formats a trial's stage for the watchdog's messages.
type stageName string

func (s stageName) String() string { return "stage " + string(s) }

func allReduce(ranks int, bytes int64) plan.Case {
	return plan.Series{Collective: plan.AllReduce, Type: element.Float32, Ranks: ranks}.At(bytes)
}

// runTrial runs this process's part of a trial. It gives up if the work stalls, so that the check can go on.
func (r *runner) runTrial(trial judge.Trial) (judge.Outcome, error) {
	deadline := measure.NewStallDeadline(r.Job)
	defer deadline.Close()

	if trial.Stage == result.StageMemory || trial.Stage == result.StageHostCopy {
		return r.runCopy(deadline, trial)
	}
	return r.runAllReduce(deadline, trial)
}

// runCopy measures a copy within this rank's GPU, or between the GPU and its host.
func (r *runner) runCopy(deadline *measure.StallDeadline, trial judge.Trial) (judge.Outcome, error) {
	deadline.Enter(job.Running, stageName(trial.Stage))
	withHost := trial.Stage == result.StageHostCopy
	bandwidth, err := r.Backend.Devices()[0].CopyRate(deadline.Context, int(r.Capacity), withHost)
	return judge.Outcome{Bandwidth: bandwidth}, err
}

// runAllReduce measures an all-reduce among the trial's ranks, on a communicator made for the purpose.
func (r *runner) runAllReduce(deadline *measure.StallDeadline, trial judge.Trial) (judge.Outcome, error) {
	ctx := deadline.Context
	team, err := r.Job.World.Group(trial.Ranks, r.round)
	if err != nil {
		return judge.Outcome{}, err
	}
	deadline.Enter(job.Connecting, stageName(trial.Stage))
	comm, err := r.Backend.Connect(ctx, team, r.Plan.Comm)
	if err != nil {
		return judge.Outcome{}, err
	}
	r.RecordMode(comm)

	meter := r.WatchedMeter(comm, team, deadline)
	meter.SetRound(uint64(r.round))
	outcome, err := r.verifyAndTime(ctx, meter, team.Size())
	if err != nil {
		abortErr := comm.Abort()
		return judge.Outcome{}, errors.Join(err, abortErr)
	}
	return outcome, comm.Close(ctx)
}

func (r *runner) verifyAndTime(ctx context.Context, meter *measure.Meter, ranks int) (judge.Outcome, error) {
	large := allReduce(ranks, r.Capacity)
	if err := r.VerifyAll(ctx, meter, large); err != nil {
		return judge.Outcome{}, err
	}
	largeUS, err := bestTime(ctx, meter, large, bandwidthIters)
	if err != nil {
		return judge.Outcome{}, err
	}

	small := allReduce(ranks, min(r.Plan.Sweep.Min, r.Capacity))
	smallUS, err := bestTime(ctx, meter, small, latencyIters)
	if err != nil {
		return judge.Outcome{}, err
	}
	return judge.Outcome{Bandwidth: large.Throughput(largeUS / 1e6), LatencyUS: smallUS}, nil
}

// bestTime gives the microseconds that an operation took on the slowest rank, in the fastest of the loops.
func bestTime(ctx context.Context, meter *measure.Meter, c plan.Case, iters int) (float64, error) {
	meter.Timing.Iters = iters
	best := math.Inf(1)
	for range loops {
		us, err := meter.Slowest(ctx, c)
		if err != nil {
			return 0, err
		}
		best = min(best, us)
	}
	return best, nil
}
