package gpu_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
)

func TestBuffersSliceCopyAndChangeType(t *testing.T) {
	f := newFixture(t)
	buffer := upload[uint32](t, f, 1, 2, 3, 0x04030201)
	expect(t, f, gpu.Typed[uint8](buffer.View.Slice(3, 4)), 1, 2, 3, 4)

	ok(t, buffer.Slice(0, 1).CopyFrom(f.stream, buffer.View.Slice(2, 3)))
	ok(t, buffer.Slice(2, 4).Zero(f.stream))
	expect(t, f, buffer, 3, 2, 0, 0)

	empty := upload[float64](t, f)
	expect(t, f, empty)

	ok(t, buffer.Write(f.NullStream(), []uint32{5, 6, 7, 8}))
	expect(t, f, buffer, 5, 6, 7, 8)

	refused(t, buffer.Write(f.stream, []uint32{1}), "has 4 uint32 elements, and the slice 1")
	refused(t, buffer.Slice(2, 5).Zero(f.stream), "[2:5] is outside a buffer of 4")
	refused(t, buffer.CopyFrom(f.stream, buffer.As(gpu.Int32)), "cannot copy 4 int32")
	refused(t, buffer.Zero(nil), "stream is nil")
}

func TestOutOfMemoryGivesTheFiguresAndTheFix(t *testing.T) {
	f := newFixture(t)
	_, err := gpu.Alloc[float32](f.Device, 1<<38)
	refused(t, err, "allocating 1 TiB on GPU 0, which has ")
	refused(t, err, "use smaller buffers")
	if !errors.Is(err, gpu.ErrOutOfMemory) {
		t.Errorf("%v is not ErrOutOfMemory", err)
	}
	if call, found := errors.AsType[*gpu.Error](err); !found || call.Call != "cuMemAlloc_v2" {
		t.Errorf("the *gpu.Error is %#v, want one of cuMemAlloc_v2", call)
	}

	expect(t, f, upload[int8](t, f, -1), -1) // The device is still usable.
}

func TestTransfersWithAContextMoveTheData(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	buffer := upload[uint32](t, f, 0, 0)

	ok(t, buffer.WriteContext(ctx, f.stream, []uint32{1, 2}))
	ok(t, buffer.View.Slice(1, 2).WriteBytes(ctx, f.stream, []byte{3, 1, 0, 0}))
	values := make([]uint32, 2)
	ok(t, buffer.ReadContext(ctx, f.stream, values))
	if want := []uint32{1, 259}; !slices.Equal(values, want) {
		t.Errorf("ReadContext gave %v, want %v", values, want)
	}

	bytes := make([]byte, 8)
	ok(t, buffer.ReadBytes(ctx, f.stream, bytes))
	if want := []byte{1, 0, 0, 0, 3, 1, 0, 0}; !slices.Equal(bytes, want) {
		t.Errorf("ReadBytes gave %v, want %v", bytes, want)
	}

	refused(t, buffer.ReadContext(ctx, f.stream, values[:1]), "has 2 uint32 elements, and the slice 1")
	refused(t, buffer.WriteContext(ctx, nil, values), "stream is nil")
}

func TestTransfersGiveUpOnAStuckStream(t *testing.T) {
	f := newFixture(t)
	buffer := upload[uint32](t, f, 1)
	flag, flagOnHost, err := gpu.AllocMapped[uint32](f.Device, 1)
	ok(t, err)
	ok(t, f.kernel(t, "await").Launch(f.stream, oneThread, flag))

	values := []uint32{2}
	for name, transfer := range map[string]func(context.Context, *gpu.Stream, []uint32) error{
		"ReadContext":  buffer.ReadContext,
		"WriteContext": buffer.WriteContext,
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := transfer(ctx, f.stream, values); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s gave %v, want the deadline's error", name, err)
		}
		cancel()
	}

	// Neither transfer may happen once the stream moves again.
	flagOnHost[0] = 1
	expect(t, f, buffer, 1)
	if values[0] != 2 {
		t.Errorf("the slice holds %d after a cancelled read, want 2 as before", values[0])
	}
}
