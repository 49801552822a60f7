package nccl

import (
	"context"
	"math"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
	"github.com/ncclrun/ncclrun/internal/sys/recorded"
)

// operation is what a lane has prepared. Its tape, if it has one, does what enqueue does, for shifts up to room.
type operation struct {
	enqueue     func(ctx context.Context, shift int) error
	tape        *recorded.Calls
	room, width int
}

// record gives an operation a tape if all its calls can go on one. A device kernel keeps its own.
func (l *lane) record(enqueue func(context.Context, int) error) (o operation, err error) {
	o = operation{enqueue: enqueue, room: math.MaxInt, width: l.c.Type.Size()}
	if l.c.Op == element.MulSum || l.c.Collective.OneSided() || l.options.Kernel > 0 || l.options.NonBlocking || calltrace.On() {
		return o, nil
	}
	for _, r := range l.ranks {
		o.room = min(o.room, r.send.buffer.Len()-r.send.to, r.recv.buffer.Len()-r.recv.to)
	}
	o.tape, err = recorded.Record(func() error { return enqueue(context.Background(), 0) })
	return o, err
}

func (o *operation) repeat(ctx context.Context, shift, stride, times int) (err error) {
	if o.tape != nil && min(shift, stride) >= 0 && shift+stride*(times-1) <= o.room {
		return o.tape.Replay(shift*o.width, stride*o.width, times)
	}
	for i := 0; i < times && err == nil; i++ {
		err = o.enqueue(ctx, shift+i*stride)
	}
	return err
}
