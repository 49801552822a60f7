package nccl

import (
	"context"
	"sync"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/kernels"
	"github.com/ncclrun/ncclrun/internal/model/element"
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
	pairCounts []pairCount           // for alltoallv, by peer
	awaited    []collectives.Signals // for one-sided benchmarks: one signal from each peer that takes part
}

// operand is a span with its buffer already in the case's type, so that little is left to do for each operation.
type operand struct {
	buffer   gpu.View
	from, to int
}

func (r *rank) operand(span plan.Span, t element.Type) operand {
	return operand{
		buffer: r.buffers[span.Buffer].As(gpu.DataType(t)),
		from:   int(span.Offset),
		to:     int(span.Offset + span.Count),
	}
}

// at gives the span, moved along by shift elements.
func (o *operand) at(shift int) gpu.View { return o.buffer.Slice(o.from+shift, o.to+shift) }

// maxShift is the largest shift that keeps the span within its buffer.
func (o *operand) maxShift() int { return o.buffer.Len() - o.to }

// lane is the ranks that one thread drives. It implements backend.Lane.
type lane struct {
	ranks       []*rank
	comms       []*collectives.Comm // of the ranks
	streams     []*gpu.Stream       // of the ranks
	usesKernel  bool                // a device kernel runs in place of NCCL's own (-D)
	nonBlocking bool

	// The prepared case.
	c         plan.Case
	operation operation

	graphsMutex sync.Mutex // Another goroutine may abort the communicator.
	graphs      map[*graph]bool
}

func newLane(ranks []*rank, usesKernel, nonBlocking bool) *lane {
	l := &lane{ranks: ranks, usesKernel: usesKernel, nonBlocking: nonBlocking, graphs: map[*graph]bool{}}
	for _, r := range ranks {
		l.comms = append(l.comms, r.comm)
		l.streams = append(l.streams, r.stream)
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
		r.send = r.operand(send, c.Type)
		r.recv = r.operand(recv, c.Type)
		r.op = operator(c, r.number)
	}

	enqueue, err := l.collective()
	if err != nil {
		return err
	}
	l.operation, err = l.newOperation(enqueue)
	return err
}

func (l *lane) Enqueue(ctx context.Context, shift int64) error { return l.Repeat(ctx, shift, 0, 1) }

func (l *lane) Repeater() backend.Repeater { return l }

func (l *lane) Repeat(ctx context.Context, shift, stride int64, times int) error {
	return l.operation.repeat(ctx, int(shift), int(stride), times)
}

func (l *lane) Group(ctx context.Context, queue func() error) error {
	return collectives.Group(ctx, queue)
}

func (l *lane) Wait(ctx context.Context) error { return collectives.WaitAll(ctx, l.comms, l.streams) }
