package collectives

import (
	"context"
	"errors"
	"runtime"

	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// This file has the two ways in which a call reaches NCCL: callLocal, and callWithPeers. Both hold the Comm's lock.
// Both keep the goroutine on its thread until NCCL has finished, because before 2.27 NCCL keeps the state of a call
// in progress in the thread's own storage.

// callLocal makes a call that needs no other rank. It may be in a group.
func (c *Comm) callLocal(call func() error) error {
	return c.callLocalContext(context.Background(), call)
}

// callLocalContext is callLocal for a caller whose context should end the wait for the lock.
func (c *Comm) callLocalContext(ctx context.Context, call func() error) error {
	g, err := c.beginCall(ctx)
	if err != nil {
		return err
	}
	return c.endCall(g, call())
}

// beginCall takes the lock for a local call, and gives the caller's group, or nil, for endCall.
// In a group it is the group that holds the lock, and the group's context that ends the wait.
func (c *Comm) beginCall(ctx context.Context) (*group, error) {
	if c == nil {
		return nil, errNilComm
	}
	if g := currentGroup(); g != nil {
		return g, g.add(c)
	}

	if err := c.acquire(ctx); err != nil {
		return nil, err
	}
	runtime.LockOSThread()
	return nil, nil
}

// endCall follows a successful beginCall, and gives the call's final outcome. Outside a group it waits for NCCL to
// launch the work, which only Abort can cut short.
func (c *Comm) endCall(g *group, outcome error) error {
	if g != nil {
		return unlessInProgress(outcome)
	}

	if errors.Is(outcome, nccl.ErrInProgress) {
		outcome = c.settle(context.Background(), nil)
	}
	runtime.UnlockOSThread()
	c.mu.unlock()
	return outcome
}

// callWithPeers makes a call that waits for other ranks, and returns when NCCL has finished it or ctx ends.
func (c *Comm) callWithPeers(ctx context.Context, call func() error) error {
	return c.callWithPeersOrUndo(ctx, call, func() {})
}

// callWithPeersOrUndo is callWithPeers for a call that makes something. undo frees that if nobody will receive it.
func (c *Comm) callWithPeersOrUndo(ctx context.Context, call func() error, undo func()) error {
	if currentGroup() != nil {
		return errInGroup
	}

	locked := func() error {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := c.acquire(ctx); err != nil {
			return err
		}
		defer c.mu.unlock()
		return c.settle(ctx, call())
	}
	err := longCall{call: locked, undo: undo, watchesContext: c.NonBlocking}.run(ctx)
	if err != nil && ctx.Err() != nil {
		c.interrupted.Store(true)
	}
	return err
}

// longCall is a call that may block inside NCCL, where no context can reach it.
type longCall struct {
	call func() error
	// undo runs after a call whose result nobody will use: one that failed, or that succeeded after it was abandoned.
	undo func()
	// watchesContext is asked once the context has ended. It reports whether call will now return by itself.
	watchesContext func() bool
}

// run returns when the call does or ctx ends. A call that does not watch ctx is then abandoned on its own goroutine.
func (l longCall) run(ctx context.Context) error {
	if ctx.Done() == nil {
		return l.callOrUndo()
	}

	outcome := make(chan error)
	abandoned := make(chan struct{})
	go func() {
		err := l.callOrUndo()
		select {
		case outcome <- err:
		case <-abandoned:
			if err == nil {
				l.undo()
			}
		}
	}()

	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
	}
	if l.watchesContext() {
		return <-outcome
	}
	close(abandoned)
	return context.Cause(ctx)
}

func (l longCall) callOrUndo() error {
	err := l.call()
	if err != nil {
		l.undo()
	}
	return err
}
