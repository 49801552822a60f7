package collectives

import (
	"context"
	"fmt"
)

// lock is a mutex made of a channel, so that a select can wait for it. Sending takes it, and receiving releases it.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) lock()   { l <- struct{}{} }
func (l lock) unlock() { <-l }

func (l lock) tryLock() bool {
	select {
	case l <- struct{}{}:
		return true
	default:
		return false
	}
}

// acquire takes c.mu for a call, and waits until NCCL has finished the call before. It gives up when ctx ends or the
// communicator is closed. After an error the lock is not held.
func (c *Comm) acquire(ctx context.Context) error {
	if c.interrupted.Load() && !c.isClosing() {
		return errInterrupted // The abandoned call may never release the lock.
	}
	if err := c.waitForLock(ctx); err != nil {
		return err
	}

	var err error
	switch {
	case c.isClosing() || c.finalized:
		err = errCommClosed
	case c.pending.Load():
		err = c.settle(ctx, nil)
	}
	if err != nil {
		c.mu.unlock()
	}
	return err
}

// waitForLock takes c.mu. A free lock is taken even if ctx has ended.
func (c *Comm) waitForLock(ctx context.Context) error {
	if c.mu.tryLock() {
		return nil
	}

	select {
	case c.mu <- struct{}{}:
		return nil
	case <-c.closing:
		return errCommClosed
	case <-ctx.Done():
		return fmt.Errorf("waiting for another goroutine to finish with the communicator: %w", context.Cause(ctx))
	}
}
