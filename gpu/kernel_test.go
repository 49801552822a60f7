package gpu_test

import (
	"errors"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
)

var oneThread = gpu.Shape{Blocks: 1, Threads: 1}

// mixed is the struct Mixed of testdata/kernels.cu, which has padding between its fields.
type mixed struct {
	small uint8
	large uint64
}

func TestArgumentsArriveOrAreRefused(t *testing.T) {
	f := newFixture(t)
	echo := f.kernel(t, "echo")
	out := upload(t, f, make([]uint64, 5)...)
	ok(t, echo.Launch(f.stream, oneThread, uint8(1), mixed{small: 2, large: 3 << 40}, []byte{4, 1}, out.Slice(1, 5)))
	expect(t, f, out, 0, 1, 2, 3<<40, 260)

	_, err := f.module.Kernel("absent")
	refused(t, err, `no kernel "absent"`)
	_, err = f.Load([]byte("not code"))
	refused(t, err, "cuModuleLoadData")
	err = echo.Launch(f.stream, oneThread, uint8(1), &mixed{}, uint16(1), out)
	refused(t, err, "holds Go pointers")
	err = echo.Launch(f.stream, gpu.Shape{Blocks: 1}, uint8(1), mixed{}, uint16(1), out)
	refused(t, err, "cannot have the shape")

	// Older drivers cannot tell a kernel's parameters.
	if version, _ := gpu.DriverVersion(); version >= 12040 {
		err = echo.Launch(f.stream, oneThread, out)
		refused(t, err, "takes 4 arguments, not 1")
		err = echo.Launch(f.stream, oneThread, 1, mixed{}, uint16(1), out)
		refused(t, err, "argument 1, of type int, has 8 bytes, and the parameter 1")
	}
}

func TestCooperativeLaunchFitsTheGrid(t *testing.T) {
	f := newFixture(t)
	census := f.kernel(t, "census")
	all, err := census.Resident(gpu.Shape{Threads: 256})
	ok(t, err)
	if multiprocessors := f.Info().Multiprocessors; all < multiprocessors || all%multiprocessors != 0 {
		t.Errorf("%d blocks fit, want a positive multiple of the %d multiprocessors", all, multiprocessors)
	}

	for _, c := range []struct{ sharers, asked, want int }{
		{sharers: 1, asked: 0, want: all},
		{sharers: 1, asked: 1_000_000, want: all},
		{sharers: 1, asked: 3, want: 3},
		{sharers: 4, asked: 0, want: all / 4},
	} {
		f.SetSharers(c.sharers)
		counts := upload[uint32](t, f, 0, 0)
		ok(t, census.LaunchCooperative(f.stream, gpu.Shape{Blocks: c.asked, Threads: 256}, counts))
		expect(t, f, counts, uint32(c.want), uint32(c.want))
	}

	f.SetSharers(1)
	fewer, err := census.Resident(gpu.Shape{Threads: 256, SharedBytes: 48 << 10})
	ok(t, err)
	if fewer >= all {
		t.Errorf("%d blocks fit with shared memory, want fewer than %d", fewer, all)
	}

	f.SetSharers(all + 1)
	refused(t, census.LaunchCooperative(f.stream, gpu.Shape{Threads: 256}), "use smaller blocks")
}

func TestGraphsRunOnlyWhenLaunched(t *testing.T) {
	f := newFixture(t)
	other, err := f.NewStream()
	ok(t, err)
	scale := f.kernel(t, "scale")
	data := upload[float32](t, f, 1, 2)

	// The outer graph doubles both elements, and the inner one triples the first.
	var inner *gpu.Graph
	outer, err := f.stream.Capture(func() (err error) {
		inner, err = other.Capture(func() error {
			if err := scale.Launch(f.stream, oneThread, data, int64(2), float32(2)); err != nil {
				return err
			}
			return scale.Launch(other, oneThread, data, int64(1), float32(3))
		})
		return err
	})
	ok(t, err)
	expect(t, f, data, 1, 2)

	ok(t, outer.Launch(f.stream))
	ok(t, outer.Launch(f.stream))
	ok(t, inner.Launch(f.stream))
	expect(t, f, data, 12, 8)

	// A capture that fails runs nothing, and leaves the stream usable.
	_, err = f.stream.Capture(func() error {
		ok(t, data.Zero(f.stream))
		return errors.New("changed my mind")
	})
	refused(t, err, "changed my mind")
	_, err = f.NullStream().Capture(func() error { return nil })
	refused(t, err, "null stream cannot be captured")
	expect(t, f, data, 12, 8)
}

// timedCalls returns, by name, the calls that a benchmark makes while its clock runs.
func timedCalls(t testing.TB) map[string]func() error {
	f := newFixture(t)
	scale := f.kernel(t, "scale")
	census := f.kernel(t, "census")
	data := upload[float32](t, f, 1, 2)
	counts := upload[uint32](t, f, 0, 0)
	event, err := f.NewEvent()
	ok(t, err)
	graph, err := f.stream.Capture(func() error { return data.Zero(f.stream) })
	ok(t, err)

	ctx := t.Context()
	return map[string]func() error{
		"Do":          func() error { return f.Do(func() error { return ctx.Err() }) },
		"Wait":        func() error { return f.stream.Wait(ctx) },
		"Record":      func() error { return event.Record(f.stream) },
		"Graph":       func() error { return graph.Launch(f.stream) },
		"Cooperative": func() error { return census.LaunchCooperative(f.stream, oneThread, counts) },
		"Done": func() error {
			_, err := f.stream.Done()
			return err
		},
		"Launch": func() error {
			return scale.Launch(f.stream, oneThread, data.Slice(1, 2), int64(data.Len()-1), float32(data.Len()))
		},
	}
}

func TestTimedCallsAllocateNothing(t *testing.T) {
	for name, call := range timedCalls(t) {
		if n := testing.AllocsPerRun(20, func() { ok(t, call()) }); n != 0 {
			t.Errorf("%s allocates %v times, want 0", name, n)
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
