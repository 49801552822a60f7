package nccl

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// openWithBuffers opens a back end with so many ranks in this process, which share GPUs if they must.
func openWithBuffers(t *testing.T, world exchange.Team, ranks int, bytes int64) *Backend {
	t.Helper()
	devices := plan.Devices{Threads: 1, PerThread: ranks, First: plan.ByLocalRank, Share: true}
	for name, value := range PrepareEnvironment(devices) {
		t.Setenv(name, value)
	}

	b, err := Open(t.Context(), world, devices)
	testenv.Must(t, err)
	for _, d := range b.Devices() {
		testenv.Must(t, d.Allocate(bytes))
	}
	return b
}

// checkAllReduce runs and checks one all-reduce.
func checkAllReduce(t *testing.T, comm backend.Comm, series plan.Series, bytes int64) {
	t.Helper()
	c := series.At(bytes)
	l := comm.Lanes()[0]
	devices, first := l.Ranks()
	send, recv := c.Buffers(0, 0)

	spec := pattern.Spec{Kind: pattern.Input, Type: c.Type, Op: c.Op, Ranks: c.Ranks, Round: uint64(c.Ranks)}
	for i, d := range devices {
		spec.Rank = first + i
		testenv.Must(t, d.Fill(send, spec))
	}

	testenv.Must(t, l.Prepare(c))
	testenv.Must(t, l.Enqueue(t.Context(), 0))
	testenv.Must(t, l.Wait(t.Context()))

	spec.Kind = pattern.Reduced
	for _, d := range devices {
		wrong, err := d.Check(recv, spec)
		testenv.Must(t, err)
		if wrong.Count != 0 {
			t.Errorf("%s gave wrong data: %+v", c, wrong)
		}
	}
}

func TestTheTimedCallsAllocateNothing(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 1, time.Minute, func(world *testranks.World) {
		ctx := t.Context()
		library, err := collectives.Load("")
		testenv.Must(t, err)
		ranks := 1
		if library.Version >= hasRanksSharing {
			ranks = 2
		}

		b := openWithBuffers(t, world, ranks, 1<<20)
		comm, err := b.Connect(ctx, world, plan.Default().Comm)
		testenv.Must(t, err)
		series := plan.Series{Type: element.Float32, Op: element.MulSum, Ranks: ranks, Traffic: plan.Traffic{Spread: 1}}
		checkAllReduce(t, comm, series, 4096)

		l := comm.Lanes()[0]
		enqueue := func() error { return l.Enqueue(ctx, 1024) }
		timedCalls := func() {
			testenv.Must(t, enqueue())
			testenv.Must(t, l.Group(ctx, enqueue))
			testenv.Must(t, l.Wait(ctx))
		}
		for _, series.Op = range []element.Op{element.MulSum, element.Sum} { // Only a sum's calls are replayed.
			for _, series.Collective = range plan.Standard() {
				testenv.Must(t, l.Prepare(series.At(4096)))
				if n := testing.AllocsPerRun(3, timedCalls); n != 0 {
					t.Errorf("%s allocates %v times, want none", series, n)
				}
			}
		}

		graph, err := l.Capture(enqueue)
		testenv.Must(t, err)
		testenv.Must(t, graph.Launch())
		testenv.Must(t, l.Wait(ctx))

		// The graph is still open, which must not hold these up. Closing twice is allowed.
		testenv.Must(t, comm.Close(ctx))
		testenv.Must(t, comm.Close(ctx))
		testenv.Must(t, b.Close())
	})
}

// On one rank each of these collectives only copies: the first by NCCL, the second by CUDA.
func TestARepeatedOperationReachesEverySlot(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 1, time.Minute, func(world *testranks.World) {
		const shift, stride, slots = 3, 2048, 4
		ctx := t.Context()
		b := openWithBuffers(t, world, 1, 1<<20)
		comm, err := b.NewComm(ctx, world, plan.Default().Comm)
		testenv.Must(t, err)
		l := comm.lanes[0]
		device := b.Devices()[0]

		for round, collective := range []plan.Collective{plan.AllGather, plan.Hypercube} {
			c := plan.Series{Collective: collective, Type: element.Int32, Ranks: 1}.At(4096)
			spec := func(slot int64) pattern.Spec {
				slotRound := uint64(round*slots) + uint64(slot)
				return pattern.Spec{Kind: pattern.Input, Type: c.Type, Ranks: 1, Round: slotRound}
			}
			for slot := range int64(slots) {
				send, recv := c.Buffers(0, shift+slot*stride)
				unwritten := spec(slot)
				unwritten.Inverted = true
				testenv.Must(t, device.Fill(send, spec(slot)))
				testenv.Must(t, device.Fill(recv, unwritten))
			}

			testenv.Must(t, l.Prepare(c))
			if l.operation.calls == nil {
				t.Errorf("the calls of %s were not recorded", c)
			}
			testenv.Must(t, l.Repeater().Repeat(ctx, shift, stride, slots-1))
			testenv.Must(t, l.Wait(ctx))

			for slot := range int64(slots) {
				_, recv := c.Buffers(0, shift+slot*stride)
				wrong, err := device.Check(recv, spec(slot))
				testenv.Must(t, err)
				if written, want := wrong.Count == 0, slot < slots-1; written != want {
					t.Errorf("%s: slot %d written is %v, want %v: %+v", c, slot, written, want, wrong)
				}
			}
		}
		testenv.Must(t, comm.Close(ctx))
		testenv.Must(t, b.Close())
	})
}

func TestTheEnvironmentCanMakeACommunicatorNonBlocking(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 2, time.Minute, func(world *testranks.World) {
		t.Setenv("NCCL_COMM_BLOCKING", "0")
		b := openWithBuffers(t, world, 1, 1<<20)
		comm, err := b.Connect(t.Context(), world, plan.Default().Comm)
		testenv.Must(t, err)
		if !comm.NonBlocking() {
			t.Error("the communicator says that it blocks")
		}
		checkAllReduce(t, comm, plan.Series{Type: element.Int32, Ranks: 2}, 4096)
		testenv.Must(t, comm.Close(t.Context()))
		testenv.Must(t, b.Close())
	})
}

func TestACountAbove32Bits(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 1, time.Minute, func(world *testranks.World) {
		const bytes = 1<<32 + 4096
		b := openWithBuffers(t, world, 1, bytes)
		comm, err := b.Connect(t.Context(), world, plan.Default().Comm)
		testenv.Must(t, err)
		checkAllReduce(t, comm, plan.Series{Type: element.Uint8, Ranks: 1}, bytes)
		testenv.Must(t, comm.Close(t.Context()))
		testenv.Must(t, b.Close())
	})
}

// The first time, the stuck rank has not yet connected to the others, so NCCL's own shrink cannot be used.
func TestShrinkPastAStuckRank(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 3, 90*time.Second, func(world *testranks.World) {
		const stuck = 1
		ctx := t.Context()
		b := openWithBuffers(t, world, 1, 1<<20)
		for _, connected := range []bool{false, true} {
			comm, err := b.Connect(ctx, world, plan.Comm{CTAPolicy: -1, NonBlocking: true})
			testenv.Must(t, err)
			series := plan.Series{Type: element.Int32, Ranks: 3}
			if connected {
				checkAllReduce(t, comm, series, 4096)
			}

			if world.Rank() != stuck {
				wantStall(t, comm.Lanes()[0], series.At(4096))
				comm, err = comm.Shrink(ctx, world.Team(fmt.Sprint("connected-", connected), 0, 2))
				testenv.Must(t, err)
				series.Ranks = 2
				checkAllReduce(t, comm, series, 4096)
			}
			testenv.Must(t, world.Barrier(ctx))
			testenv.Must(t, comm.Abort())
		}
	})
}

// wantStall runs an operation that another rank stays out of. Either the queueing or the wait may be what stalls.
func wantStall(t *testing.T, l backend.Lane, c plan.Case) {
	t.Helper()
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	testenv.Must(t, l.Prepare(c))

	enqueueErr := l.Enqueue(brief, 0)
	waitErr := l.Wait(brief)
	if err := errors.Join(enqueueErr, waitErr); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("waiting for a stuck rank gave %v, want the context's deadline", err)
	}
}
