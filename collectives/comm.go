package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Comm is one rank of a communicator. Goroutines may share it: it has a lock, so that their calls run one at a time.
// As always with NCCL, every rank must make its collective calls in the same order.
//
// A method that takes a context waits for other ranks, and cannot be in a Group: to call it for several ranks of one
// process, give each a goroutine. If the context ends such a call, the Comm is good only for Abort and Close.
//
// Split gives a nil *Comm to a rank that it leaves out. Its Close, Abort and Finalize do nothing, and any other call
// that can fail gives ErrInvalid.
type Comm struct {
	raw        *nccl.Comm
	device     *gpu.Device
	rank, size int

	nonBlocking atomic.Bool
	pending     atomic.Bool // NCCL has not finished the last call.
	interrupted atomic.Bool // A context ended a call that waits for other ranks.

	// closing is closed by Close and Abort. Abort closes it before it has the lock, so that the holder gives up.
	closing     chan struct{}
	closingOnce sync.Once

	// mu is held during every NCCL call, and from a group's first use of the Comm to the group's end.
	// It guards the fields below it.
	mu          lock
	finalized   bool
	freed       bool // NCCL's communicator has been destroyed or aborted.
	resources   []*resource
	signalWaits []nccl.SignalWait // WaitSignal reuses this, so as not to allocate.
}

var (
	errNilComm     = invalid("a nil communicator")
	errCommClosed  = fmt.Errorf("communicator %w, Finalize or Abort", ErrClosed)
	errInterrupted = invalid("a call on this communicator was cancelled: abort it, and make another")
)

// newComm wraps a raw communicator. The caller sets the rank and size.
func newComm(raw *nccl.Comm, device *gpu.Device, nonBlocking bool) *Comm {
	c := &Comm{raw: raw, device: device, closing: make(chan struct{}), mu: newLock()}
	c.nonBlocking.Store(nonBlocking)
	return c
}

// Rank is this rank's number, from 0. It is -1 for a nil Comm.
func (c *Comm) Rank() int {
	if c == nil {
		return -1
	}
	return c.rank
}

// Size is the number of ranks. It is 0 for a nil Comm.
func (c *Comm) Size() int {
	if c == nil {
		return 0
	}
	return c.size
}

// Device is this rank's GPU. It is nil for a nil Comm.
func (c *Comm) Device() *gpu.Device {
	if c == nil {
		return nil
	}
	return c.device
}

// NonBlocking reports whether NCCL made the communicator non-blocking. That is what Config.NonBlocking asked for,
// unless NCCL_COMM_BLOCKING overrode it, from the environment or from nccl.conf.
func (c *Comm) NonBlocking() bool { return c != nil && c.nonBlocking.Load() }

// version is the release of the communicator's NCCL.
func (c *Comm) version() Version { return Version(c.raw.Version) }

// markClosing makes every later call fail, and ends the calls that are waiting.
func (c *Comm) markClosing() { c.closingOnce.Do(func() { close(c.closing) }) }

func (c *Comm) isClosing() bool {
	select {
	case <-c.closing:
		return true
	default:
		return false
	}
}

// Finalize flushes the communicator and releases its network, windows and registrations. First wait for any work on
// those. Only Close may follow, which then needs no other rank.
func (c *Comm) Finalize(ctx context.Context) error {
	if c == nil {
		return nil
	}
	return c.callWithPeers(ctx, func() error {
		c.finalized = true
		if err := c.releaseResources(); err != nil {
			return err
		}
		return c.raw.Finalize()
	})
}

// Close destroys the communicator with its windows and registrations, or aborts it if it has failed. First wait for
// its work, and close the graphs that captured any: NCCL waits for both. Close may be called more than once.
func (c *Comm) Close() error {
	if c == nil {
		return nil
	}
	if currentGroup() != nil {
		return errInGroup
	}
	if c.interrupted.Load() || c.pending.Load() || c.Err() != nil {
		return c.Abort()
	}

	c.mu.lock()
	defer c.mu.unlock()
	if c.freed {
		return nil
	}
	c.markClosing()
	c.freed = true

	releaseErr := c.releaseResources()
	destroyErr := unlessInProgress(c.raw.Destroy())
	return cmp.Or(releaseErr, destroyErr)
}

// abortLockTimeout is how long Abort waits for another goroutine's call to return.
const abortLockTimeout = 2 * time.Second

var errCannotAbortYet = errors.New(
	"cannot abort yet: a call is blocked inside NCCL, which only a NonBlocking communicator can interrupt")

// Abort stops the work in flight and frees the communicator, with no help from other ranks. Calls that are waiting
// in other goroutines return ErrClosed. First close the graphs that captured any of its work.
//
// NCCL cannot be interrupted inside a call on a blocking communicator. Abort then returns an error, and takes effect
// when that call does return.
func (c *Comm) Abort() error {
	if c == nil {
		return nil
	}
	if currentGroup() != nil {
		return errInGroup
	}
	c.markClosing()

	locked := make(chan struct{})
	outcome := make(chan error, 1)
	go func() {
		c.mu.lock()
		defer c.mu.unlock()
		close(locked)
		outcome <- c.abortLocked()
	}()

	select {
	case <-locked:
		return <-outcome
	case <-time.After(abortLockTimeout):
		return errCannotAbortYet
	}
}

// abortLocked aborts NCCL's communicator, which frees its resources too. The caller holds c.mu.
func (c *Comm) abortLocked() error {
	if c.freed {
		return nil
	}
	c.freed = true
	c.resources = nil
	return unlessInProgress(c.raw.Abort())
}
