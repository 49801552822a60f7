package gpu

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Stream is a queue of work on a device. The GPU runs a stream's work in order.
type Stream struct {
	res *resource
	raw cuda.Stream
}

var errNoStream = errors.New("the stream is nil: make one with NewStream")

// NewStream makes a stream that runs independently of all others, the null stream included.
func (d *Device) NewStream() (*Stream, error) { return d.newStream(cuda.NewStream) }

// NewStreamWithPriority is [Device.NewStream] with a priority, in the range that [Device.StreamPriorities] gives.
// When several streams have kernels waiting, the GPU prefers the stream with the lowest number. That is a hint: it
// neither interrupts running blocks nor affects copies.
func (d *Device) NewStreamWithPriority(priority int) (*Stream, error) {
	least, greatest, err := d.StreamPriorities()
	if err != nil {
		return nil, err
	}
	// CUDA would clamp the number silently, so that a caller who took 1 for "more urgent" would get the default.
	if priority < greatest || priority > least {
		return nil, fmt.Errorf("GPU %d has no stream priority %d: choose from %d (runs first) to %d (runs last)",
			d.info.Index, priority, greatest, least)
	}
	return d.newStream(func() (cuda.Stream, error) { return cuda.NewStreamWithPriority(priority) })
}

// newStream makes a Stream that owns the CUDA stream that create returns.
func (d *Device) newStream(create func() (cuda.Stream, error)) (*Stream, error) {
	var raw cuda.Stream
	res, err := d.create("stream", func() (free freeFunc, err error) {
		raw, err = create()
		return raw.Destroy, err
	})
	if err != nil {
		return nil, err
	}
	return &Stream{res: res, raw: raw}, nil
}

// StreamPriorities returns the device's range of stream priorities, such as 0 and -5. A lower number is a greater
// priority. [Device.NewStream] uses 0.
func (d *Device) StreamPriorities() (least, greatest int, err error) {
	err = d.Do(func() (err error) {
		least, greatest, err = cuda.StreamPriorities()
		return err
	})
	return least, greatest, err
}

// NullStream returns CUDA's legacy default stream. It cannot be captured, and need not be closed.
func (d *Device) NullStream() *Stream {
	return &Stream{res: &resource{lifetime: lifetime{what: "stream", free: freeNothing}, dev: d}}
}

// WrapStream makes a Stream of a CUstream, or cudaStream_t, that another library made on dev. That library still owns
// it: closing the Stream or the device does not destroy it, and it must stay alive until then.
//
// WrapStream refuses a stream of another context, if the driver can tell. It also refuses CUDA's per-thread stream,
// because goroutines move between threads. A handle that is no stream at all can crash the driver.
func WrapStream(dev *Device, handle uintptr) (*Stream, error) {
	raw := cuda.Stream(handle)
	if raw == cuda.PerThreadStream {
		return nil, errors.New("cannot wrap the per-thread stream, as goroutines change threads: create a stream")
	}

	res, err := dev.create("stream", func() (freeFunc, error) { return freeNothing, dev.checkOwnsStream(raw) })
	if err != nil {
		return nil, err
	}
	return &Stream{res: res, raw: raw}, nil
}

// checkOwnsStream fails if the driver says that raw was made in another context than d's, which must be current.
func (d *Device) checkOwnsStream(raw cuda.Stream) error {
	owner, err := raw.Context()
	switch {
	case cuda.Is(err, cuda.NotSupported):
		return nil
	case err != nil:
		return err
	case owner != d.context:
		return fmt.Errorf("the stream belongs to another context than GPU %d's primary one: "+
			"wrap it on its own device, or create it inside Device.Do", d.info.Index)
	}
	return nil
}

// Device returns the device that the stream's work runs on.
func (s *Stream) Device() *Device { return s.res.dev }

// Handle returns the CUstream, or cudaStream_t, for calls to other CUDA libraries. It is valid until Close.
func (s *Stream) Handle() (uintptr, error) {
	if s == nil {
		return 0, errNoStream
	}
	if err := s.res.dev.life.check(); err != nil {
		return 0, err
	}
	return uintptr(s.raw), s.res.check()
}

// Priority returns the stream's priority. See [Device.StreamPriorities].
func (s *Stream) Priority() (priority int, err error) {
	err = s.res.use(func() (err error) {
		priority, err = s.raw.Priority()
		return err
	})
	return priority, err
}

// Done reports whether all queued work has finished. It allocates nothing.
func (s *Stream) Done() (done bool, err error) {
	err = s.res.use(func() (err error) {
		done, err = s.raw.Query()
		return err
	})
	return done, err
}

// Wait returns when all queued work has finished. If ctx ends first, it returns ctx's cause, and the work stays queued.
func (s *Stream) Wait(ctx context.Context) error {
	if ctx.Done() == nil {
		return s.res.use(s.raw.Synchronize) // ctx can never end, so the driver may block.
	}
	return poll(ctx, s.Done)
}

// After holds back all work queued from now on until the event, which may be another device's, has happened.
func (s *Stream) After(e *Event) error {
	return e.res.use(func() error {
		return s.res.use(func() error { return s.raw.WaitEvent(e.raw) })
	})
}

// Close frees the stream, unless it came from [WrapStream]. It does not wait, and queued work still runs.
func (s *Stream) Close() error { return s.res.destroy() }

// checkUsable fails unless work that uses r can be queued on s, which may be nil.
func (s *Stream) checkUsable(r *resource) error {
	if s == nil {
		return errNoStream
	}
	return s.res.dev.checkSameGPU(r.what, r.dev)
}

// queue runs f, which puts work that uses r on the stream. Neither the stream nor r is freed meanwhile.
func (s *Stream) queue(r *resource, f func() error) error {
	if err := s.checkUsable(r); err != nil {
		return err
	}
	return s.res.use(func() error { return r.hold(f) })
}

// poll calls ready until it reports true or fails, or until ctx ends. It spins at first, so that short waits are
// timed exactly. Later it sleeps between calls, which by then adds about 1% to the wait.
func poll(ctx context.Context, ready func() (bool, error)) error {
	const (
		spinFor  = 100 * time.Millisecond
		interval = 200 * time.Microsecond
	)
	start := time.Now()
	for {
		if done, err := ready(); done || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

		if time.Since(start) < spinFor {
			runtime.Gosched()
		} else {
			time.Sleep(interval)
		}
	}
}
