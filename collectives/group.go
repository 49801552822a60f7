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

// Group launches together the operations that queue makes on its own goroutine, in their order. They may mix
// collectives and communicators, and groups may nest. Sends and receives that depend on each other need a group, and
// so does one goroutine that drives several ranks.
//
// A group holds the lock of each communicator from its first use to the group's end. So goroutines whose groups share
// several communicators should use them in the same order. Otherwise each may wait for the other until its ctx ends,
// and the operation that waited then returns the context's error.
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
	g.begin(ctx)
	defer func() { // The group must end even if queue panics.
		endErr := g.end(lib)
		err = cmp.Or(err, endErr)
	}()

	return queue()
}

// group is the state of NCCL's group on one thread. Only the goroutine that is locked to the thread touches it.
// It is reused, so that a Group allocates nothing.
type group struct {
	contexts []context.Context // one for each Group call in progress, the outermost first
	comms    []*Comm           // those whose lock it holds
}

// groups finds a thread's group. It is global because NCCL's own group state belongs to the thread.
var groups = struct {
	open atomic.Int32 // While no thread is in a group, no call needs to look for one.
	sync.RWMutex
	byThread map[uintptr]*group
}{byThread: map[uintptr]*group{}}

// threadGroup is the group of the thread to which the caller is locked, whether or not it has begun.
func threadGroup() *group {
	thread := nccl.Thread()
	groups.RLock()
	g := groups.byThread[thread]
	groups.RUnlock()
	if g != nil {
		return g
	}

	g = new(group)
	groups.Lock()
	groups.byThread[thread] = g
	groups.Unlock()
	return g
}

// currentGroup is the group that the calling goroutine is in, or nil.
func currentGroup() *group {
	if groups.open.Load() == 0 {
		return nil
	}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if g := threadGroup(); len(g.contexts) > 0 {
		return g
	}
	return nil
}

// begin enters one more level of nesting.
func (g *group) begin(ctx context.Context) {
	if len(g.contexts) == 0 {
		groups.open.Add(1)
	}
	g.contexts = append(g.contexts, ctx)
}

// add takes c's lock for the rest of the group, unless the group has it already. The context of any level of nesting
// ends the wait.
func (g *group) add(c *Comm) error {
	if slices.Contains(g.comms, c) {
		return nil
	}

	ctx := g.contexts[0]
	for _, inner := range g.contexts[1:] {
		if inner.Done() != nil && inner.Done() != ctx.Done() {
			var release func()
			ctx, release = firstToEnd(ctx, inner)
			defer release()
		}
	}
	if err := c.acquire(ctx); err != nil {
		return err
	}
	g.comms = append(g.comms, c)
	return nil
}

// firstToEnd gives a context that ends when a or b does, with the same cause.
func firstToEnd(a, b context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(a)
	stop := context.AfterFunc(b, func() { cancel(context.Cause(b)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// end leaves one level of nesting. Leaving the outermost launches the operations and releases the locks.
func (g *group) end(lib *nccl.Library) error {
	err := lib.GroupEnd()
	level := len(g.contexts) - 1
	ctx := g.contexts[level]
	g.contexts = slices.Delete(g.contexts, level, level+1)
	if level > 0 {
		return err
	}
	groups.open.Add(-1)

	launching := errors.Is(err, nccl.ErrInProgress)
	for _, c := range g.comms {
		if launching {
			c.pending.Store(true)
			err = c.settle(ctx, err)
		}
		c.mu.unlock()
	}
	clear(g.comms)
	g.comms = g.comms[:0]
	return err
}
