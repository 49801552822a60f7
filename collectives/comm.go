package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Comm is one rank of a communicator. Goroutines may share it: their calls take turns. As always with NCCL, every rank
// must make its collective calls in the same order.
//
// A method that takes a context waits for other ranks, and cannot be in a Group: to call it for several ranks of one
// process, give each a goroutine. If the context ends such a call, the Comm is good only for Abort and Close.
type Comm struct {
	raw         *nccl.Comm
	device      *gpu.Device
	rank, size  int
	nonBlocking bool

	closing     atomic.Bool // set before the turn is taken, so that its holder gives up
	pending     atomic.Bool // NCCL has not finished the last call
	interrupted atomic.Bool

	turn      sync.Mutex // held during every NCCL call, and from a group's first use of the Comm to its end
	finalized bool
	owned     []*resource
	waits     []nccl.SignalWait
	gone      bool
}

var (
	errCommClosed  = fmt.Errorf("communicator %w, Finalize or Abort", ErrClosed)
	errInterrupted = invalid("a call on this communicator was cancelled: abort it, and make another")
)

// Rank is this rank's number, from 0.
func (c *Comm) Rank() int { return c.rank }

// Size is the number of ranks.
func (c *Comm) Size() int { return c.size }

// Device is this rank's GPU.
func (c *Comm) Device() *gpu.Device { return c.device }

// NonBlocking reports whether the communicator is non-blocking.
func (c *Comm) NonBlocking() bool { return c.nonBlocking }

// take waits for the turn, and for NCCL to finish what came before.
func (c *Comm) take(ctx context.Context) error {
	if c.interrupted.Load() && !c.closing.Load() {
		return errInterrupted // the call that was left behind may never give up the turn
	}
	c.turn.Lock()
	var err error
	switch {
	case c.closing.Load() || c.finalized:
		err = errCommClosed
	case c.pending.Load():
		err = c.settle(ctx, nil)
	}
	if err != nil {
		c.turn.Unlock()
	}
	return err
}

// manage makes a call that waits for other ranks, with the turn held, and returns when NCCL has finished it.
func (c *Comm) manage(ctx context.Context, call func() error) error {
	return c.manageOrUndo(ctx, call, func() {})
}

func (c *Comm) manageOrUndo(ctx context.Context, call func() error, undo func()) error {
	if currentGroup() != nil {
		return errInGroup
	}
	err := cancellable(ctx, c.nonBlocking, func() error {
		runtime.LockOSThread() // before 2.27, NCCL keeps a call in progress in the thread's own storage
		defer runtime.UnlockOSThread()
		if err := c.take(ctx); err != nil {
			return err
		}
		defer c.turn.Unlock()
		return c.settle(ctx, call())
	}, undo)
	if err != nil && ctx.Err() != nil {
		c.interrupted.Store(true)
	}
	return err
}

// local makes a call that needs no other rank, with the turn held.
func (c *Comm) local(call func() error) error {
	g, err := c.enter()
	if err != nil {
		return err
	}
	return c.leave(g, call())
}

// Finalize flushes the communicator and releases its network, windows and registrations. First wait for any work on
// those. Only Close may follow, which then needs no other rank.
func (c *Comm) Finalize(ctx context.Context) error {
	return c.manage(ctx, func() error {
		c.finalized = true
		if err := c.releaseOwned(); err != nil {
			return err
		}
		return c.raw.Finalize()
	})
}

// Close destroys the communicator with its windows and registrations, or aborts it if it has failed. First wait for
// its work, and close the graphs that captured any: NCCL waits for both. Close may be called more than once.
func (c *Comm) Close() error {
	if currentGroup() != nil {
		return errInGroup
	}
	if c.interrupted.Load() || c.pending.Load() || c.Err() != nil {
		return c.Abort()
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.gone {
		return nil
	}
	c.closing.Store(true)
	c.gone = true
	return cmp.Or(c.releaseOwned(), unlessInProgress(c.raw.Destroy()))
}

// abortPatience is how long Abort waits for another goroutine's call to return.
const abortPatience = 2 * time.Second

// Abort stops the work in flight and frees the communicator, with no help from other ranks. Calls that are waiting
// in other goroutines return ErrClosed. First close the graphs that captured any of its work.
//
// NCCL cannot be interrupted inside a call on a blocking communicator. Abort then returns an error, and takes effect
// when that call does return.
func (c *Comm) Abort() error {
	if currentGroup() != nil {
		return errInGroup
	}
	c.closing.Store(true)
	started, finished := make(chan struct{}), make(chan error, 1)
	go func() {
		c.turn.Lock()
		defer c.turn.Unlock()
		close(started)
		if c.gone {
			finished <- nil
			return
		}
		c.gone, c.owned = true, nil
		finished <- unlessInProgress(c.raw.Abort())
	}()
	select {
	case <-started:
		return <-finished
	case <-time.After(abortPatience):
		return errors.New("cannot abort yet: a call is blocked inside NCCL, which only a NonBlocking communicator can interrupt")
	}
}

// resource is something that NCCL holds for a Comm, and that ends with it at the latest.
type resource struct {
	comm    *Comm
	release func() error
}

// own is called with the turn held, and so is release.
func (c *Comm) own(release func() error) *resource {
	r := &resource{c, release}
	c.owned = append(c.owned, r)
	return r
}

// open needs the turn.
func (r *resource) open() bool { return slices.Contains(r.comm.owned, r) }

func (r *resource) close() error {
	if currentGroup() != nil {
		return errInGroup
	}
	c := r.comm
	err := c.local(func() error {
		i := slices.Index(c.owned, r)
		if i < 0 {
			return nil
		}
		c.owned = slices.Delete(c.owned, i, i+1)
		return r.release()
	})
	if errors.Is(err, ErrClosed) {
		return nil // it goes with the communicator
	}
	return err
}

func (c *Comm) releaseOwned() (err error) {
	for _, r := range slices.Backward(c.owned) {
		err = cmp.Or(err, r.release())
	}
	c.owned = nil
	return err
}
