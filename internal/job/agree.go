package job

import (
	"context"
	"maps"
	"slices"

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
}

func (e *agreedError) Error() string {
	if len(e.findings) == 0 {
		return "another rank reports the error"
	}
	return e.findings[0].Message
}

// Agree is called by every process of the team with the outcome of a step.
// If the step failed on any, all get an error, which they return from the command.
func (j *Job) Agree(outcome error) error {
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
	code, err := exchange.Agree(context.Background(), j.team, own, func(failed []*watchdog.State) (code exit.Code) {
		states := map[int]watchdog.State{}
		for member, process := range j.team.Members() {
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

// compareArguments fails on a process whose command or arguments differ from rank 0's.
func (j *Job) compareArguments() error {
	const command = "the command"
	own := map[string]string{command: j.config.Command}
	maps.Copy(own, j.config.Arguments)
	first, err := exchange.Broadcast(context.Background(), j.World, 0, own)
	if err != nil {
		return err
	}

	names := slices.Concat(slices.Collect(maps.Keys(own)), slices.Collect(maps.Keys(first)))
	slices.Sort(names)
	// The command is compared first, since another command has other flags too.
	for _, name := range append([]string{command}, names...) {
		if own[name] != first[name] {
			return exit.Errorf(exit.Usage,
				"the ranks were given different arguments: %s is %q, but %q on rank 0; give every rank the same",
				name, own[name], first[name])
		}
	}
	return nil
}
