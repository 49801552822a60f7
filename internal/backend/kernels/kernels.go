// Package kernels holds the collectives that -D runs in place of NCCL's own, written on its device API.
package kernels

// Each file is compiled against the oldest headers that have what it uses, since later libraries serve those.
// GIN kernels run only on the library of their headers, so they take the newest.
//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --nccl nccl-2.29.2 --archs 70,80,90,100,120 lsa.cu
//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --nccl nccl-2.30.7 --archs 80,90,100,120 blocks.cu --extended-lambda
//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --nccl cuda --archs 80,90,100 gin.cu --extended-lambda

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
	"github.com/ncclrun/ncclrun/internal/sys/recorded"
)

var (
	//go:embed lsa.fatbin
	lsaImage string
	//go:embed blocks.fatbin
	blocksImage string
	//go:embed gin.fatbin
	ginImage string
)

// Kind is one of the kernels that -D numbers.
type Kind struct {
	name          string
	image         *string
	since         collectives.Version
	threads       int
	wideOnly      bool // no 8-bit or 16-bit types
	multimem, gin bool
}

const deviceAPI, ginAPI, blocksAPI collectives.Version = 22800, 22807, 22907

// kinds has nccl-tests' numbers, less one, and then ours.
var kinds = map[plan.Collective][]Kind{
	plan.AllReduce: {
		{name: "all_reduce_plain", image: &lsaImage, since: deviceAPI, threads: 512},
		{name: "all_reduce_tuned", image: &lsaImage, since: deviceAPI, threads: 1024},
		{name: "all_reduce_multimem", image: &lsaImage, since: deviceAPI, threads: 512, wideOnly: true, multimem: true},
		{name: "all_reduce_multimem_tuned", image: &lsaImage, since: deviceAPI, threads: 512, wideOnly: true, multimem: true},
		{name: "all_reduce_blocks", image: &blocksImage, since: blocksAPI, threads: 512, wideOnly: true},
	},
	plan.AllToAll: {
		{name: "alltoall_plain", image: &lsaImage, since: deviceAPI, threads: 512},
		{name: "alltoall_tuned", image: &lsaImage, since: deviceAPI, threads: 1024},
		{name: "alltoall_gin", image: &ginImage, since: ginAPI, threads: 512, gin: true},
		{name: "alltoall_hybrid", image: &ginImage, since: ginAPI, threads: 512, gin: true},
	},
	plan.AllGather: {{name: "all_gather_blocks", image: &blocksImage, since: blocksAPI, threads: 512}},
}

// Find gives the kernel with this number for a series, or says why there is none on this release of NCCL.
func Find(s plan.Series, number int, release collectives.Version) (Kind, error) {
	if number < 1 || number > len(kinds[s.Collective]) {
		return Kind{}, exit.Errorf(exit.Unsupported, "%s has no device kernel %d: -D takes 1 to 5 for all_reduce, 1 to 4 for alltoall and 1 for all_gather", s.Collective, number)
	}
	k := kinds[s.Collective][number-1]
	if err := release.Require(fmt.Sprintf("-D %d", number), k.since); err != nil {
		return k, exit.Errorf(exit.DeviceAPI, "%w", err)
	}
	fp8 := s.Type == element.Float8E4M3 || s.Type == element.Float8E5M2
	switch {
	case !s.Collective.Reduces():
	case s.Op != element.Sum:
		return k, exit.Errorf(exit.Unsupported, "device kernels only sum: use -o sum")
	case fp8 || k.wideOnly && s.Type.Size() < 4:
		return k, exit.Errorf(exit.Unsupported, "device kernel %d does not sum %s: choose another type with -d", number, s.Type)
	}
	return k, nil
}

func (k Kind) function(s plan.Series) string {
	if !s.Collective.Reduces() {
		return k.name
	}
	return strings.Replace(k.name+"_"+s.Type.String(), "_int", "_uint", 1)
}

// Untried reports whether the kernel has never run on hardware.
func (k Kind) Untried() bool { return k.multimem || k.gin }

// Loaded is a kind of kernel, ready on one rank.
type Loaded struct {
	kind     Kind
	module   *gpu.Module
	argument []byte
	blocks   int

	kernels  map[string]*gpu.Kernel
	kernel   *gpu.Kernel
	shape    gpu.Shape
	operands Operands
	stream   *gpu.Stream
	recorded *recorded.Calls
}

// Load is called by every rank of comm. What it makes is closed with the communicator and the device.
func (k Kind) Load(ctx context.Context, comm *collectives.Comm, blocks int) (*Loaded, error) {
	_, team, err := comm.LSATeam()
	if err != nil {
		return nil, err
	}
	if team < comm.Size() && !k.gin {
		return nil, exit.Errorf(exit.DeviceAPI, "this kernel needs peer access between all %d ranks, and only %d have it: run it within one host or NVLink domain", comm.Size(), team)
	}
	needs := collectives.Requirements{LSABarriers: blocks, Multimem: k.multimem}
	if k.gin {
		needs = collectives.Requirements{GIN: collectives.AllRanks, Barriers: blocks, Signals: blocks}
	}
	l := &Loaded{kind: k, blocks: blocks, kernels: map[string]*gpu.Kernel{}}
	if l.module, err = comm.Device().Load([]byte(*k.image)); err != nil {
		return nil, exit.Errorf(exit.DeviceAPI, "%w", err)
	}
	devComm, err := comm.NewDeviceComm(ctx, l.module, needs)
	if _, misfit := errors.AsType[*collectives.HeadersError](err); misfit {
		return nil, exit.Errorf(exit.DeviceAPI, "%w; rebuild for this one with: make kernels build NCCL_HOME=<where it is installed>", err)
	} else if errors.Is(err, errors.ErrUnsupported) {
		return nil, exit.Errorf(exit.DeviceAPI, "%w", err)
	} else if err != nil {
		return nil, err
	}
	l.argument, err = devComm.Argument()
	return l, err
}

// Operands are where a kernel reads and writes: handles of windows, and offsets into them in bytes.
type Operands struct {
	Send, SendOffset, Recv, RecvOffset uintptr
	count                              int64
}

// Prepare chooses the case that Launch runs.
func (l *Loaded) Prepare(c plan.Case, stream *gpu.Stream, operands Operands) (err error) {
	name := l.kind.function(c.Series)
	l.operands, l.shape = operands, gpu.Shape{Blocks: l.blocks, Threads: l.kind.threads}
	l.operands.count = c.Count * int64(c.Type.Size())
	if c.Collective.Reduces() {
		l.operands.count = c.Count
	}
	if vectors := int(c.Bytes() / 16); strings.HasSuffix(l.kind.name, "_tuned") && vectors <= l.blocks*256 {
		l.shape = gpu.Shape{Blocks: max(1, (vectors+255)/256), Threads: 256} // every block costs two barriers
	}
	if l.kernels[name] == nil {
		l.kernels[name], err = l.module.Kernel(name)
	}
	if l.kernel, l.stream = l.kernels[name], stream; err == nil {
		l.recorded, err = recorded.Record(func() error { return l.kernel.Launch(stream, l.shape, l.argument, l.operands) })
	}
	return err
}

// Launch queues the case, with both buffers moved along by shift bytes. It allocates nothing.
func (l *Loaded) Launch(shift int) error {
	o := l.operands
	o.SendOffset, o.RecvOffset = o.SendOffset+uintptr(shift), o.RecvOffset+uintptr(shift)
	if calltrace.On() {
		return l.kernel.Launch(l.stream, l.shape, l.argument, o)
	}
	*(*Operands)(cuda.LastParam(l.recorded)) = o
	return l.recorded.Replay(0, 0, 1)
}
