package loop

//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --archs 70,80,90,100,120 kernels.cu

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"math/bits"
	"sync/atomic"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
)

//go:embed kernels.fatbin
var image string

const threads = 128

// problem and exchange match their namesakes in kernels.cu.
type problem struct {
	x, sums, totals uintptr
	rows, columns   uint64
	segments, crew  uint32
}

type exchanger struct {
	inboxes, giveUp, gaveUp       uintptr
	rank, ranks, firstStep, steps uint32
}

// solver is one rank's part of the loop. What it makes is closed with the communicator and the device.
type solver struct {
	comm             *collectives.Comm
	stream           *gpu.Stream
	step, persistent *gpu.Kernel
	x, sums, totals  gpu.Buffer[uint32]
	problem          problem
	shape            gpu.Shape

	exchanger exchanger
	giveUp    *uint32
}

func newSolver(comm *collectives.Comm, stream *gpu.Stream, rows, columns int) (*solver, error) {
	dev := comm.Device()
	module, err := dev.Load([]byte(image))
	if err != nil {
		return nil, err
	}
	s := &solver{comm: comm, stream: stream}
	kernel := func(name string) (k *gpu.Kernel) {
		if err == nil {
			k, err = module.Kernel(name)
		}
		return k
	}
	alloc := func(n int) (buffer gpu.Buffer[uint32], at uintptr) {
		if err == nil {
			buffer, err = gpu.Alloc[uint32](dev, n)
			at, _ = buffer.Pointer() // fails only if Alloc did
		}
		return buffer, at
	}
	s.step, s.persistent = kernel("step"), kernel("persistent")
	s.x, s.problem.x = alloc(rows * columns)
	s.sums, s.problem.sums = alloc(rows)
	s.totals, s.problem.totals = alloc(rows)

	// Rows are cut up only where there are too few to fill the GPU, and long enough to be worth a sync of the grid.
	crew := min(32, 1<<bits.Len(uint(columns-1)))
	enough := dev.Info().Multiprocessors * 2048
	segments := max(1, min(enough/(rows*crew), columns/(crew*32)))
	s.problem.rows, s.problem.columns, s.problem.segments, s.problem.crew = uint64(rows), uint64(columns), uint32(segments), uint32(crew)
	s.shape = gpu.Shape{Blocks: (min(rows*segments*crew, 4*enough) + threads - 1) / threads, Threads: threads}
	return s, err
}

// reset starts the loop afresh. x is scratch space for the first values.
func (s *solver) reset(x []uint32) error {
	columns := int(s.problem.columns)
	for row := range int(s.problem.rows) {
		for column := range columns {
			x[row*columns+column] = start(s.comm.Rank(), row, column)
		}
	}
	return cmp.Or(s.sums.Zero(s.stream), s.totals.Zero(s.stream), s.x.Write(s.stream, x))
}

// launch queues steps as a kernel and an all-reduce each.
func (s *solver) launch(steps int) (err error) {
	for ; steps > 0 && err == nil; steps-- {
		if s.problem.segments > 1 {
			err = s.sums.Zero(s.stream)
		}
		err = cmp.Or(err, s.step.Launch(s.stream, s.shape, s.problem), collectives.AllReduce(s.comm, s.sums, s.totals, collectives.Sum, s.stream))
	}
	return err
}

// openInboxes makes the windows that the persistent kernel exchanges through. Every rank calls it, and must have
// returned before any launches the kernel.
func (s *solver) openInboxes(ctx context.Context) error {
	dev, ranks := s.comm.Device(), s.comm.Size()
	inboxes := make([]uint64, ranks)
	if ranks > 1 {
		inbox, err := collectives.Alloc[uint64](dev, 2*ranks*int(s.problem.rows))
		if err != nil {
			return err
		}
		window, err := s.comm.RegisterWindow(ctx, inbox)
		if err != nil {
			return err
		}
		for peer := range inboxes {
			at, err := window.PeerPointer(peer, 0)
			if err != nil {
				return err
			}
			inboxes[peer] = uint64(at)
		}
		if err := inbox.Zero(s.stream); err != nil {
			return err
		}
	}
	table, tableErr := gpu.Alloc[uint64](dev, ranks)
	gaveUp, gaveUpErr := gpu.Alloc[uint32](dev, 1)
	giveUp, flag, giveUpErr := gpu.AllocMapped[uint32](dev, 1)
	if err := cmp.Or(tableErr, gaveUpErr, giveUpErr); err != nil {
		return err
	}
	s.giveUp, s.exchanger = &flag[0], exchanger{rank: uint32(s.comm.Rank()), ranks: uint32(ranks), firstStep: 1}
	s.exchanger.inboxes, tableErr = table.Pointer()
	s.exchanger.gaveUp, gaveUpErr = gaveUp.Pointer()
	s.exchanger.giveUp, giveUpErr = giveUp.Pointer()
	return cmp.Or(tableErr, gaveUpErr, giveUpErr, gaveUp.Zero(s.stream), table.Write(s.stream, inboxes))
}

// persist queues steps as one cooperative kernel.
func (s *solver) persist(steps int) error {
	s.exchanger.steps = uint32(steps)
	err := s.persistent.LaunchCooperative(s.stream, s.shape, s.problem, s.exchanger)
	s.exchanger.firstStep += uint32(steps)
	return err
}

// wait tells a kernel that still spins when ctx ends to give up, so that a lost peer does not wedge the GPU.
func (s *solver) wait(ctx context.Context) error {
	err := s.comm.Wait(ctx, s.stream)
	if err != nil && s.giveUp != nil {
		atomic.StoreUint32(s.giveUp, 1)
		return errors.Join(err, s.stream.Wait(context.Background()))
	}
	return err
}
