package gpu

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Stream is a queue of work on a device.
type Stream struct {
	res *resource
	raw cuda.Stream
}

var errNoStream = errors.New("the stream is nil: make one with NewStream")

// NewStream makes a stream that runs independently of all others, the null stream included.
func (d *Device) NewStream() (*Stream, error) {
	var raw cuda.Stream
	res, err := d.create("stream", func() (_ func() error, err error) {
		raw, err = cuda.NewStream()
		return raw.Destroy, err
	})
	if err != nil {
		return nil, err
	}
	return &Stream{res, raw}, nil
}

// NullStream is CUDA's legacy default stream. It cannot be captured, and need not be closed.
func (d *Device) NullStream() *Stream {
	return &Stream{res: &resource{lifetime{what: "stream", free: func() error { return nil }}, d}}
}

// Device is the device that the stream's work runs on.
func (s *Stream) Device() *Device { return s.res.dev }

// Handle is the CUstream, or cudaStream_t, for calls to other CUDA libraries. It is valid until Close.
func (s *Stream) Handle() (uintptr, error) {
	if s == nil {
		return 0, errNoStream
	}
	if err := s.res.dev.life.check(); err != nil {
		return 0, err
	}
	return uintptr(s.raw), s.res.check()
}

// Done reports whether all queued work has finished. It allocates nothing.
func (s *Stream) Done() (done bool, err error) {
	err = s.res.use(func() (err error) {
		done, err = s.raw.Query()
		return err
	})
	return done, err
}

// Wait returns when all queued work has finished, or ctx ends. The work then stays queued.
func (s *Stream) Wait(ctx context.Context) error {
	if ctx.Done() == nil {
		return s.res.use(s.raw.Synchronize)
	}
	return poll(ctx, s.Done)
}

// After holds back all work queued from now on until the event, which may be another device's, has happened.
func (s *Stream) After(e *Event) error {
	return e.res.use(func() error {
		return s.res.use(func() error { return s.raw.WaitEvent(e.raw) })
	})
}

// Close does not wait: queued work still runs.
func (s *Stream) Close() error { return s.res.destroy() }

// queue runs f, which puts work that uses r on the stream.
func (s *Stream) queue(r *resource, f func() error) error {
	if s == nil {
		return errNoStream
	}
	if err := s.res.dev.reaches(r.what, r.dev); err != nil {
		return err
	}
	return s.res.use(func() error { return r.hold(f) })
}

// poll spins at first. Later it naps, which by then adds about 1% to the wait.
func poll(ctx context.Context, ready func() (bool, error)) error {
	const spin, nap = 100 * time.Millisecond, 200 * time.Microsecond
	for start := time.Now(); ; {
		if done, err := ready(); done || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if time.Since(start) < spin {
			runtime.Gosched()
		} else {
			time.Sleep(nap)
		}
	}
}
