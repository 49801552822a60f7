package gpu_test

import (
	"errors"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
)

var oneThread = gpu.Shape{Blocks: 1, Threads: 1}

type mixed struct {
	small uint8
	large uint64
}

func TestArgumentsArriveOrAreRefused(t *testing.T) {
	r := newRig(t)
	echo, out := r.kernel(t, "echo"), upload(t, r, make([]uint64, 5)...)
	ok(t, echo.Launch(r.stream, oneThread, uint8(1), mixed{2, 3 << 40}, []byte{4, 1}, out.Slice(1, 5)))
	expect(t, r, out, 0, 1, 2, 3<<40, 260)

	_, err := r.module.Kernel("absent")
	refused(t, err, `no kernel "absent"`)
	_, err = r.Load([]byte("not code"))
	refused(t, err, "cuModuleLoadData")
	refused(t, echo.Launch(r.stream, oneThread, uint8(1), &mixed{}, uint16(1), out), "holds Go pointers")
	refused(t, echo.Launch(r.stream, gpu.Shape{Blocks: 1}, uint8(1), mixed{}, uint16(1), out), "cannot have the shape")
	if version, _ := gpu.DriverVersion(); version >= 12040 {
		refused(t, echo.Launch(r.stream, oneThread, out), "takes 4 arguments, not 1")
		refused(t, echo.Launch(r.stream, oneThread, 1, mixed{}, uint16(1), out), "argument 1, of type int, has 8 bytes, and the parameter 1")
	}
}

func TestCooperativeLaunchFitsTheGrid(t *testing.T) {
	r := newRig(t)
	census := r.kernel(t, "census")
	all, err := census.Resident(gpu.Shape{Threads: 256})
	ok(t, err)
	if multiprocessors := r.Info().Multiprocessors; all < multiprocessors || all%multiprocessors != 0 {
		t.Errorf("%d blocks fit on %d multiprocessors", all, multiprocessors)
	}
	for _, c := range []struct{ sharers, asked, want int }{{1, 0, all}, {1, 1_000_000, all}, {1, 3, 3}, {4, 0, all / 4}} {
		r.SetSharers(c.sharers)
		counts := upload[uint32](t, r, 0, 0)
		ok(t, census.LaunchCooperative(r.stream, gpu.Shape{Blocks: c.asked, Threads: 256}, counts))
		expect(t, r, counts, uint32(c.want), uint32(c.want))
	}
	r.SetSharers(1)
	if fewer, err := census.Resident(gpu.Shape{Threads: 256, SharedBytes: 48 << 10}); err != nil || fewer >= all {
		t.Errorf("with shared memory %d of %d blocks fit (error %v)", fewer, all, err)
	}
	r.SetSharers(all + 1)
	refused(t, census.LaunchCooperative(r.stream, gpu.Shape{Threads: 256}), "use smaller blocks")
}

func TestGraphsRunOnlyWhenLaunched(t *testing.T) {
	r := newRig(t)
	other, err := r.NewStream()
	ok(t, err)
	scale, data := r.kernel(t, "scale"), upload[float32](t, r, 1, 2)
	var inner *gpu.Graph
	outer, err := r.stream.Capture(func() (err error) {
		inner, err = other.Capture(func() error {
			return errors.Join(
				scale.Launch(r.stream, oneThread, data, int64(2), float32(2)),
				scale.Launch(other, oneThread, data, int64(1), float32(3)))
		})
		return err
	})
	ok(t, err)
	expect(t, r, data, 1, 2)
	ok(t, errors.Join(outer.Launch(r.stream), outer.Launch(r.stream), inner.Launch(r.stream)))
	expect(t, r, data, 12, 8)

	_, err = r.stream.Capture(func() error { return errors.Join(data.Zero(r.stream), errors.New("changed my mind")) })
	refused(t, err, "changed my mind")
	_, err = r.NullStream().Capture(func() error { return nil })
	refused(t, err, "null stream cannot be captured")
	expect(t, r, data, 12, 8)
}

func timedCalls(t testing.TB) map[string]func() error {
	r := newRig(t)
	scale, census := r.kernel(t, "scale"), r.kernel(t, "census")
	data, counts := upload[float32](t, r, 1, 2), upload[uint32](t, r, 0, 0)
	event, err := r.NewEvent()
	ok(t, err)
	graph, err := r.stream.Capture(func() error { return data.Zero(r.stream) })
	ok(t, err)
	ctx := t.Context()
	return map[string]func() error{
		"Do":          func() error { return r.Do(func() error { return ctx.Err() }) },
		"Done":        func() error { _, err := r.stream.Done(); return err },
		"Wait":        func() error { return r.stream.Wait(ctx) },
		"Record":      func() error { return event.Record(r.stream) },
		"Graph":       func() error { return graph.Launch(r.stream) },
		"Cooperative": func() error { return census.LaunchCooperative(r.stream, oneThread, counts) },
		"Launch": func() error {
			return scale.Launch(r.stream, oneThread, data.Slice(1, 2), int64(data.Len()-1), float32(data.Len()))
		},
	}
}

func TestTimedCallsAllocateNothing(t *testing.T) {
	for name, call := range timedCalls(t) {
		if n := testing.AllocsPerRun(20, func() { ok(t, call()) }); n != 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
}

func BenchmarkTimedCalls(b *testing.B) {
	for name, call := range timedCalls(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
