package collectives

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

// process is one rank of a test, with the checks that the tests share. In a GPU test, all ranks use GPU 0.
type process struct {
	*testing.T
	ctx     context.Context
	world   *testranks.World
	rank    int
	version Version
	dev     *gpu.Device
	stream  *gpu.Stream
}

// layout is where NCCL is told that the ranks are.
type layout int

const (
	oneHost       layout = iota // A release that cannot share a GPU gets separateHosts instead.
	separateHosts               // The ranks talk over sockets.
)

// sharesGPUs is the first release that allows several ranks of one host on one GPU.
const sharesGPUs Version = 23000

const gpuTestLimit = 100 * time.Second

// onRanks runs body in size processes, as a test of the GPU suite.
func onRanks(t *testing.T, size int, hosts layout, body func(p *process)) {
	testenv.NeedGPU(t)
	testranks.Run(t, size, gpuTestLimit, func(world *testranks.World) {
		body(newProcess(t, world, hosts))
		if t.Failed() {
			fmt.Fprintln(os.Stderr, "NCCL's last warning:", LastWarning())
		}
	})
}

// newProcess loads NCCL and opens the GPU.
func newProcess(t *testing.T, world *testranks.World, hosts layout) *process {
	p := &process{T: t, ctx: t.Context(), world: world, rank: world.Rank()}
	p.version = must(Load(""))(p).Version

	t.Setenv("NCCL_MAX_CTAS", "4")
	if hosts == oneHost && p.version >= sharesGPUs {
		t.Setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1")
	} else {
		t.Setenv("NCCL_HOSTID", fmt.Sprint("host", p.rank))
	}

	p.dev = must(gpu.Open(0))(p)
	p.stream = must(p.dev.NewStream())(p)
	return p
}

// withoutGPU runs body in size processes that have loaded a real, old NCCL, and have no device.
func withoutGPU(t *testing.T, size int, body func(p *process)) {
	library := testenv.Tool(t, "nccl-2.22.3")
	testranks.Run(t, size, time.Minute, func(world *testranks.World) {
		p := &process{T: t, ctx: t.Context(), world: world, rank: world.Rank()}
		p.version = must(Load(library))(p).Version
		body(p)
	})
}

// unconnectedComm is rank 0 of a communicator that NCCL has never heard of, for what happens before NCCL is called.
func unconnectedComm(size int) *Comm {
	c := newComm(loaded.Load().NewComm(0), nil, false)
	c.size = size
	return c
}

// run is a subtest with its own deadline and exchanges, so that its failure leaves the ranks in step for the next.
func (p *process) run(name string, body func(p *process)) {
	p.Run(name, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(p.ctx, 45*time.Second)
		defer cancel()
		sub := *p
		sub.T = t
		sub.ctx = ctx
		sub.world = p.world.Team(t.Name(), p.world.Members()...)

		sub.ok(sub.world.Barrier(ctx))
		body(&sub)
	})
}

// briefly gives a context for a call that is expected to hang.
func (p *process) briefly() context.Context {
	ctx, cancel := context.WithTimeout(p.ctx, 500*time.Millisecond)
	p.Cleanup(cancel)
	return ctx
}

// must gives the value of a call that has to succeed, as in must(f())(p). Go allows no argument beside f's results.
func must[T any](value T, err error) func(*process) T {
	return func(p *process) T {
		p.Helper()
		p.ok(err)
		return value
	}
}

// ok ends the test if err is not nil.
func (p *process) ok(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// refused checks that err matches want.
func (p *process) refused(err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Errorf("got %v, want %v", err, want)
	}
}

// says checks that err has text in its message.
func (p *process) says(err error, text string) {
	p.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		p.Errorf("got %v, want an error that says %q", err, text)
	}
}

// tooOld checks that a call was refused if, and only if, the release lacks its feature. It reports whether it does.
func (p *process) tooOld(err error, needs Version) bool {
	p.Helper()
	if p.version >= needs {
		p.ok(err)
		return false
	}

	old, ok := errors.AsType[*VersionError](err)
	switch {
	case !ok:
		p.Errorf("got %v, want a *VersionError", err)
	case old.Needs != needs:
		p.Errorf("the refusal names %s, want %s", old.Needs, needs)
	}
	return true
}

// connect makes a communicator of all the processes, which ends with the test.
func (p *process) connect(config Config) *Comm {
	p.Helper()
	return p.closeAtEnd(must(config.Connect(p.ctx, p.world, p.dev))(p))
}

// closeAtEnd closes c when the test ends, or aborts it after a failure, which may have left work stuck.
func (p *process) closeAtEnd(c *Comm) *Comm {
	p.Cleanup(func() {
		end := c.Close
		if p.Failed() {
			end = c.Abort
		}
		if err := end(); err != nil {
			p.Error(err)
		}
	})
	return c
}

// buffer gives a new buffer that holds values.
func (p *process) buffer(values ...float32) gpu.Buffer[float32] {
	p.Helper()
	b := must(gpu.Alloc[float32](p.dev, len(values)))(p)
	p.ok(b.Write(p.stream, values))
	return b
}

// blank gives a new buffer of n elements, all -1.
func (p *process) blank(n int) gpu.Buffer[float32] {
	return p.buffer(slices.Repeat([]float32{-1}, n)...)
}

// expect waits for the stream, and checks what b holds.
func (p *process) expect(c *Comm, b gpu.Buffer[float32], want ...float32) {
	p.Helper()
	p.ok(c.Wait(p.ctx, p.stream))
	got := make([]float32, b.Len())
	p.ok(b.Read(p.stream, got))
	if !slices.Equal(got, want) {
		p.Errorf("got %v, want %v", got, want)
	}
}

// sumOfProcesses all-reduces 10 to the power of each process's rank, which shows who is in c.
func (p *process) sumOfProcesses(c *Comm, want float32) {
	p.Helper()
	b := p.buffer([]float32{1, 10, 100}[p.rank])
	p.ok(AllReduce(c, b, b, Sum, p.stream))
	p.expect(c, b, want)
}
