package nccl

import (
	"context"
	"math"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
	"github.com/ncclrun/ncclrun/internal/sys/recorded"
)

// enqueueFunc queues work on every rank of a lane, with the buffers moved along by shift elements.
type enqueueFunc func(ctx context.Context, shift int) error

// step is one rank's part in an enqueueFunc.
type step func(r *rank, send, recv gpu.View) error

// onEachRank has each rank take a step that makes one call. It uses a group only where one is needed: if the lane has
// several ranks, or if the context must be able to end the call of a non-blocking communicator.
func (l *lane) onEachRank(do step) enqueueFunc {
	if len(l.ranks) > 1 || l.nonBlocking {
		return l.inGroup(do)
	}
	r := l.ranks[0]
	return func(_ context.Context, shift int) error { return do(r, r.send.at(shift), r.recv.at(shift)) }
}

// inGroup has each rank take a step, all in one NCCL group.
func (l *lane) inGroup(do step) enqueueFunc {
	return func(ctx context.Context, shift int) error {
		return collectives.Group(ctx, func() error {
			for _, r := range l.ranks {
				if err := do(r, r.send.at(shift), r.recv.at(shift)); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

// inOrder queues the parts one after another.
func inOrder(parts ...enqueueFunc) enqueueFunc {
	return func(ctx context.Context, shift int) error {
		for _, part := range parts {
			if err := part(ctx, shift); err != nil {
				return err
			}
		}
		return nil
	}
}

// operation is what a lane has prepared.
type operation struct {
	enqueue enqueueFunc
	// calls, if not nil, is a recording of the C calls that enqueue makes. A replay costs less than calling from Go.
	calls *recorded.Calls
	// maxShift is the largest shift that is safe to replay, since a replay checks no bounds.
	maxShift     int
	elementBytes int
}

// newOperation records the calls of enqueue, if they can be replayed.
func (l *lane) newOperation(enqueue enqueueFunc) (o operation, err error) {
	o = operation{enqueue: enqueue, maxShift: math.MaxInt, elementBytes: l.c.Type.Size()}
	if !l.canReplay() {
		return o, nil
	}
	for _, r := range l.ranks {
		o.maxShift = min(o.maxShift, r.send.maxShift(), r.recv.maxShift())
	}
	o.calls, err = recorded.Record(func() error { return enqueue(context.Background(), 0) })
	return o, err
}

// canReplay reports whether all calls of the prepared case can be recorded and replayed.
func (l *lane) canReplay() bool {
	switch {
	case l.c.Op == element.MulSum, l.c.Collective.OneSided(): // These make calls that cannot be recorded.
		return false
	case l.usesKernel: // A device kernel keeps a recording of its own.
		return false
	case l.nonBlocking: // Each call must be polled until NCCL has finished it.
		return false
	case calltrace.On(): // The trace must see each call.
		return false
	}
	return true
}

// repeat queues the operation so many times, with the shift growing by stride each time.
func (o *operation) repeat(ctx context.Context, shift, stride, times int) error {
	lastShift := shift + stride*(times-1)
	if o.calls != nil && min(shift, stride) >= 0 && lastShift <= o.maxShift {
		return o.calls.Replay(shift*o.elementBytes, stride*o.elementBytes, times)
	}
	for i := range times {
		if err := o.enqueue(ctx, shift+i*stride); err != nil {
			return err
		}
	}
	return nil
}
