package gpu_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// standInOpen opens a GPU, until the test ends, with a stream and a buffer that holds values.
func standInOpen(t *testing.T, index int, values ...int32) (*gpu.Device, *gpu.Stream, gpu.Buffer[int32]) {
	t.Helper()
	dev := standin.Must(gpu.Open(index))
	t.Cleanup(func() { standin.WantOK(t, dev.Close()) })
	stream := standin.Must(dev.NewStream())
	buffer := standin.Must(gpu.Alloc[int32](dev, len(values)))
	standin.WantOK(t, buffer.Write(stream, values))
	return dev, stream, buffer
}

// standInRead reads a buffer without waiting for any stream from NewStream.
func standInRead(buffer gpu.Buffer[int32]) []int32 {
	values := make([]int32, buffer.Len())
	return standin.Must(values, buffer.Read(buffer.Device().NullStream(), values))
}

func TestStandInBuffersAreWrittenCopiedAndCleared(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		_, _, source := standInOpen(t, 1, 1, 2, 3, 4)
		dev, stream, target := standInOpen(t, 6, 9, 9, 9, 9)
		mapped, onHost, err := gpu.AllocMapped[int32](dev, 4)
		standin.WantOK(t, err)
		standin.WantEqual(t, "new mapped memory", onHost, []int32{0, 0, 0, 0})

		standin.WantOK(t, target.Slice(2, 4).CopyFrom(stream, source.Slice(1, 3).View))
		standin.WantOK(t, target.Slice(0, 1).Zero(stream))
		standin.WantOK(t, mapped.CopyFrom(stream, target.View))
		standin.WantOK(t, stream.Wait(context.Background()))
		standin.WantEqual(t, "the copy", onHost, []int32{0, 9, 2, 3})

		standin.WantError(t, target.Write(stream, []int32{1}), nil, "has 4 int32 elements, and the slice 1")
		standin.WantError(t, target.CopyFrom(stream, source.Slice(0, 1).View), nil, "cannot copy 1 int32 elements")
		standin.WantError(t, target.Zero(nil), nil, "the stream is nil")
	})
}

func TestStandInRunningOutOfMemorySaysWhatIsFree(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		dev := standin.Must(gpu.Open(2))
		defer dev.Close()
		first := standin.Must(gpu.Alloc[uint8](dev, 10<<30))

		_, err := gpu.Alloc[uint8](dev, 10<<30)
		standin.WantError(t, err, gpu.ErrOutOfMemory, "allocating 10 GiB on GPU 2, which has 8 GiB free")
		standin.WantOK(t, first.Close())
		standin.WantOK(t, standin.ErrorOf(gpu.Alloc[uint8](dev, 10<<30)))
	})
}

// The stand-in fails the test if one of these reaches the driver.
func TestStandInWorkForAnotherGPUIsRefused(t *testing.T) {
	machine := standin.EightGPUs()
	machine.Kernels = map[string][]int{"touch": {8}}
	standin.Run(t, machine, func(*standin.Host) {
		dev, own, buffer := standInOpen(t, 3, 1)
		otherDev, other, otherBuffer := standInOpen(t, 4, 1)
		event := standin.Must(dev.NewEvent())
		graph := standin.Must(own.Capture(func() error { return buffer.Zero(own) }))
		kernel := standin.Must(standin.Must(dev.Load([]byte("image"))).Kernel("touch"))
		shape := gpu.Shape{Blocks: 1, Threads: 1}

		standin.WantError(t, buffer.Zero(other), nil, "the buffer is on GPU 3, not GPU 4")
		standin.WantError(t, buffer.ReadContext(t.Context(), other, []int32{0}), nil, "the buffer is on GPU 3")
		standin.WantError(t, event.Record(other), nil, "the event is on GPU 3, not GPU 4")
		standin.WantError(t, graph.Launch(other), nil, "the graph is on GPU 3, not GPU 4")
		standin.WantError(t, kernel.Launch(other, shape, buffer), nil, "the module is on GPU 3, not GPU 4")
		standin.WantError(t, kernel.Launch(own, shape, otherBuffer), nil, "the buffer is on GPU 4, not GPU 3")
		_, err := standin.Must(otherDev.NewEvent()).Since(event)
		standin.WantError(t, err, nil, "the event is on GPU 3, not GPU 4")
	})
}

func TestStandInAStreamWaitsForAnotherGPUsEvent(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		dev, producer, source := standInOpen(t, 0, 7)
		_, consumer, target := standInOpen(t, 1, 8)
		start, end := standin.Must(dev.NewEvent()), standin.Must(dev.NewEvent())
		host.Inject(standin.Fault{Call: "cuMemsetD8Async", Effect: standin.Stall})
		standin.WantOK(t, errors.Join(start.Record(producer), start.Wait(t.Context())))
		standin.WantOK(t, errors.Join(source.Zero(producer), end.Record(producer)))
		standin.WantOK(t, errors.Join(consumer.After(end), target.CopyFrom(consumer, source.View)))

		standin.WantError(t, end.Wait(standin.Briefly(t)), context.DeadlineExceeded)
		standin.WantError(t, consumer.Wait(standin.Briefly(t)), context.DeadlineExceeded)
		standin.WantEqual(t, "before the event", standInRead(target), []int32{8})

		time.Sleep(10 * time.Millisecond)
		host.ClearFaults()
		standin.WantOK(t, consumer.Wait(t.Context()))
		standin.WantEqual(t, "after the event", standInRead(target), []int32{0})
		if took := standin.Must(end.Since(start)); took < 10*time.Millisecond {
			t.Errorf("the events are %v apart, want at least the 10ms for which the stream stalled", took)
		}
	})
}

func TestStandInAGraphRunsOnlyWhenLaunched(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		dev, stream, buffer := standInOpen(t, 2, 1, 2)
		shift := func() error { return buffer.Slice(0, 1).CopyFrom(stream, buffer.Slice(1, 2).View) }
		graph := standin.Must(stream.Capture(shift))
		standin.WantOK(t, stream.Wait(t.Context()))
		standin.WantEqual(t, "after the capture", standInRead(buffer), []int32{1, 2})

		standin.WantOK(t, errors.Join(graph.Launch(stream), stream.Wait(t.Context())))
		standin.WantEqual(t, "after the launch", standInRead(buffer), []int32{2, 2})

		failure := errors.New("queue failed")
		standin.WantError(t, standin.ErrorOf(stream.Capture(func() error { return failure })), failure)
		standin.WantOK(t, buffer.Write(stream, []int32{5, 6})) // The stream has left the capture.
		standin.WantError(t, standin.ErrorOf(dev.NullStream().Capture(shift)), nil, "cannot be captured")
	})
}

func TestStandInTransfersWithAContext(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		_, stream, buffer := standInOpen(t, 0, 0, 0)
		ctx := t.Context()
		standin.WantOK(t, buffer.WriteContext(ctx, stream, []int32{1, 2}))
		standin.WantOK(t, buffer.Slice(1, 2).WriteBytes(ctx, stream, []byte{0, 1, 0, 0}))

		values, bytes := make([]int32, 2), make([]byte, 8)
		standin.WantOK(t, buffer.ReadContext(ctx, stream, values))
		standin.WantOK(t, buffer.ReadBytes(ctx, stream, bytes))
		standin.WantEqual(t, "values", values, []int32{1, 256})
		standin.WantEqual(t, "bytes", bytes, []byte{1, 0, 0, 0, 0, 1, 0, 0})
	})
}

func TestStandInTransfersGiveUpOnAStuckStream(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		_, stream, buffer := standInOpen(t, 0, 1, 2)
		host.Inject(standin.Fault{Call: "cuMemsetD8Async", Effect: standin.Stall})
		standin.WantOK(t, buffer.Slice(0, 1).Zero(stream))

		values := []int32{8, 9}
		standin.WantError(t, buffer.ReadContext(standin.Briefly(t), stream, values), context.DeadlineExceeded)
		standin.WantError(t, buffer.WriteContext(standin.Briefly(t), stream, values), context.DeadlineExceeded)

		host.ClearFaults()
		standin.WantOK(t, stream.Wait(t.Context()))
		standin.WantEqual(t, "the slice", values, []int32{8, 9})
		standin.WantEqual(t, "the buffer", standInRead(buffer), []int32{0, 2})
	})
}

func TestStandInAReadGivesUpOnAHungDriver(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		dev, stream, buffer := standInOpen(t, 0, 1, 2)
		host.Inject(standin.Fault{Call: "cuMemcpyDtoHAsync_v2", Effect: standin.Hang})
		ctx, cancel := context.WithCancel(t.Context())
		values := []int32{8, 9}
		read := standin.Start(func() error { return buffer.ReadContext(ctx, stream, values) })
		host.AwaitFault("cuMemcpyDtoHAsync_v2")
		cancel()
		standin.WantError(t, read(), context.Canceled)

		// The abandoned call still uses the buffer, the stream and the context, so they are freed when it returns.
		standin.WantOK(t, dev.Close())
		standin.WantEqual(t, "buffers freed", len(host.Calls("cuMemFree_v2")), 0)
		host.ClearFaults()
		host.AwaitAllClosed()
		standin.WantEqual(t, "the slice", values, []int32{8, 9})
	})
}

func TestStandInStreamPriorities(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		dev, plain, _ := standInOpen(t, 4)
		least, greatest, err := dev.StreamPriorities()
		standin.WantOK(t, err)
		standin.WantEqual(t, "the range", []int{least, greatest}, []int{0, -5})

		urgent := standin.Must(dev.NewStreamWithPriority(greatest))
		standin.WantEqual(t, "the chosen priority", standin.Must(urgent.Priority()), greatest)
		standin.WantEqual(t, "the default priority", standin.Must(plain.Priority()), 0)
		standin.WantEqual(t, "the flag for non-blocking", host.Calls("cuStreamCreateWithPriority")[0].Int("flags"), 1)
		standin.WantError(t, standin.ErrorOf(dev.NewStreamWithPriority(1)), nil, "GPU 4 has no stream priority 1")
	})
}

func TestStandInAWrappedStreamStaysItsOwners(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		dev, owned, buffer := standInOpen(t, 0, 1)
		other, _, _ := standInOpen(t, 1)
		handle := standin.Must(owned.Handle())
		standin.WantError(t, standin.ErrorOf(gpu.WrapStream(other, handle)), nil, "another context than GPU 1's")

		wrapped := standin.Must(gpu.WrapStream(dev, handle))
		standin.WantOK(t, errors.Join(buffer.Zero(wrapped), wrapped.Close()))
		standin.WantError(t, buffer.Zero(wrapped), gpu.ErrClosed)
		standin.WantOK(t, owned.Wait(t.Context()))
		standin.WantEqual(t, "the buffer", standInRead(buffer), []int32{0})
	})
}
