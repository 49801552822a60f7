package worker

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
	"github.com/ncclrun/ncclrun/internal/transport/tree"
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

// AllReduce is the operation that trials measure.
func AllReduce(ranks int, bytes int64) plan.Case {
	return plan.Series{Collective: plan.AllReduce, Type: element.Float32, Ranks: ranks}.At(bytes)
}

var (
	errWrongData           = errors.New("this rank had wrong data")
	errAnotherHasWrongData = errors.New("another rank had wrong data")
)

// runTrial runs this rank's part of a trial. It gives up when ctx ends, so that the check can go on.
func (w *worker) runTrial(ctx context.Context, watcher measure.Watcher, trial Trial, reply *Reply) (err error) {
	if trial.Stage != result.StageMemory && trial.Stage != result.StageHostCopy {
		return w.runAllReduce(ctx, watcher, trial, reply)
	}
	watcher.Enter(job.Running, stageName(trial.Stage))
	withHost := trial.Stage == result.StageHostCopy
	reply.Bandwidth, err = w.Backend.Devices()[0].CopyRate(ctx, int(w.Capacity), withHost)
	return err
}

// runAllReduce measures an all-reduce among the trial's ranks, on a communicator made for the purpose.
// After an error that is left for close to abort, so that the failure is reported even if the abort hangs.
func (w *worker) runAllReduce(ctx context.Context, watcher measure.Watcher, trial Trial, reply *Reply) error {
	team := tree.New(w.peers, trial.Ranks, fmt.Sprint("trial ", trial.Coordinator, trial.Round))
	watcher.Enter(job.Connecting, stageName(trial.Stage))
	// NCCL is entered only once all are here, since a wait in a barrier is easier to give up.
	if err := team.Barrier(ctx); err != nil {
		return err
	}
	comm, err := w.Backend.Connect(ctx, team, w.Plan.Comm)
	if err != nil {
		return err
	}
	w.comm = comm
	reply.Blocking = !comm.NonBlocking()

	meter := w.WatchedMeter(comm, team, watcher)
	meter.SetRound(uint64(trial.Round))
	if err := w.verify(ctx, meter, team, reply); err != nil {
		return err
	}
	if err := w.time(ctx, meter, team.Size(), reply); err != nil {
		return err
	}
	if err := comm.Close(ctx); err != nil {
		return err
	}
	w.comm = nil
	w.log.TakeWarnings() // They did no harm, and would be mistaken for the cause of a later error.
	return nil
}

// verify fails on every rank of the team if any has wrong data.
func (w *worker) verify(ctx context.Context, meter *measure.Meter, team exchange.Team, reply *Reply) error {
	wrong, err := meter.Verify(ctx, AllReduce(team.Size(), w.Capacity), 1)
	if err != nil {
		return err
	}
	anyWrong, err := exchange.Any(ctx, team, len(wrong) > 0)
	switch {
	case len(wrong) > 0:
		reply.Wrong = &wrong[0]
		return errWrongData
	case anyWrong:
		return errAnotherHasWrongData
	}
	return err
}

func (w *worker) time(ctx context.Context, meter *measure.Meter, ranks int, reply *Reply) error {
	large := AllReduce(ranks, w.Capacity)
	largeUS, err := bestTime(ctx, meter, large, bandwidthIters)
	if err != nil {
		return err
	}
	reply.Bandwidth = large.Throughput(largeUS / 1e6)

	small := AllReduce(ranks, min(w.Plan.Sweep.Min, w.Capacity))
	reply.LatencyUS, err = bestTime(ctx, meter, small, latencyIters)
	return err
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
