package collectives

import (
	"context"
	"fmt"
)

// Gatherer is a set of processes that can exchange small messages without NCCL, such as a *bootstrap.World.
type Gatherer interface {
	// AllGather gives every process's data, of any lengths, in rank order.
	AllGather(ctx context.Context, mine []byte) ([][]byte, error)
}

// Failure is what one process said had gone wrong.
type Failure struct {
	Process int
	Message string
}

// Agree tells every process how a step went on all of them, so that they act alike. All call it, with their own
// outcome.
func Agree(ctx context.Context, world Gatherer, outcome error) ([]Failure, error) {
	const failedPrefix = "!" // With this, an error that has no text still differs from success.
	var mine []byte
	if outcome != nil {
		mine = []byte(failedPrefix + outcome.Error())
	}

	all, err := world.AllGather(ctx, mine)
	if err != nil {
		return nil, fmt.Errorf("agreeing on the outcome: %w", err)
	}

	var failures []Failure
	for process, message := range all {
		if len(message) > 0 {
			failures = append(failures, Failure{Process: process, Message: string(message[len(failedPrefix):])})
		}
	}
	return failures, nil
}

// Restart recovers from a failed step while every process is still alive. All call it after the step, with their
// own outcome. If none failed, it gives comm back. Otherwise all abort comm, and it gives the one that connect makes,
// with the failures. After an error there is no communicator left to close.
//
// C is *Comm, or anything that holds some. They should be NonBlocking and the step should have a deadline, so that
// ranks that wait for a failed one get here too.
func Restart[C interface{ Abort() error }](
	ctx context.Context, world Gatherer, comm C, outcome error, connect func(context.Context) (C, error),
) (C, []Failure, error) {
	var none C
	failures, err := Agree(ctx, world, outcome)
	if err == nil && len(failures) == 0 {
		return comm, nil, nil
	}

	abortErr := comm.Abort()
	if err != nil {
		return none, nil, err
	}

	// A process that could not abort will not connect, and the others must not wait for it.
	stuck, err := Agree(ctx, world, abortErr)
	if err != nil {
		return none, failures, err
	}
	if len(stuck) > 0 {
		const format = "process %d could not abort its communicator: %s"
		return none, failures, fmt.Errorf(format, stuck[0].Process, stuck[0].Message)
	}

	next, err := connect(ctx)
	return next, failures, err
}
