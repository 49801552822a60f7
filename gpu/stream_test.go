package gpu_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
)

func TestWaitingCanBeCancelledAndIsTimed(t *testing.T) {
	f := newFixture(t)
	flag, flagOnHost, err := gpu.AllocMapped[uint32](f.Device, 1)
	ok(t, err)
	start, err := f.NewEvent()
	ok(t, err)
	end, err := f.NewEvent()
	ok(t, err)
	follower, err := f.NewStream()
	ok(t, err)

	// The kernel holds up both streams until the host sets the flag.
	ok(t, start.Record(f.stream))
	ok(t, start.Wait(t.Context()))
	ok(t, f.kernel(t, "await").Launch(f.stream, oneThread, flag))
	ok(t, end.Record(f.stream))
	ok(t, follower.After(end))

	const pause = 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), pause)
	defer cancel()
	for i, wait := range []func(context.Context) error{f.stream.Wait, end.Wait, follower.Wait} {
		if err := wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("wait %d gave %v, want the deadline's error", i, err)
		}
	}

	flagOnHost[0] = 1
	ok(t, follower.Wait(t.Context()))
	elapsed, err := end.Since(start)
	ok(t, err)
	if least := pause * 9 / 10; elapsed < least || elapsed > time.Minute {
		t.Errorf("%v passed between the events, want %v to a minute", elapsed, least)
	}
}

func TestStreamsHaveThePriorityAskedFor(t *testing.T) {
	f := newFixture(t)
	least, greatest, err := f.StreamPriorities()
	ok(t, err)
	if greatest >= least {
		t.Fatalf("the greatest priority is %d, want a lower number than the least, %d", greatest, least)
	}

	for _, want := range []int{least, greatest} {
		stream, err := f.NewStreamWithPriority(want)
		ok(t, err)
		got, err := stream.Priority()
		ok(t, err)
		if got != want {
			t.Errorf("the stream has priority %d, want %d", got, want)
		}
	}

	for _, outside := range []int{least + 1, greatest - 1} {
		_, err := f.NewStreamWithPriority(outside)
		refused(t, err, "has no stream priority")
	}
}

func TestAWrappedStreamWorksAndIsNotDestroyed(t *testing.T) {
	f := newFixture(t)
	buffer := upload[int32](t, f, 1, 2)
	handle, err := f.stream.Handle()
	ok(t, err)

	wrapped, err := gpu.WrapStream(f.Device, handle)
	ok(t, err)
	ok(t, buffer.Slice(0, 1).Zero(wrapped))
	ok(t, wrapped.Close())
	if err := buffer.Zero(wrapped); !errors.Is(err, gpu.ErrClosed) {
		t.Errorf("the closed wrapper gave %v, want ErrClosed", err)
	}
	expect(t, f, buffer, 0, 2) // This reads on the original stream.

	const perThreadStream = 2
	_, err = gpu.WrapStream(f.Device, perThreadStream)
	refused(t, err, "per-thread stream")
}
