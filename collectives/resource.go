package collectives

import (
	"errors"
	"slices"
)

// resource is something that NCCL holds for a Comm: a registration, a window or a device communicator.
// It ends with the Comm at the latest.
type resource struct {
	comm    *Comm
	release func() error // called with comm.mu held
}

// addResource has the Comm call release once, unless it is aborted. The caller holds c.mu.
func (c *Comm) addResource(release func() error) *resource {
	r := &resource{comm: c, release: release}
	c.resources = append(c.resources, r)
	return r
}

// releaseResources releases them all, newest first, and gives the first error. The caller holds c.mu.
func (c *Comm) releaseResources() error {
	var first error
	for _, r := range slices.Backward(c.resources) {
		err := r.release()
		if first == nil {
			first = err
		}
	}
	c.resources = nil
	return first
}

// isOpen reports whether r has not been released yet. The caller holds the Comm's lock.
func (r *resource) isOpen() bool { return slices.Contains(r.comm.resources, r) }

// close releases r, unless that has been done.
func (r *resource) close() error {
	if currentGroup() != nil {
		return errInGroup
	}

	c := r.comm
	err := c.callLocal(func() error {
		i := slices.Index(c.resources, r)
		if i < 0 {
			return nil
		}
		c.resources = slices.Delete(c.resources, i, i+1)
		return r.release()
	})
	if errors.Is(err, ErrClosed) {
		return c.awaitClosingCall()
	}
	return err
}

// awaitClosingCall waits for a Close or Abort in progress. A resource ends with its communicator, and until then NCCL
// may still use the memory that the caller is about to free.
func (c *Comm) awaitClosingCall() error {
	if !c.mu.tryLock() {
		if c.interrupted.Load() {
			return errInterrupted // The abandoned call may never release the lock.
		}
		c.mu.lock()
	}
	c.mu.unlock()
	return nil
}
