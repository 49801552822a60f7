package gpu_test

//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --archs 60,90 testdata/kernels.cu

import (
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

// ok ends the test if there is an error.
func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused checks that there is an error, which contains text.
func refused(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// fixture is a real device with a stream and the test kernels.
type fixture struct {
	*gpu.Device
	stream *gpu.Stream
	module *gpu.Module
}

// keepOpen holds GPU 0's context for the whole process, so that each test need not wait for a new one.
var keepOpen = sync.OnceValues(func() (*gpu.Device, error) { return gpu.Open(0) })

// newFixture opens GPU 0 until the test ends. It skips the test where there is no GPU.
func newFixture(t testing.TB) (f fixture) {
	testenv.NeedGPU(t)
	_, err := keepOpen()
	ok(t, err)

	f.Device, err = gpu.Open(0)
	ok(t, err)
	t.Cleanup(func() { ok(t, f.Close()) })
	f.stream, err = f.NewStream()
	ok(t, err)
	f.module, err = f.Load(kernels)
	ok(t, err)
	return f
}

// kernel finds a kernel of testdata/kernels.cu.
func (f fixture) kernel(t testing.TB, name string) *gpu.Kernel {
	t.Helper()
	k, err := f.module.Kernel(name)
	ok(t, err)
	return k
}

// upload returns a new buffer that holds values.
func upload[T gpu.Element](t testing.TB, f fixture, values ...T) gpu.Buffer[T] {
	t.Helper()
	buffer, err := gpu.Alloc[T](f.Device, len(values))
	ok(t, err)
	ok(t, buffer.Write(f.stream, values))
	return buffer
}

// expect checks what a buffer holds once the work on the fixture's stream is done.
func expect[T gpu.Element](t *testing.T, f fixture, buffer gpu.Buffer[T], want ...T) {
	t.Helper()
	got := make([]T, buffer.Len())
	if err := buffer.Read(f.stream, got); err != nil {
		t.Errorf("reading the buffer: %v", err)
	} else if !slices.Equal(got, want) {
		t.Errorf("the buffer holds %v, want %v", got, want)
	}
}

func TestClosingTheDeviceClosesEverythingOnce(t *testing.T) {
	f := newFixture(t)
	buffer := upload[float32](t, f, 1)
	scale := f.kernel(t, "scale")
	freed := 0
	wrapped, err := gpu.Wrap(f.Device, 4096, 16, func() error {
		freed++
		return nil
	})
	ok(t, err)
	event, err := f.NewEvent()
	ok(t, err)
	graph, err := f.stream.Capture(func() error { return buffer.Zero(f.stream) })
	ok(t, err)

	ok(t, f.Close())
	ok(t, f.Close())
	ok(t, wrapped.Close())
	ok(t, event.Close())
	ok(t, graph.Close())
	ok(t, f.stream.Close())
	ok(t, f.module.Close())
	if freed != 1 {
		t.Errorf("the wrapped memory was freed %d times, want once", freed)
	}

	_, pointerErr := buffer.Slice(0, 1).Pointer()
	_, handleErr := f.NullStream().Handle()
	_, allocErr := gpu.Alloc[int8](f.Device, 1)
	for call, err := range map[string]error{
		"Buffer.Pointer": pointerErr,
		"Stream.Handle":  handleErr,
		"Alloc":          allocErr,
		"Event.Record":   event.Record(f.stream),
		"Graph.Launch":   graph.Launch(f.stream),
		"Stream.Wait":    f.stream.Wait(t.Context()),
		"Kernel.Launch":  scale.Launch(f.stream, oneThread, buffer, int64(1), float32(1)),
	} {
		if !errors.Is(err, gpu.ErrClosed) {
			t.Errorf("%s gave %v, want ErrClosed", call, err)
		}
	}
}

func TestAnyGoroutineMayCall(t *testing.T) {
	f := newFixture(t)
	var running sync.WaitGroup
	for i := range int64(32) {
		running.Go(func() {
			buffer, err := gpu.Alloc[int64](f.Device, 1)
			if err != nil {
				t.Errorf("Alloc: %v", err)
			}
			time.Sleep(time.Millisecond) // The goroutine is likely to wake on another thread.
			if err := buffer.Write(f.NullStream(), []int64{i}); err != nil {
				t.Errorf("Write: %v", err)
			}
			expect(t, f, buffer, i)
		})
	}
	running.Wait()
}
