package collectives

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
)

// groupsInOppositeOrders has two goroutines each use one communicator in a group, and then the other's.
func (p *process) groupsInOppositeOrders(comms [2]*Comm, use func(goroutine int, c *Comm) error) {
	ctx := p.briefly()
	var errs [2]error
	var haveFirst, running sync.WaitGroup
	haveFirst.Add(len(comms))
	for i := range comms {
		running.Go(func() {
			errs[i] = Group(ctx, func() error {
				err := use(i, comms[i])
				haveFirst.Done()
				haveFirst.Wait()
				return errors.Join(err, use(i, comms[1-i]))
			})
		})
	}
	running.Wait()

	// When one group gives up, the other may just get through.
	if errors.Join(errs[:]...) == nil {
		p.Error("both groups succeeded, though each held a lock that the other needed")
	}
	for _, err := range errs {
		if err != nil {
			p.refused(err, context.DeadlineExceeded)
		}
	}
}

// takeLock is a call that takes the lock as any other does, and asks nothing of NCCL.
func takeLock(c *Comm) error { return c.callLocal(func() error { return nil }) }

func TestWaitsForTheLockCanBeEnded(t *testing.T) {
	withoutGPU(t, 1, func(p *process) {
		heldElsewhere := func() *Comm {
			c := unconnectedComm(1)
			c.mu.lock()
			return c
		}

		p.run("groups in opposite orders", func(p *process) {
			comms := [2]*Comm{unconnectedComm(1), unconnectedComm(1)}
			p.groupsInOppositeOrders(comms, func(_ int, c *Comm) error { return takeLock(c) })
			p.ok(takeLock(comms[0]))
			p.ok(takeLock(comms[1]))
		})
		p.run("by either context of nested groups", func(p *process) {
			nested := func(outer, inner context.Context) error {
				return Group(outer, func() error {
					return Group(inner, func() error { return takeLock(heldElsewhere()) })
				})
			}
			p.refused(nested(p.briefly(), context.Background()), context.DeadlineExceeded)
			p.refused(nested(p.briefly(), t.Context()), context.DeadlineExceeded)
			p.refused(nested(context.Background(), p.briefly()), context.DeadlineExceeded)
		})
		p.run("by the context of a method", func(p *process) {
			c := heldElsewhere()
			c.nonBlocking.Store(true)
			p.refused(errorOf(c.Split(p.briefly(), 0, 0, nil)), context.DeadlineExceeded)
			p.refused(errorOf(heldElsewhere().deviceSupport(p.briefly())), context.DeadlineExceeded)
		})
		p.run("by an abort", func(p *process) {
			c := heldElsewhere()
			aborted := make(chan error)
			go func() { aborted <- c.Abort() }()
			p.refused(takeLock(c), ErrClosed)
			p.refused(<-aborted, errCannotAbortYet)
		})
	})
}

func TestGroupsInOppositeOrders(t *testing.T) {
	onRanks(t, 1, oneHost, func(p *process) {
		comms := [2]*Comm{p.connect(Config{}), p.connect(Config{})}
		buffers := [2]gpu.Buffer[float32]{p.buffer(1), p.buffer(1)}
		p.groupsInOppositeOrders(comms, func(i int, c *Comm) error {
			return AllReduce(c, buffers[i], buffers[i], Sum, p.stream)
		})
		p.sumOfProcesses(comms[0], 1)
		p.sumOfProcesses(comms[1], 1)
	})
}

func TestAnAbandonedCallIsUndone(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	release, undone := make(chan struct{}), make(chan struct{})
	blocked := longCall{
		call: func() error {
			cancel()
			<-release
			return nil
		},
		undo:           func() { close(undone) },
		watchesContext: func() bool { return false },
	}

	if err := blocked.run(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
	close(release)
	<-undone
}

func TestClosingAResourceWaitsForItsCommunicatorsClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := unconnectedComm(1)
		c.mu.lock() // This is where Comm.Close stands while NCCL releases the resources.
		r := c.addResource(func() error { return nil })
		c.markClosing()
		const nccl = time.Second
		time.AfterFunc(nccl, c.mu.unlock)

		start := time.Now()
		if err := r.close(); err != nil {
			t.Errorf("closing failed: %v", err)
		}
		if waited := time.Since(start); waited != nccl {
			t.Errorf("closing returned after %s, want after NCCL's %s", waited, nccl)
		}
	})
}
