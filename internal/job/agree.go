package job

import (
	"context"

	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// agreedError is an error that every process has, so that the job can still end in good order.
type agreedError struct {
	code exit.Code
	// findings are known to the leader alone.
	findings []result.Finding
	// concluded says that the results are written, and the process is to exit with no further exchange.
	concluded bool
}

func (e *agreedError) Error() string {
	if len(e.findings) == 0 {
		return "another rank reports the error"
	}
	return e.findings[0].Message
}

// Agree is called by every process of the team with the outcome of a step.
// If the step failed on any, all get an error, which they return from the command.
func (j *Job) Agree(outcome error) error { return j.agree(context.Background(), j.team, outcome) }

func (j *Job) agree(ctx context.Context, team exchange.Team, outcome error) error {
	var own *watchdog.State
	if outcome != nil {
		failure := watchdog.FailureOf(j.Explain(outcome))
		j.watchdog.SetPending(failure)
		defer j.watchdog.SetPending(nil)

		own = new(j.watchdog.State())
		own.Failure = &watchdog.Failure{Code: failure.Code, Message: failure.Message}
		if j.IsLeader() { // Every process has the same list, and sending all of them would be quadratic.
			own.Failure.Culprits = failure.Culprits
		}
	}
	// Agreeing counts as a step of the current phase, so that a process that never comes to it is behind.
	phase, detail := j.watchdog.Current()
	j.Enter(Phase(phase), detail)

	var findings []result.Finding
	code, err := exchange.Agree(ctx, team, own, func(failed []*watchdog.State) (code exit.Code) {
		states := map[int]watchdog.State{}
		for member, process := range team.Members() {
			states[process] = watchdog.State{}
			if failed[member] != nil {
				states[process] = *failed[member]
			}
		}
		code, findings = j.watchdog.Blame(states)
		return code
	})
	if err != nil || code == nil {
		return err
	}
	return &agreedError{code: *code, findings: findings}
}
