package loop

//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --archs 70,80,90,100,120 kernels.cu

import (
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

const (
	threadsPerBlock          = 128
	threadsPerWarp           = 32
	threadsPerMultiprocessor = 2048
	// minColumnsPerThread is the least work for each thread that makes cutting up a row worth a sync of the grid.
	minColumnsPerThread = 32
)

// problemArgs is a kernel argument with the layout of Problem in kernels.cu.
type problemArgs struct {
	x, sums, totals uintptr
	rows, columns   uint64
	// Each row is cut into segments, and each segment is updated by a crew of this many threads of one warp.
	segments, crew uint32
}

// exchangeArgs is a kernel argument with the layout of Exchange in kernels.cu.
type exchangeArgs struct {
	// inboxes points to the address of each rank's inbox, where the other ranks write their sums.
	inboxes uintptr
	// The host sets the flag at giveUp to stop a kernel that waits. The kernel spreads that by the flag at gaveUp.
	giveUp, gaveUp   uintptr
	rank, ranks      uint32
	firstStep, steps uint32
}

// solver is one rank's part of the loop. What it allocates is closed with the communicator and the device.
type solver struct {
	comm   *collectives.Comm
	stream *gpu.Stream

	step, persistent *gpu.Kernel
	shape            gpu.Shape
	// x is the matrix. sums has the sum of each row on this rank, and totals its sum over all the ranks.
	x, sums, totals gpu.Buffer[uint32]
	problem         problemArgs

	// These serve the persistent kernel, and are set by openInboxes. giveUp is the host's view of that flag.
	exchange exchangeArgs
	giveUp   *uint32
}

func newSolver(comm *collectives.Comm, stream *gpu.Stream, rows, columns int) (*solver, error) {
	s := &solver{comm: comm, stream: stream}
	if err := s.loadKernels(); err != nil {
		return nil, err
	}
	if err := s.allocateMatrix(rows, columns); err != nil {
		return nil, err
	}
	s.divideWork(rows, columns)
	return s, nil
}

func (s *solver) loadKernels() error {
	module, err := s.comm.Device().Load([]byte(image))
	if err != nil {
		return err
	}
	s.step, err = module.Kernel("step")
	if err != nil {
		return err
	}
	s.persistent, err = module.Kernel("persistent")
	return err
}

func (s *solver) allocateMatrix(rows, columns int) (err error) {
	dev := s.comm.Device()
	s.x, s.problem.x, err = allocate[uint32](dev, rows*columns)
	if err != nil {
		return err
	}
	s.sums, s.problem.sums, err = allocate[uint32](dev, rows)
	if err != nil {
		return err
	}
	s.totals, s.problem.totals, err = allocate[uint32](dev, rows)
	return err
}

// allocate gives a new buffer, and its address for a kernel's arguments.
func allocate[T uint32 | uint64](dev *gpu.Device, n int) (gpu.Buffer[T], uintptr, error) {
	buffer, err := gpu.Alloc[T](dev, n)
	if err != nil {
		return buffer, 0, err
	}
	address, err := buffer.Pointer()
	return buffer, address, err
}

// divideWork shares the matrix among the GPU's threads. Rows are cut up only where they are too few to fill the GPU.
func (s *solver) divideWork(rows, columns int) {
	fullGPU := s.comm.Device().Info().Multiprocessors * threadsPerMultiprocessor
	crew := min(threadsPerWarp, 1<<bits.Len(uint(columns-1))) // The kernels need a power of two.
	segments := max(1, min(fullGPU/(rows*crew), columns/(crew*minColumnsPerThread)))
	threads := min(rows*segments*crew, 4*fullGPU)

	s.problem.rows = uint64(rows)
	s.problem.columns = uint64(columns)
	s.problem.segments = uint32(segments)
	s.problem.crew = uint32(crew)
	s.shape = gpu.Shape{Blocks: (threads + threadsPerBlock - 1) / threadsPerBlock, Threads: threadsPerBlock}
}

// reset puts the loop back at its start. scratch must be as long as the matrix.
func (s *solver) reset(scratch []uint32) error {
	columns := int(s.problem.columns)
	for row := range int(s.problem.rows) {
		for column := range columns {
			scratch[row*columns+column] = firstValue(s.comm.Rank(), row, column)
		}
	}

	if err := s.sums.Zero(s.stream); err != nil {
		return err
	}
	if err := s.totals.Zero(s.stream); err != nil {
		return err
	}
	return s.x.Write(s.stream, scratch)
}

// launch queues steps, each as a kernel and an all-reduce.
func (s *solver) launch(steps int) error {
	for range steps {
		if s.problem.segments > 1 { // The segments of a row add to its sum.
			if err := s.sums.Zero(s.stream); err != nil {
				return err
			}
		}
		if err := s.step.Launch(s.stream, s.shape, s.problem); err != nil {
			return err
		}
		if err := collectives.AllReduce(s.comm, s.sums, s.totals, collectives.Sum, s.stream); err != nil {
			return err
		}
	}
	return nil
}

// openInboxes makes what the persistent kernel needs in order to exchange sums.
// Every rank calls it, and all must have returned before any launches that kernel.
func (s *solver) openInboxes(ctx context.Context) error {
	inboxes, err := s.registerInbox(ctx)
	if err != nil {
		return err
	}

	dev := s.comm.Device()
	table, tableAddress, err := allocate[uint64](dev, len(inboxes))
	if err != nil {
		return err
	}
	gaveUp, gaveUpAddress, err := allocate[uint32](dev, 1)
	if err != nil {
		return err
	}
	giveUp, giveUpOnHost, err := gpu.AllocMapped[uint32](dev, 1)
	if err != nil {
		return err
	}
	giveUpAddress, err := giveUp.Pointer()
	if err != nil {
		return err
	}

	s.giveUp = &giveUpOnHost[0]
	s.exchange = exchangeArgs{
		inboxes:   tableAddress,
		giveUp:    giveUpAddress,
		gaveUp:    gaveUpAddress,
		rank:      uint32(s.comm.Rank()),
		ranks:     uint32(s.comm.Size()),
		firstStep: 1, // An inbox starts zeroed, which would pass for the sums of step 0.
	}
	if err := gaveUp.Zero(s.stream); err != nil {
		return err
	}
	return table.Write(s.stream, inboxes)
}

// registerInbox makes this rank's inbox a window, and gives the address at which this rank reaches each rank's inbox.
// A lone rank needs none.
func (s *solver) registerInbox(ctx context.Context) ([]uint64, error) {
	ranks := s.comm.Size()
	addresses := make([]uint64, ranks)
	if ranks == 1 {
		return addresses, nil
	}

	// An inbox has a word for each sender and row, once for odd steps and once for even ones.
	inbox, err := collectives.Alloc[uint64](s.comm.Device(), 2*ranks*int(s.problem.rows))
	if err != nil {
		return nil, err
	}
	window, err := s.comm.RegisterWindow(ctx, inbox)
	if err != nil {
		return nil, err
	}
	for peer := range addresses {
		address, err := window.PeerPointer(peer, 0)
		if err != nil {
			return nil, err
		}
		addresses[peer] = uint64(address)
	}
	return addresses, inbox.Zero(s.stream)
}

// launchPersistent queues steps as one cooperative kernel.
func (s *solver) launchPersistent(steps int) error {
	s.exchange.steps = uint32(steps)
	err := s.persistent.LaunchCooperative(s.stream, s.shape, s.problem, s.exchange)
	s.exchange.firstStep += uint32(steps)
	return err
}

// wait waits for the queued steps. If that fails, or ctx ends, it tells a persistent kernel to give up, so that a lost
// peer does not leave the GPU spinning.
func (s *solver) wait(ctx context.Context) error {
	err := s.comm.Wait(ctx, s.stream)
	if err == nil || s.giveUp == nil {
		return err
	}
	atomic.StoreUint32(s.giveUp, 1)
	stopErr := s.stream.Wait(context.Background())
	return errors.Join(err, stopErr)
}
