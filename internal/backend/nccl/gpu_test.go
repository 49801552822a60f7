package nccl

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, world backend.Team, perThread int, bytes int64) backend.Backend {
	t.Helper()
	devices := plan.Devices{Threads: 1, PerThread: perThread, First: plan.ByLocalRank, Share: true}
	for name, value := range PrepareEnvironment(devices) {
		t.Setenv(name, value)
	}
	b, err := Open(t.Context(), world, devices)
	ok(t, err)
	for _, d := range b.Devices() {
		ok(t, d.Allocate(bytes))
	}
	return b
}

// reduce runs and checks one all-reduce.
func reduce(t *testing.T, comm backend.Comm, series plan.Series, bytes int64) {
	t.Helper()
	c, l := series.At(bytes), comm.Lanes()[0]
	devices, first := l.Ranks()
	spec := pattern.Spec{Kind: pattern.Input, Type: c.Type, Op: c.Op, Ranks: c.Ranks, Round: uint64(c.Ranks)}
	send, recv := c.Buffers(0, 0)
	for i, d := range devices {
		spec.Rank = first + i
		ok(t, d.Fill(send, spec))
	}
	ok(t, l.Prepare(c))
	ok(t, l.Enqueue(t.Context(), 0))
	ok(t, l.Wait(t.Context()))
	spec.Kind = pattern.Reduced
	for _, d := range devices {
		if wrong, err := d.Check(recv, spec); err != nil || wrong.Count != 0 {
			t.Errorf("%s: %+v, %v", c, wrong, err)
		}
	}
}

func TestTheTimedCallsAllocateNothing(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 1, time.Minute, func(world *testranks.World) {
		library, err := collectives.Load("")
		ok(t, err)
		ranks, ctx := 1, t.Context()
		if library.Version >= hasRanksSharing {
			ranks = 2
		}
		b := open(t, world, ranks, 1<<20)
		comm, err := b.Connect(ctx, world, plan.Default().Comm)
		ok(t, err)
		series := plan.Series{Type: element.Float32, Op: element.MulSum, Ranks: ranks, Traffic: plan.Traffic{Spread: 1}}
		reduce(t, comm, series, 4096)
		l := comm.Lanes()[0]
		enqueue := func() error { return l.Enqueue(ctx, 1024) }
		for _, series.Op = range []element.Op{element.MulSum, element.Sum} { // only the second is replayed from a tape
			for _, series.Collective = range plan.Standard() {
				ok(t, l.Prepare(series.At(4096)))
				if n := testing.AllocsPerRun(3, func() { ok(t, errors.Join(enqueue(), l.Group(ctx, enqueue), l.Wait(ctx))) }); n != 0 {
					t.Errorf("%s allocates %v times", series, n)
				}
			}
		}
		graph, err := l.Capture(enqueue)
		ok(t, err)
		ok(t, errors.Join(graph.Launch(), l.Wait(ctx)))
		ok(t, errors.Join(comm.Close(ctx), comm.Close(ctx), b.Close())) // the open graph must not hold these up
	})
}

// On one rank each of these only copies: the first by NCCL, the second by CUDA.
func TestARepeatedOperationReachesEverySlot(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 1, time.Minute, func(world *testranks.World) {
		const shift, stride, slots = 3, 2048, 4
		b, ctx := open(t, world, 1, 1<<20), t.Context()
		comm, err := b.Connect(ctx, world, plan.Default().Comm)
		ok(t, err)
		l, device := comm.Lanes()[0], b.Devices()[0]
		for round, collective := range []plan.Collective{plan.AllGather, plan.Hypercube} {
			c := plan.Series{Collective: collective, Type: element.Int32, Ranks: 1}.At(4096)
			spec := func(slot int64) pattern.Spec {
				return pattern.Spec{Kind: pattern.Input, Type: c.Type, Ranks: 1, Round: uint64(round*slots) + uint64(slot)}
			}
			for slot := range int64(slots) {
				send, recv := c.Buffers(0, shift+slot*stride)
				unwritten := spec(slot)
				unwritten.Inverted = true
				ok(t, errors.Join(device.Fill(send, spec(slot)), device.Fill(recv, unwritten)))
			}
			if ok(t, l.Prepare(c)); l.(*lane).operation.tape == nil {
				t.Errorf("%s has no tape", c)
			}
			ok(t, errors.Join(l.Repeater().Repeat(ctx, shift, stride, slots-1), l.Wait(ctx)))
			for slot := range int64(slots) {
				_, recv := c.Buffers(0, shift+slot*stride)
				if wrong, err := device.Check(recv, spec(slot)); err != nil || (wrong.Count == 0) != (slot < slots-1) {
					t.Errorf("%s, slot %d of %d written: %+v, %v", c, slot, slots-1, wrong, err)
				}
			}
		}
		ok(t, errors.Join(comm.Close(ctx), b.Close()))
	})
}

func TestACountAbove32Bits(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 1, time.Minute, func(world *testranks.World) {
		const bytes = 1<<32 + 4096
		b := open(t, world, 1, bytes)
		comm, err := b.Connect(t.Context(), world, plan.Default().Comm)
		ok(t, err)
		reduce(t, comm, plan.Series{Type: element.Uint8, Ranks: 1}, bytes)
		ok(t, errors.Join(comm.Close(t.Context()), b.Close()))
	})
}

// The first time, the lost rank has not yet connected to the others, and NCCL's own shrink cannot be used.
func TestShrinkPastAStuckRank(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 3, 90*time.Second, func(world *testranks.World) {
		b, ctx := open(t, world, 1, 1<<20), t.Context()
		for _, connected := range []bool{false, true} {
			comm, err := b.Connect(ctx, world, plan.Comm{CTAPolicy: -1, NonBlocking: true})
			ok(t, err)
			series := plan.Series{Type: element.Int32, Ranks: 3}
			if connected {
				reduce(t, comm, series, 4096)
			}
			if world.Rank() != 1 {
				brief, cancel := context.WithTimeout(ctx, time.Second)
				l := comm.Lanes()[0]
				ok(t, l.Prepare(series.At(4096)))
				if err := errors.Join(l.Enqueue(brief, 0), l.Wait(brief)); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("waiting for a stuck rank: %v", err)
				}
				cancel()
				comm, err = comm.Shrink(ctx, world.Team(map[bool]string{false: "early", true: "late"}[connected], 0, 2))
				ok(t, err)
				series.Ranks = 2
				reduce(t, comm, series, 4096)
			}
			ok(t, errors.Join(world.Barrier(ctx), comm.Abort()))
		}
	})
}
