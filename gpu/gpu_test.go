package gpu_test

//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --archs 60,90 testdata/kernels.cu

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/tools/kernelbuild"
)

//go:embed testdata/kernels.fatbin
var kernels []byte

func TestKernelsAreFresh(t *testing.T) { ok(t, kernelbuild.CheckFresh("gpu_test.go")) }

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

// rig is a device with a stream and the test kernels.
type rig struct {
	*gpu.Device
	stream *gpu.Stream
	module *gpu.Module
}

// keepOpen spares each test the making of a context.
var keepOpen = sync.OnceValues(func() (*gpu.Device, error) { return gpu.Open(0) })

func newRig(t testing.TB) (r rig) {
	testenv.NeedGPU(t)
	_, err := keepOpen()
	ok(t, err)
	r.Device, err = gpu.Open(0)
	ok(t, err)
	t.Cleanup(func() { ok(t, r.Close()) })
	r.stream, err = r.NewStream()
	ok(t, err)
	r.module, err = r.Load(kernels)
	ok(t, err)
	return r
}

func (r rig) kernel(t testing.TB, name string) *gpu.Kernel {
	k, err := r.module.Kernel(name)
	ok(t, err)
	return k
}

func upload[T gpu.Element](t testing.TB, r rig, values ...T) gpu.Buffer[T] {
	t.Helper()
	buffer, err := gpu.Alloc[T](r.Device, len(values))
	ok(t, err)
	ok(t, buffer.Write(r.stream, values))
	return buffer
}

func expect[T gpu.Element](t *testing.T, r rig, buffer gpu.Buffer[T], want ...T) {
	t.Helper()
	got := make([]T, buffer.Len())
	if err := buffer.Read(r.stream, got); err != nil || !slices.Equal(got, want) {
		t.Errorf("the buffer holds %v (error %v), want %v", got, err, want)
	}
}

func TestBuffersSliceCopyAndChangeType(t *testing.T) {
	r := newRig(t)
	buffer := upload[uint32](t, r, 1, 2, 3, 0x04030201)
	expect(t, r, gpu.Typed[uint8](buffer.View.Slice(3, 4)), 1, 2, 3, 4)
	ok(t, buffer.Slice(0, 1).CopyFrom(r.stream, buffer.View.Slice(2, 3)))
	ok(t, buffer.Slice(2, 4).Zero(r.stream))
	expect(t, r, buffer, 3, 2, 0, 0)
	expect(t, r, upload[float64](t, r))
	ok(t, buffer.Write(r.NullStream(), []uint32{5, 6, 7, 8}))
	expect(t, r, buffer, 5, 6, 7, 8)

	refused(t, buffer.Write(r.stream, []uint32{1}), "has 4 uint32 elements, and the slice 1")
	refused(t, buffer.Slice(2, 5).Zero(r.stream), "[2:5] is outside a buffer of 4")
	refused(t, buffer.CopyFrom(r.stream, buffer.As(gpu.Int32)), "cannot copy 4 int32")
	refused(t, buffer.Zero(nil), "stream is nil")
}

func TestOutOfMemoryGivesTheFiguresAndTheFix(t *testing.T) {
	r := newRig(t)
	_, err := gpu.Alloc[float32](r.Device, 1<<38)
	refused(t, err, "allocating 1 TiB on GPU 0, which has ")
	refused(t, err, "use smaller buffers")
	if call, _ := errors.AsType[*gpu.Error](err); !errors.Is(err, gpu.ErrOutOfMemory) || call.Call != "cuMemAlloc_v2" {
		t.Errorf("%v has the wrong type", err)
	}
	expect(t, r, upload[int8](t, r, -1), -1)
}

func TestClosingTheDeviceClosesEverythingOnce(t *testing.T) {
	r := newRig(t)
	buffer, scale, freed := upload[float32](t, r, 1), r.kernel(t, "scale"), 0
	wrapped, err := gpu.Wrap(r.Device, 4096, 16, func() error { freed++; return nil })
	ok(t, err)
	event, err := r.NewEvent()
	ok(t, err)
	graph, err := r.stream.Capture(func() error { return buffer.Zero(r.stream) })
	ok(t, err)
	ok(t, errors.Join(r.Close(), r.Close(), wrapped.Close(), event.Close(), graph.Close(), r.stream.Close(), r.module.Close()))
	if freed != 1 {
		t.Errorf("freed %d times", freed)
	}
	_, pointerErr := buffer.Slice(0, 1).Pointer()
	_, handleErr := r.NullStream().Handle()
	_, allocErr := gpu.Alloc[int8](r.Device, 1)
	for i, err := range []error{
		pointerErr, handleErr, allocErr, event.Record(r.stream), graph.Launch(r.stream), r.stream.Wait(t.Context()),
		scale.Launch(r.stream, gpu.Shape{Blocks: 1, Threads: 1}, buffer, int64(1), float32(1)),
	} {
		if !errors.Is(err, gpu.ErrClosed) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}

func TestAnyGoroutineMayCall(t *testing.T) {
	r := newRig(t)
	var running sync.WaitGroup
	for i := range int64(32) {
		running.Go(func() {
			buffer, err := gpu.Alloc[int64](r.Device, 1)
			time.Sleep(time.Millisecond) // likely to wake on another thread
			if err = errors.Join(err, buffer.Write(r.NullStream(), []int64{i})); err != nil {
				t.Error(err)
			}
			expect(t, r, buffer, i)
		})
	}
	running.Wait()
}

func TestWaitingCanBeCancelledAndIsTimed(t *testing.T) {
	r := newRig(t)
	flag, onHost, err := gpu.AllocMapped[uint32](r.Device, 1)
	ok(t, err)
	start, startErr := r.NewEvent()
	end, endErr := r.NewEvent()
	follower, err := r.NewStream()
	ok(t, errors.Join(startErr, endErr, err))
	ok(t, start.Record(r.stream))
	ok(t, start.Wait(t.Context()))
	ok(t, r.kernel(t, "await").Launch(r.stream, gpu.Shape{Blocks: 1, Threads: 1}, flag))
	ok(t, errors.Join(end.Record(r.stream), follower.After(end)))

	const pause = 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), pause)
	defer cancel()
	for i, wait := range []func(context.Context) error{r.stream.Wait, end.Wait, follower.Wait} {
		if err := wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("wait %d gave %v", i, err)
		}
	}
	onHost[0] = 1
	ok(t, follower.Wait(t.Context()))
	if elapsed, err := end.Since(start); err != nil || elapsed < pause*9/10 || elapsed > time.Minute {
		t.Errorf("%v passed (error %v)", elapsed, err)
	}
}
