package gpu

import (
	"context"
	"time"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Event marks a point in a stream, and the time at which the GPU passes it.
type Event struct {
	res *resource
	raw cuda.Event
}

// NewEvent makes an event, which can be recorded any number of times.
func (d *Device) NewEvent() (*Event, error) {
	var raw cuda.Event
	res, err := d.create("event", func() (free freeFunc, err error) {
		raw, err = cuda.NewEvent()
		return raw.Destroy, err
	})
	if err != nil {
		return nil, err
	}
	return &Event{res: res, raw: raw}, nil
}

// Record puts the event behind the work now queued on s. It allocates nothing.
func (e *Event) Record(s *Stream) error {
	return s.queue(e.res, func() error { return e.raw.Record(s.raw) })
}

// Done reports whether the event has happened.
func (e *Event) Done() (done bool, err error) {
	err = e.res.use(func() (err error) {
		done, err = e.raw.Query()
		return err
	})
	return done, err
}

// Wait returns when the event has happened. If ctx ends first, it returns ctx's cause.
func (e *Event) Wait(ctx context.Context) error { return poll(ctx, e.Done) }

// Since returns the time from start to e, to about half a microsecond. Both must have happened.
func (e *Event) Since(start *Event) (time.Duration, error) {
	if err := e.res.dev.checkSameGPU("event", start.res.dev); err != nil {
		return 0, err
	}

	var ms float64
	err := e.res.use(func() error {
		return start.res.hold(func() (err error) {
			ms, err = e.raw.MillisecondsSince(start.raw)
			return err
		})
	})
	return time.Duration(ms * float64(time.Millisecond)), err
}

// Close frees the event.
func (e *Event) Close() error { return e.res.destroy() }
