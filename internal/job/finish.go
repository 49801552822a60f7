package job

import (
	"context"
	"errors"

	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// finish ends the job after the command has returned outcome. If that is an error which the other processes do not
// have, or if they cannot be reached, it leaves the end to the watchdog and does not return.
func (j *Job) finish(outcome error) exit.Code {
	code, err := j.finishInStep(context.Background(), outcome)
	if err != nil {
		j.watchdog.Fail(watchdog.FailureOf(j.Explain(err)))
		j.process.block()
	}
	return code
}

func (j *Job) finishInStep(ctx context.Context, outcome error) (exit.Code, error) {
	agreed := &agreedError{code: exit.OK}
	if outcome != nil && !errors.As(outcome, &agreed) {
		return 0, outcome
	}
	if agreed.concluded {
		return agreed.code, nil
	}
	if j.team.Size() < j.World.Size() { // The excluded would never come to finish MPI.
		j.abort(agreed.code, agreed.findings)
	}

	j.Enter(TearingDown, nil)
	if outcome == nil {
		if err := j.warnIfNoFaultFired(ctx); err != nil {
			return 0, err
		}
	}
	if err := j.collect(ctx, agreed.code); err != nil {
		return 0, err
	}

	var code exit.Code
	if j.IsLeader() {
		code = j.results.conclude(agreed.code, agreed.findings)
	}
	code, err := exchange.Broadcast(ctx, j.World, 0, code)
	if err != nil {
		return 0, err
	}
	j.results.setVerdict(code)

	j.watchdog.Disconnect()
	if j.Messages() != nil {
		// No process leaves while another may still need it for a roll call. A loss from here on changes no result.
		_ = j.World.Barrier(ctx)
	}
	j.Enter(FinishingMPI, nil)
	return code, j.World.Close()
}

// collect calls Config.Collect, unless the usage was bad. Processes with different arguments may not all have one.
func (j *Job) collect(ctx context.Context, code exit.Code) error {
	skip, err := exchange.Any(ctx, j.World, j.config.Collect == nil || code == exit.Usage)
	if err != nil || skip {
		return err
	}
	return j.config.Collect(j)
}

// EndByAbort ends a job that has left MPI calls unfinished, and so cannot finish MPI.
// Every process of the team calls it. It does not return.
func (j *Job) EndByAbort() { j.abort(exit.OK, nil) }

func (j *Job) abort(code exit.Code, findings []result.Finding) {
	if j.IsLeader() {
		j.watchdog.End(code, findings)
	}
	j.process.block()
}

// warnIfNoFaultFired keeps a pass from suggesting that an injected fault went unnoticed. Every process calls it.
func (j *Job) warnIfNoFaultFired(ctx context.Context) error {
	fired, err := exchange.Any(ctx, j.World, j.faults.Fired(string(FinishingMPI)))
	if err == nil && !fired && j.faults.Any() {
		j.AddFinding(result.Finding{
			Severity: result.Warning,
			Kind:     "idle_drill",
			Message:  "the drill never struck, so no fault was staged",
			Fix:      "Name a phase that this command enters that often, and an action that applies in it.",
		})
	}
	return err
}
