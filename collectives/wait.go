package collectives

import (
	"context"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Wait returns when all the work on stream is done, NCCL reports an error, the communicator is aborted, or ctx ends.
// In the last case the work stays queued: Wait again, or Abort.
func (c *Comm) Wait(ctx context.Context, stream *gpu.Stream) error {
	return WaitAll(ctx, []*Comm{c}, []*gpu.Stream{stream})
}

// WaitAll is Wait for several ranks of one process, each with its stream. An error of any one ends it.
func WaitAll(ctx context.Context, comms []*Comm, streams []*gpu.Stream) error {
	if len(comms) != len(streams) {
		return invalid("%d communicators with %d streams", len(comms), len(streams))
	}
	if currentGroup() != nil {
		return errInGroup
	}
	for i, c := range comms {
		if _, err := c.streamHandle(streams[i]); err != nil {
			return err
		}
	}
	return poll(ctx, func() (bool, error) {
		all := true
		for i, c := range comms {
			done, err := c.finished(streams[i])
			if err != nil {
				return false, err
			}
			all = all && done
		}
		return all, nil
	})
}

func (c *Comm) finished(stream *gpu.Stream) (bool, error) {
	if err := c.Err(); err != nil || c.pending.Load() {
		return false, err
	}
	done, err := stream.Done()
	if c.closing.Load() {
		return false, errCommClosed // an abort empties the stream too
	}
	return done, err
}

// Err is the error that NCCL has met in the background, such as a lost peer, or nil. It never waits.
func (c *Comm) Err() error {
	if c.closing.Load() {
		return errCommClosed
	}
	if !c.turn.TryLock() {
		return nil // the call that has the turn will meet it
	}
	defer c.turn.Unlock()
	_, err := c.settled()
	return err
}

// Busy reports whether NCCL is still in a call on a NonBlocking communicator, such as a launch that a context gave up on.
func (c *Comm) Busy() bool { return c.Err() == nil && c.pending.Load() }

// settled needs the turn.
func (c *Comm) settled() (bool, error) {
	if c.closing.Load() {
		return false, errCommClosed
	}
	err := c.raw.State()
	busy := errors.Is(err, nccl.ErrInProgress)
	c.pending.Store(busy)
	return !busy, unlessInProgress(err)
}

// settle takes a call's outcome and, unless that is a failure, waits until NCCL has finished the call. It asks even
// after a success, which some calls on a non-blocking communicator report at once. It needs the turn.
func (c *Comm) settle(ctx context.Context, outcome error) error {
	if err := unlessInProgress(outcome); err != nil {
		return err
	}
	return poll(ctx, c.settled)
}

func unlessInProgress(err error) error {
	if errors.Is(err, nccl.ErrInProgress) {
		return nil
	}
	return err
}

// poll spins, so that it sees the end at once, and sleeps only when that can no longer change a timing.
func poll(ctx context.Context, done func() (bool, error)) error {
	const spinFor, nap, turnsPerGosched = time.Second, 100 * time.Microsecond, 64
	var began time.Time
	for turn := 1; ; turn++ {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		switch {
		case turn%turnsPerGosched != 0:
			// A rank is often bound to one core, which NCCL's proxy thread needs too.
			unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
		case began.IsZero():
			began = time.Now()
		case time.Since(began) < spinFor:
			runtime.Gosched()
		default:
			time.Sleep(nap)
			turn--
		}
	}
}

// cancellable returns when call does or ctx ends. A call that does not watch ctx itself is left behind.
// undo runs after a call whose result nobody will use.
func cancellable(ctx context.Context, watchesContext bool, call func() error, undo func()) error {
	run := func() error {
		err := call()
		if err != nil {
			undo()
		}
		return err
	}
	if watchesContext || ctx.Done() == nil {
		return run()
	}
	outcome := make(chan error)
	go func() {
		err := run()
		select {
		case outcome <- err:
		case <-ctx.Done():
			if err == nil {
				undo()
			}
		}
	}()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
