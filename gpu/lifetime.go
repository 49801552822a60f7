package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
)

// freeFunc frees something that was made on a device.
type freeFunc = func() error

// freeNothing is the freeFunc of something that is not ours to free.
func freeNothing() error { return nil }

// lifetime frees something once it is closed and no call is using it, so a Close that races with a call is safe.
type lifetime struct {
	what  string       // The kind of thing, such as "stream", for errors.
	state atomic.Int64 // The number of calls that are using it, plus closedBit once it is closed.
	free  freeFunc
}

const closedBit = 1 << 62

func (l *lifetime) closedError() error { return fmt.Errorf("%s %w", l.what, ErrClosed) }

func (l *lifetime) isClosed() bool { return l.state.Load()&closedBit != 0 }

// check fails with ErrClosed after close.
func (l *lifetime) check() error {
	if l.isClosed() {
		return l.closedError()
	}
	return nil
}

// acquire keeps the thing from being freed until release. It fails after close.
func (l *lifetime) acquire() error {
	for {
		state := l.state.Load()
		if state&closedBit != 0 {
			return l.closedError()
		}
		if l.state.CompareAndSwap(state, state+1) {
			return nil
		}
	}
}

// release undoes acquire. The last release after close frees the thing.
func (l *lifetime) release() {
	if l.state.Add(-1) == closedBit {
		_ = l.free() // Close has already returned, so there is nobody to tell.
	}
}

// close refuses all later use, and frees the thing now if no call is using it.
func (l *lifetime) close() error {
	previous := l.state.Or(closedBit)
	if previous != 0 {
		return nil // It was closed already, or the last release will free it.
	}
	return l.free()
}

// resource is something made on a device. It is used and freed only with the device's context current.
type resource struct {
	lifetime
	dev *Device
}

// create runs build in the device's context, and returns a resource for what it made.
// Closing the device closes the resource too, if it is still open then.
func (d *Device) create(what string, build func() (free freeFunc, err error)) (*resource, error) {
	r := &resource{lifetime: lifetime{what: what}, dev: d}
	err := d.Do(func() (err error) {
		r.free, err = build()
		if err != nil {
			return err
		}

		d.mu.Lock()
		defer d.mu.Unlock()
		d.created++
		d.resources[r] = d.created
		return nil
	})
	return r, err
}

// use runs f in the device's context, and keeps r from being freed meanwhile.
func (r *resource) use(f func() error) error {
	return r.dev.Do(func() error { return r.hold(f) })
}

// hold is use for a caller that is in the device's context already.
func (r *resource) hold(f func() error) error {
	if err := r.acquire(); err != nil {
		return err
	}
	defer r.release()
	return f()
}

// destroy closes r in the device's context, and removes it from the device's list.
func (r *resource) destroy() error {
	if err := r.dev.life.acquire(); err != nil {
		return nil //nolint:nilerr // The device is closed, and closed r first.
	}
	defer r.dev.life.release()

	r.dev.mu.Lock()
	delete(r.dev.resources, r)
	r.dev.mu.Unlock()
	return r.dev.inContext(r.close)
}

// destroyResources closes all that is still open on the device, from newest to oldest, as deferred calls would.
func (d *Device) destroyResources() (err error) {
	d.mu.Lock()
	newestFirst := func(a, b *resource) int { return cmp.Compare(d.resources[b], d.resources[a]) }
	open := slices.SortedFunc(maps.Keys(d.resources), newestFirst)
	d.mu.Unlock()

	for _, r := range open {
		err = errors.Join(err, r.destroy())
	}
	return err
}
