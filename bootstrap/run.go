package bootstrap

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
)

// Run joins the job, calls program, and closes the world.
//
// If program fails or panics on one rank of several, the others may be waiting for that rank, so Run cannot return.
// It prints the error with the rank and host on standard error, and ends the whole job with exit code 1.
// In a world of one process, and when the job cannot be joined, it returns the error.
func Run(ctx context.Context, program func(ctx context.Context, world *World) error) error {
	world, err := Init(ctx)
	if err != nil {
		return err
	}
	return world.Run(ctx, program)
}

// Run is the function [Run] for a world that has been joined already.
func (w *World) Run(ctx context.Context, program func(ctx context.Context, world *World) error) error {
	if w.Size() == 1 {
		defer w.Close()
		return program(ctx, w)
	}

	defer func() {
		if cause := recover(); cause != nil {
			w.failJob(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	if err := program(ctx, w); err != nil {
		w.failJob(err)
	}
	if err := w.Close(); err != nil {
		w.failJob(err)
	}
	return nil
}

// failJob says why this rank failed, and ends the job. It does not return.
func (w *World) failJob(err error) {
	fmt.Fprintf(os.Stderr, "rank %d on %s: %v\n", w.Rank(), w.Host(w.Rank()).ShortName(), err)
	w.Abort(1)
}
