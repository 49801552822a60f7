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
	what  string
	state atomic.Int64 // the number of users, and closedBit
	free  func() error
}

const closedBit = 1 << 62

func (l *lifetime) closedError() error { return fmt.Errorf("%s %w", l.what, ErrClosed) }

func (l *lifetime) isClosed() bool { return l.state.Load()&closedBit != 0 }

func (l *lifetime) check() error {
	if l.isClosed() {
		return l.closedError()
	}
	return nil
}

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

func (l *lifetime) release() {
	if l.state.Add(-1) == closedBit {
		_ = l.free() // Close has returned, so there is nobody to tell
	}
}

func (l *lifetime) close() error {
	if l.state.Or(closedBit) != 0 {
		return nil
	}
	return l.free()
}

// resource is something made on a device. It is used and freed only with the device's context current.
type resource struct {
	lifetime
	dev *Device
}

// create runs build in the device's context, and has the device close the outcome if nobody else does.
func (d *Device) create(what string, build func() (free func() error, err error)) (*resource, error) {
	r := &resource{lifetime{what: what}, d}
	err := d.Do(func() (err error) {
		if r.free, err = build(); err != nil {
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

func (r *resource) destroy() error {
	if r.dev.life.acquire() != nil {
		return nil // it went with the device
	}
	defer r.dev.life.release()
	r.dev.mu.Lock()
	delete(r.dev.resources, r)
	r.dev.mu.Unlock()
	return r.dev.inContext(r.close)
}

// destroyResources goes from newest to oldest, as deferred calls would.
func (d *Device) destroyResources() (err error) {
	d.mu.Lock()
	left := slices.SortedFunc(maps.Keys(d.resources), func(a, b *resource) int { return cmp.Compare(d.resources[b], d.resources[a]) })
	d.mu.Unlock()
	for _, r := range left {
		err = errors.Join(err, r.destroy())
	}
	return err
}
