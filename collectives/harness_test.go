package collectives

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

// process is one rank of a GPU test. All ranks use GPU 0.
type process struct {
	*testing.T
	ctx     context.Context
	world   *testranks.World
	rank    int
	version Version
	dev     *gpu.Device
	stream  *gpu.Stream
}

type layout int

const (
	oneHost       layout = iota // where the release can
	separateHosts               // as NCCL sees them
)

const sharesGPUs Version = 23000

func onRanks(t *testing.T, size int, hosts layout, body func(p *process)) {
	testenv.NeedGPU(t)
	testranks.Run(t, size, 100*time.Second, func(world *testranks.World) {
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
		body(p)
		if t.Failed() {
			fmt.Fprintln(os.Stderr, "NCCL's last warning:", LastWarning())
		}
	})
}

// run is a subtest with its own deadline and exchanges, so that its failure leaves the ranks in step for the next.
func (p *process) run(name string, body func(p *process)) {
	p.Run(name, func(t *testing.T) {
		sub := *p
		ctx, cancel := context.WithTimeout(p.ctx, 45*time.Second)
		defer cancel()
		sub.T, sub.ctx, sub.world = t, ctx, p.world.Team(t.Name(), p.world.Members()...)
		sub.ok(sub.world.Barrier(ctx))
		body(&sub)
	})
}

func must[T any](value T, err error) func(*process) T {
	return func(p *process) T {
		p.Helper()
		p.ok(err)
		return value
	}
}

func (p *process) ok(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *process) refused(err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Errorf("got %v, want %v", err, want)
	}
}

// tooOld checks that a call was refused if, and only if, the release lacks its feature.
func (p *process) tooOld(err error, needs Version) bool {
	p.Helper()
	if p.version >= needs {
		p.ok(err)
	} else if old, ok := errors.AsType[*VersionError](err); !ok || old.Needs != needs {
		p.Errorf("got %v, want a refusal that names %s", err, needs)
	}
	return p.version < needs
}

func (p *process) connect(config Config) *Comm {
	p.Helper()
	return p.closeAtEnd(must(config.Connect(p.ctx, p.world, p.dev))(p))
}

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

func (p *process) buffer(values ...float32) gpu.Buffer[float32] {
	p.Helper()
	b := must(gpu.Alloc[float32](p.dev, len(values)))(p)
	p.ok(b.Write(p.stream, values))
	return b
}

func (p *process) blank(n int) gpu.Buffer[float32] {
	return p.buffer(slices.Repeat([]float32{-1}, n)...)
}

// expect waits for the stream, and compares.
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
