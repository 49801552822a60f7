package gpu

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

func TestFreeingWaitsForUsersAndHappensOnce(t *testing.T) {
	for range 200 {
		var freed atomic.Int32
		var r resource
		r.free = func() error {
			freed.Add(1)
			return nil
		}

		closeWhileInUse := func() error {
			err := r.close()
			if freed.Load() != 0 {
				t.Error("the resource was freed while in use")
			}
			if err != nil {
				t.Errorf("closing while in use: %v", err)
			}
			return nil
		}
		var running sync.WaitGroup
		for range 4 {
			running.Go(func() {
				if err := r.hold(closeWhileInUse); err != nil && !errors.Is(err, ErrClosed) {
					t.Errorf("hold gave %v, want nil or ErrClosed", err)
				}
			})
		}
		running.Wait()

		if err := r.close(); err != nil {
			t.Fatalf("closing again: %v", err)
		}
		if got := freed.Load(); got != 1 {
			t.Fatalf("the resource was freed %d times, want once", got)
		}
		if err := r.acquire(); !errors.Is(err, ErrClosed) {
			t.Fatalf("acquire after close gave %v, want ErrClosed", err)
		}
	}
}
