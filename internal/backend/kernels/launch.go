package kernels

import (
	"context"
	"errors"
	"strings"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
	"github.com/ncclrun/ncclrun/internal/sys/recorded"
)

// Loaded is a kind of kernel, ready on one rank.
type Loaded struct {
	kind      Kind
	module    *gpu.Module
	argument  []byte // the device communicator, as the kernel takes it
	blocks    int
	functions map[string]*gpu.Kernel // those looked up so far, by name

	// The prepared case.
	kernel   *gpu.Kernel
	shape    gpu.Shape
	operands Operands
	stream   *gpu.Stream
	recorded *recorded.Calls
}

// Load makes the kernel ready to run with so many thread blocks. Every rank of comm calls it.
// What it makes is closed with the communicator and the device.
func (k Kind) Load(ctx context.Context, comm *collectives.Comm, blocks int) (*Loaded, error) {
	_, withAccess, err := comm.LSATeam()
	if err != nil {
		return nil, err
	}
	if withAccess < comm.Size() && !k.gin {
		return nil, exit.Errorf(exit.DeviceAPI,
			"this kernel needs peer access between all %d ranks, and only %d have it: "+
				"run it within one host or NVLink domain", comm.Size(), withAccess)
	}

	l := &Loaded{kind: k, blocks: blocks, functions: map[string]*gpu.Kernel{}}
	if l.module, err = comm.Device().Load([]byte(*k.image)); err != nil {
		return nil, exit.Errorf(exit.DeviceAPI, "%w", err)
	}
	deviceComm, err := comm.NewDeviceComm(ctx, l.module, k.requirements(blocks))
	if err != nil {
		return nil, explainDeviceComm(err)
	}
	l.argument, err = deviceComm.Argument()
	return l, err
}

// requirements is what the kernel needs of its device communicator: a barrier for each block, and with GIN a signal.
func (k Kind) requirements(blocks int) collectives.Requirements {
	if k.gin {
		return collectives.Requirements{GIN: collectives.AllRanks, Barriers: blocks, Signals: blocks}
	}
	return collectives.Requirements{LSABarriers: blocks, Multimem: k.multimem}
}

// explainDeviceComm gives an error of NewDeviceComm its exit code, and its fix if there is one.
func explainDeviceComm(err error) error {
	if _, wrongHeaders := errors.AsType[*collectives.HeadersError](err); wrongHeaders {
		return exit.Errorf(exit.DeviceAPI,
			"%w; rebuild for this one with: make kernels build NCCL_HOME=<where it is installed>", err)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return exit.Errorf(exit.DeviceAPI, "%w", err)
	}
	return err
}

// Operands are where a kernel reads and writes: handles of windows, and offsets into them in bytes.
// The layout is that of Operands in common.h.
type Operands struct {
	Send, SendOffset, Recv, RecvOffset uintptr
	// count is in elements for a reduction, and otherwise in bytes for each rank.
	count int64
}

// Prepare chooses the case that Launch runs.
func (l *Loaded) Prepare(c plan.Case, stream *gpu.Stream, operands Operands) (err error) {
	operands.count = c.Count
	if !c.Collective.Reduces() {
		operands.count *= int64(c.Type.Size())
	}
	l.operands = operands
	l.shape = l.shapeFor(c)
	l.stream = stream

	name := l.kind.function(c.Series)
	if l.functions[name] == nil {
		if l.functions[name], err = l.module.Kernel(name); err != nil {
			return err
		}
	}
	l.kernel = l.functions[name]

	l.recorded, err = recorded.Record(func() error { return l.kernel.Launch(stream, l.shape, l.argument, l.operands) })
	return err
}

// shapeFor gives a tuned kernel no more blocks than a small case can keep busy, since every block costs two barriers.
func (l *Loaded) shapeFor(c plan.Case) gpu.Shape {
	const vectorBytes, smallThreads = 16, 256

	vectors := int(c.Bytes() / vectorBytes)
	if strings.HasSuffix(l.kind.name, "_tuned") && vectors <= l.blocks*smallThreads {
		return gpu.Shape{Blocks: max(1, (vectors+smallThreads-1)/smallThreads), Threads: smallThreads}
	}
	return gpu.Shape{Blocks: l.blocks, Threads: l.kind.threads}
}

// Launch queues the case, with both buffers moved along by shift bytes. It allocates nothing.
func (l *Loaded) Launch(shift int) error {
	operands := l.operands
	operands.SendOffset += uintptr(shift)
	operands.RecvOffset += uintptr(shift)
	if calltrace.On() { // The trace would not see a replayed call.
		return l.kernel.Launch(l.stream, l.shape, l.argument, operands)
	}

	// The operands are the last parameter of the recorded launch, so they are changed in place there.
	*(*Operands)(cuda.LastParam(l.recorded)) = operands
	return l.recorded.Replay(0, 0, 1)
}
