package gpu_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// must returns value, and panics on an error. It keeps the examples short.
func must[T any](value T, err error) T {
	check(err)
	return value
}

// check panics on an error.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	dev := must(gpu.Open(0))
	defer dev.Close() // This closes the stream and the buffer too.
	stream := must(dev.NewStream())
	buffer := must(gpu.Alloc[int32](dev, 4))

	values := []int32{1, 2, 3, 4}
	check(buffer.Write(stream, values))
	check(buffer.Slice(1, 3).Zero(stream))
	check(buffer.Read(stream, values))
	fmt.Println(values) // [1 0 0 4]
}

// The module holds extern "C" __global__ void scale(float *data, int64_t n, float factor).
func ExampleStream_Capture() {
	dev := must(gpu.Open(0))
	defer dev.Close()
	stream := must(dev.NewStream())
	module := must(dev.Load(must(os.ReadFile("testdata/kernels.fatbin"))))
	scale := must(module.Kernel("scale"))
	values := []float32{1, 3}
	buffer := must(gpu.Alloc[float32](dev, len(values)))
	check(buffer.Write(stream, values))

	double := must(stream.Capture(func() error {
		return scale.Launch(stream, gpu.Shape{Blocks: 1, Threads: 32}, buffer, int64(buffer.Len()), float32(2))
	}))
	for range 10 {
		check(double.Launch(stream))
	}
	check(buffer.Read(stream, values))
	fmt.Println(values) // [1024 3072]
}

// The kernel counts its blocks across a grid-wide barrier, which a million blocks could never pass together.
func ExampleKernel_LaunchCooperative() {
	dev := must(gpu.Open(0))
	defer dev.Close()
	stream := must(dev.NewStream())
	module := must(dev.Load(must(os.ReadFile("testdata/kernels.fatbin"))))
	census := must(module.Kernel("census"))
	counts := must(gpu.Alloc[uint32](dev, 2))
	check(counts.Zero(stream))

	shape := gpu.Shape{Blocks: 1_000_000, Threads: 256}
	check(census.LaunchCooperative(stream, shape, counts))
	var ran [1]uint32
	check(counts.Slice(1, 2).Read(stream, ran[:]))
	fmt.Println(int(ran[0]) == must(census.Resident(shape))) // true
}

func ExampleEvent_Since() {
	dev := must(gpu.Open(0))
	defer dev.Close()
	stream := must(dev.NewStream())
	buffer := must(gpu.Alloc[uint8](dev, 64<<20))
	start := must(dev.NewEvent())
	end := must(dev.NewEvent())

	check(start.Record(stream))
	check(buffer.Zero(stream))
	check(end.Record(stream))
	check(end.Wait(context.Background()))
	fmt.Println(must(end.Since(start)) > 0) // true
}

// A context limits the wait for the work that is queued before a transfer, such as a collective that has lost a rank.
func ExampleBuffer_ReadContext() {
	dev := must(gpu.Open(0))
	defer dev.Close()
	stream := must(dev.NewStream())
	buffer := must(gpu.Alloc[gpu.BF16](dev, 1))

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	check(buffer.WriteContext(ctx, stream, []gpu.BF16{gpu.BF16FromFloat32(2.5)}))
	values := make([]gpu.BF16, 1)
	check(buffer.ReadContext(ctx, stream, values))
	fmt.Println(values[0].Float32()) // 2.5
}

func ExampleDevice_NewStreamWithPriority() {
	dev := must(gpu.Open(0))
	defer dev.Close()

	_, greatest, err := dev.StreamPriorities()
	check(err)
	urgent := must(dev.NewStreamWithPriority(greatest))
	fmt.Println(must(urgent.Priority()) == greatest) // true
}

func ExampleWrapStream() {
	dev := must(gpu.Open(0))
	defer dev.Close()
	theirs := must(dev.NewStream()) // This stands for the stream of another library.
	handle := must(theirs.Handle())

	stream := must(gpu.WrapStream(dev, handle))
	buffer := must(gpu.Alloc[int32](dev, 4))
	check(buffer.Zero(stream))
	check(stream.Close())
	fmt.Println(theirs.Wait(context.Background())) // <nil>
}

func ExampleError() {
	dev := must(gpu.Open(0))
	defer dev.Close()

	_, err := gpu.Alloc[uint8](dev, 1<<40)
	fmt.Println(errors.Is(err, gpu.ErrOutOfMemory)) // true
	if failed, found := errors.AsType[*gpu.Error](err); found {
		fmt.Println(failed.Call, failed.Code) // cuMemAlloc_v2 2
	}
}

// outputOf returns what example prints, which must fit in a pipe's buffer.
func outputOf(t *testing.T, example func()) string {
	read, write, err := os.Pipe()
	ok(t, err)
	defer read.Close()

	stdout := os.Stdout
	defer func() { os.Stdout = stdout }()
	os.Stdout = write
	example()
	ok(t, write.Close())

	output, err := io.ReadAll(read)
	ok(t, err)
	return string(output)
}

// The examples in this file have no Output comments, because go test would then run them where there is no GPU.
func TestExamples(t *testing.T) {
	testenv.NeedGPU(t)
	_, err := keepOpen()
	ok(t, err)

	for _, c := range []struct {
		name string
		run  func()
		want string
	}{
		{name: "package", run: Example, want: "[1 0 0 4]\n"},
		{name: "Capture", run: ExampleStream_Capture, want: "[1024 3072]\n"},
		{name: "LaunchCooperative", run: ExampleKernel_LaunchCooperative, want: "true\n"},
		{name: "Since", run: ExampleEvent_Since, want: "true\n"},
		{name: "ReadContext", run: ExampleBuffer_ReadContext, want: "2.5\n"},
		{name: "NewStreamWithPriority", run: ExampleDevice_NewStreamWithPriority, want: "true\n"},
		{name: "WrapStream", run: ExampleWrapStream, want: "<nil>\n"},
		{name: "Error", run: ExampleError, want: "true\ncuMemAlloc_v2 2\n"},
	} {
		if got := outputOf(t, c.run); got != c.want {
			t.Errorf("the example for %s printed %q, want %q", c.name, got, c.want)
		}
	}
}
