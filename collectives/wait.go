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
		allDone := true
		for i, c := range comms {
			done, err := c.workDone(streams[i])
			if err != nil {
				return false, err
			}
			allDone = allDone && done
		}
		return allDone, nil
	})
}

// workDone reports whether NCCL has launched all its work, and the stream has run it.
func (c *Comm) workDone(stream *gpu.Stream) (bool, error) {
	if err := c.Err(); err != nil {
		return false, err
	}
	if c.pending.Load() {
		return false, nil
	}

	done, err := stream.Done()
	if c.isClosing() {
		return false, errCommClosed // An abort empties the stream too, which must not pass for success.
	}
	return done, err
}

// Err is the error that NCCL has met in the background, such as a lost peer, or nil. It never waits.
func (c *Comm) Err() error {
	if c == nil {
		return errNilComm
	}
	if c.isClosing() {
		return errCommClosed
	}
	if !c.mu.tryLock() {
		return nil // If there is an error, the call that holds the lock will meet it.
	}
	defer c.mu.unlock()

	_, err := c.settled()
	return err
}

// Busy reports whether NCCL is still in a call on a NonBlocking communicator, such as a launch that a context gave
// up on.
func (c *Comm) Busy() bool { return c.Err() == nil && c.pending.Load() }

// settled reports whether NCCL has finished the last call, and updates c.pending. The caller holds c.mu.
func (c *Comm) settled() (bool, error) {
	if c.isClosing() {
		return false, errCommClosed
	}

	err := c.raw.State()
	busy := errors.Is(err, nccl.ErrInProgress)
	c.pending.Store(busy)
	return !busy, unlessInProgress(err)
}

// settle takes a call's outcome and, unless that is a failure, waits until NCCL has finished the call. It asks even
// after a success, which some calls on a non-blocking communicator report at once. The caller holds c.mu.
func (c *Comm) settle(ctx context.Context, outcome error) error {
	if err := unlessInProgress(outcome); err != nil {
		return err
	}
	return poll(ctx, c.settled)
}

// poll calls done until it reports true or fails, or ctx ends. It spins, so as to see the end at once, and sleeps only
// when the wait is so long that a sleep cannot change a timing.
func poll(ctx context.Context, done func() (bool, error)) error {
	const (
		spinFor           = time.Second
		sleepFor          = 100 * time.Microsecond
		pollsPerClockRead = 64
	)
	var began time.Time
	sleeping := false
	for polls := 1; ; polls++ {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

		switch {
		case sleeping:
			time.Sleep(sleepFor)
		case polls%pollsPerClockRead != 0:
			// A rank is often bound to one core, which NCCL's proxy thread needs too.
			unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
		case began.IsZero():
			began = time.Now()
		case time.Since(began) < spinFor:
			runtime.Gosched()
		default:
			sleeping = true
		}
	}
}
