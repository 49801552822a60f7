package nccl

import (
	"cmp"
	"context"
	"sync"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/kernels"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// rank is a device as a member of one communicator.
type rank struct {
	*device
	number    int
	comm      *collectives.Comm
	windows   [plan.Recv + 1]*collectives.Window // of the buffers, if they were registered as symmetric
	noWindows error                              // why they could not be
	kernels   map[plan.Collective]*kernels.Loaded

	// The prepared case.
	send, recv operand
	op         collectives.Op
	pairs      []pair
	awaited    []collectives.Signals
}

// operand is a span with its buffer already in the case's type, so that little is left to do for each operation.
type operand struct {
	buffer   gpu.View
	from, to int
}

func (o *operand) at(shift int) gpu.View { return o.buffer.Slice(o.from+shift, o.to+shift) }

type lane struct {
	ranks   []*rank
	comms   []*collectives.Comm
	streams []*gpu.Stream
	options plan.Comm
	graphs  sync.Map // the set of those not yet closed

	c         plan.Case
	operation operation
}

func newLane(ranks []*rank, options plan.Comm) *lane {
	l := &lane{ranks: ranks, options: options}
	for _, r := range ranks {
		l.comms, l.streams = append(l.comms, r.comm), append(l.streams, r.stream)
	}
	return l
}

func (l *lane) Ranks() (devices []backend.Device, first int) {
	for _, r := range l.ranks {
		devices = append(devices, r.device)
	}
	return devices, l.ranks[0].number
}

func (l *lane) Prepare(c plan.Case) error {
	l.c = c
	for _, r := range l.ranks {
		send, recv := c.Buffers(r.number, 0)
		r.send, r.recv, r.op = r.operand(send, c.Type), r.operand(recv, c.Type), operator(c, r.number)
	}
	enqueue, err := l.collective()
	if err == nil {
		l.operation, err = l.record(enqueue)
	}
	return err
}

func (r *rank) operand(span plan.Span, t element.Type) operand {
	return operand{r.buffers[span.Buffer].As(gpu.DataType(t)), int(span.Offset), int(span.Offset + span.Count)}
}

func (l *lane) Enqueue(ctx context.Context, shift int64) error { return l.Repeat(ctx, shift, 0, 1) }

// step is one rank's part in an operation.
type step func(r *rank, send, recv gpu.View) error

// onEachRank makes an operation of a step. It is a group if the step has several calls, the lane has several ranks,
// or the context must be able to end it.
func (l *lane) onEachRank(severalCalls bool, do step) func(context.Context, int) error {
	if r := l.ranks[0]; len(l.ranks) == 1 && !severalCalls && !l.options.NonBlocking {
		return func(_ context.Context, shift int) error { return do(r, r.send.at(shift), r.recv.at(shift)) }
	}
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

func (l *lane) Repeater() backend.Repeater { return l }

func (l *lane) Repeat(ctx context.Context, shift, stride int64, times int) error {
	return l.operation.repeat(ctx, int(shift), int(stride), times)
}

func (l *lane) Group(ctx context.Context, queue func() error) error {
	return collectives.Group(ctx, queue)
}

func (l *lane) Wait(ctx context.Context) error { return collectives.WaitAll(ctx, l.comms, l.streams) }

// graph has a part for each rank of a lane.
type graph struct {
	lane  *lane
	parts []*gpu.Graph
}

func (l *lane) Capture(queue func() error) (backend.Graph, error) {
	g := &graph{l, make([]*gpu.Graph, len(l.ranks))}
	if err := g.capture(0, queue); err != nil {
		_ = g.Close() // err says more
		return nil, err
	}
	l.graphs.Store(g, nil)
	return g, nil
}

// capture runs queue with the streams from first on all capturing.
func (g *graph) capture(first int, queue func() error) (err error) {
	if first == len(g.parts) {
		return queue()
	}
	g.parts[first], err = g.lane.streams[first].Capture(func() error { return g.capture(first+1, queue) })
	return err
}

func (g *graph) Launch() error {
	for i, part := range g.parts {
		if err := part.Launch(g.lane.streams[i]); err != nil {
			return err
		}
	}
	return nil
}

func (g *graph) Close() (err error) {
	g.lane.graphs.Delete(g)
	for _, part := range g.parts {
		if part != nil {
			err = cmp.Or(err, part.Close())
		}
	}
	return err
}
