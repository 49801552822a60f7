package check

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// A figure is the best of a few short loops, since noise only ever slows one.
const loops, largeIters, smallIters = 3, 2, 20

func (r *runner) allReduce(ranks int, bytes int64) plan.Case {
	return plan.Series{Collective: plan.AllReduce, Type: element.Float32, Ranks: ranks}.At(bytes)
}

func (r *runner) try(trial judge.Trial) (outcome judge.Outcome, err error) {
	patience := measure.NewStallDeadline(r.Job)
	defer patience.Close()
	ctx := patience.Context
	if trial.Stage == result.StageMemory || trial.Stage == result.StageHostCopy {
		patience.Enter(job.Running, stage(trial))
		outcome.Bandwidth, err = nccl.CopyRate(ctx, r.Backend.Devices()[0], int(r.Capacity), trial.Stage == result.StageHostCopy)
		return outcome, err
	}
	team, err := r.Job.World.Group(trial.Ranks, r.round)
	if err != nil {
		return outcome, err
	}
	patience.Enter(job.Connecting, stage(trial))
	comm, err := r.Backend.Connect(ctx, team, r.Plan.Comm)
	if err != nil {
		return outcome, err
	}
	meter := measure.NewMeter(comm, team, r.Plan.Timing, r.Capacity, patience)
	meter.SetRound(uint64(r.round))
	if outcome, err = r.meterTrial(ctx, meter, team); err != nil {
		return outcome, errors.Join(err, comm.Abort())
	}
	return outcome, comm.Close(ctx)
}

func (r *runner) meterTrial(ctx context.Context, meter *measure.Meter, team measure.Team) (outcome judge.Outcome, err error) {
	large := r.allReduce(team.Size(), r.Capacity)
	if err := r.VerifyAll(ctx, meter, large); err != nil {
		return outcome, err
	}
	best := func(c plan.Case, iters int) float64 {
		meter.Timing.Iters = iters
		least := math.Inf(1)
		for i := 0; i < loops && err == nil; i++ {
			var us float64
			us, err = meter.Slowest(ctx, c)
			least = min(least, us)
		}
		return least
	}
	bandwidth := large.Throughput(best(large, largeIters) / 1e6)
	if latency := best(r.allReduce(team.Size(), min(r.Plan.Sweep.Min, r.Capacity)), smallIters); err == nil {
		outcome = judge.Outcome{Bandwidth: bandwidth, LatencyUS: latency}
	}
	return outcome, err
}

// describe starts with a byte that ranks errors, since one that only says "no progress" is the echo of another.
func describe(err error, who result.Rank) []byte {
	switch exit.CodeOf(err) {
	case exit.Timeout:
		return fmt.Appendf([]byte{1}, "%v", err)
	case exit.BadVerdict:
		return fmt.Appendf([]byte{2}, "%v", err)
	}
	return fmt.Appendf([]byte{2}, "%s: %v", who, err)
}

func weight(described []byte) byte {
	if len(described) == 0 {
		return 0
	}
	return described[0]
}
