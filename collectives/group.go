package collectives

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

var errInGroup = invalid("a group only queues operations: this call cannot be inside one")

// group is the state of NCCL's group on one thread. Only the goroutine that is locked to the thread touches it.
type group struct {
	depth int
	ctx   context.Context
	comms []*Comm // whose turn it holds
}

var groups = struct {
	open atomic.Int32
	sync.RWMutex
	byThread map[uintptr]*group
}{byThread: map[uintptr]*group{}}

func threadGroup() *group {
	thread := nccl.Thread()
	groups.RLock()
	g := groups.byThread[thread]
	groups.RUnlock()
	if g == nil {
		g = new(group)
		groups.Lock()
		groups.byThread[thread] = g
		groups.Unlock()
	}
	return g
}

// currentGroup is the group that the calling goroutine is in, or nil.
func currentGroup() *group {
	if groups.open.Load() == 0 {
		return nil
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if g := threadGroup(); g.depth > 0 {
		return g
	}
	return nil
}

// Group launches together the operations that queue makes on its own goroutine, in their order. They may mix collectives
// and communicators, and groups may nest. Sends and receives that depend on each other need a group, and so does one
// goroutine that drives several ranks.
//
// NCCL cannot take an operation back, so those that were queued are launched even if queue then fails.
// On NonBlocking communicators ctx ends the wait for the launch, which goes on: Wait for it, or Abort.
func Group(ctx context.Context, queue func() error) (err error) {
	lib, err := load("")
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := lib.GroupStart(); err != nil {
		return err
	}
	g := threadGroup()
	if g.depth++; g.depth == 1 {
		g.ctx = ctx
		groups.open.Add(1)
	}
	defer func() { err = cmp.Or(err, g.end(lib)) }()
	return queue()
}

func (g *group) end(lib *nccl.Library) error {
	err := lib.GroupEnd()
	if g.depth--; g.depth > 0 {
		return err
	}
	groups.open.Add(-1)
	launching := errors.Is(err, nccl.ErrInProgress)
	for _, c := range g.comms {
		if launching {
			c.pending.Store(true)
			err = c.settle(g.ctx, err)
		}
		c.turn.Unlock()
	}
	clear(g.comms)
	g.comms, g.ctx = g.comms[:0], nil
	return err
}

// enter takes the turn for a call, unless the caller's group has it already. It gives that group, for leave.
func (c *Comm) enter() (*group, error) {
	g := currentGroup()
	switch {
	case g == nil:
		err := c.take(context.Background())
		if err == nil {
			runtime.LockOSThread() // before 2.27, NCCL keeps a call in progress in the thread's own storage
		}
		return nil, err
	case !slices.Contains(g.comms, c):
		if err := c.take(g.ctx); err != nil {
			return nil, err
		}
		g.comms = append(g.comms, c)
	}
	return g, nil
}

// leave takes the call's outcome. Outside a group it waits for the launch, which only Abort can cut short.
func (c *Comm) leave(g *group, outcome error) error {
	if g != nil {
		return unlessInProgress(outcome)
	}
	if errors.Is(outcome, nccl.ErrInProgress) {
		outcome = c.settle(context.Background(), nil)
	}
	runtime.UnlockOSThread()
	c.turn.Unlock()
	return outcome
}
