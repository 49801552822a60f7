package gpu_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	dev := must(gpu.Open(0))
	defer dev.Close() // and with it the stream and the buffer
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
	start, end := must(dev.NewEvent()), must(dev.NewEvent())

	check(start.Record(stream))
	check(buffer.Zero(stream))
	check(end.Record(stream))
	check(end.Wait(context.Background()))
	fmt.Println(must(end.Since(start)) > 0) // true
}

// The examples have no Output comments, as go test would then run them where there is no GPU.
func TestExamples(t *testing.T) {
	testenv.NeedGPU(t)
	read, write, err := os.Pipe()
	ok(t, err)
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = write
	Example()
	ExampleStream_Capture()
	ExampleKernel_LaunchCooperative()
	ExampleEvent_Since()
	ok(t, write.Close())
	if got, want := string(must(io.ReadAll(read))), "[1 0 0 4]\n[1024 3072]\ntrue\ntrue\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
