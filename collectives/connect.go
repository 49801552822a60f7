package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Connect makes a communicator with NCCL's defaults and one GPU for each process of world, which all call it.
func Connect(ctx context.Context, world World, dev *gpu.Device) (*Comm, error) {
	return Config{}.Connect(ctx, world, dev)
}

// Connect makes a communicator with one GPU for each process of world, which all call it.
func (c Config) Connect(ctx context.Context, world World, dev *gpu.Device) (*Comm, error) {
	comms, err := c.ConnectAll(ctx, world, []*gpu.Device{dev})
	if err != nil {
		return nil, err
	}
	return comms[0], nil
}

// ConnectAll is Connect with the same number of GPUs in each process. Device d of process p is rank p*len(devs)+d.
func (c Config) ConnectAll(ctx context.Context, world World, devs []*gpu.Device) ([]*Comm, error) {
	size := world.Size() * len(devs)
	ids, err := ShareIDs(ctx, world, max(1, min(c.IDs, size)))
	if err != nil {
		return nil, err
	}
	return c.InitRanks(ctx, devs, size, world.Rank()*len(devs), ids...)
}

// InitAll makes a communicator over GPUs of this process alone. Device d is rank d.
func (c Config) InitAll(ctx context.Context, devs []*gpu.Device) ([]*Comm, error) {
	return c.ConnectAll(ctx, singleProcess{}, devs)
}

// singleProcess is the World of this process alone.
type singleProcess struct{}

func (singleProcess) Rank() int                                    { return 0 }
func (singleProcess) Size() int                                    { return 1 }
func (singleProcess) Broadcast(context.Context, int, []byte) error { return nil }

// InitRank joins a communicator as one rank of size. Every rank gives the same ids in the same order.
//
// If ctx ends first, a NonBlocking init is aborted. NCCL cannot stop a blocking one, which is left waiting on a thread
// of its own.
func (c Config) InitRank(ctx context.Context, dev *gpu.Device, size, rank int, ids ...ID) (*Comm, error) {
	comms, err := c.InitRanks(ctx, []*gpu.Device{dev}, size, rank, ids...)
	if err != nil {
		return nil, err
	}
	return comms[0], nil
}

// InitRanks is InitRank for several GPUs, which take the ranks from first on.
func (c Config) InitRanks(ctx context.Context, devs []*gpu.Device, size, first int, ids ...ID) ([]*Comm, error) {
	lib, err := load("")
	if err != nil {
		return nil, err
	}
	c.IDs = len(ids)
	config, err := c.raw(Version(lib.Version))
	if err != nil {
		return nil, err
	}
	if err := checkInit(len(devs), size, first, len(ids)); err != nil {
		return nil, err
	}

	cudaContexts := make([]uintptr, len(devs))
	for i, dev := range devs {
		cudaContexts[i], err = cudaContextOf(dev)
		if err != nil {
			return nil, err
		}
	}
	comms := make([]*Comm, len(devs))
	for i, dev := range devs {
		comms[i] = newComm(lib.NewComm(cudaContexts[i]), dev, c.NonBlocking)
		comms[i].rank, comms[i].size = first+i, size
	}

	in := &initialization{
		lib:              lib,
		comms:            comms,
		ids:              slices.Clone(ids), // An abandoned init outlives this call.
		config:           config,
		askedNonBlocking: c.NonBlocking,
		modeKnown:        make(chan struct{}),
	}
	if err := in.run(ctx); err != nil {
		return nil, fmt.Errorf("making a communicator: %w", err)
	}
	lib.ClearLastWarning()
	return comms, nil
}

// checkInit checks the arguments of InitRanks, given the numbers of devices and ids.
func checkInit(devices, size, first, ids int) error {
	switch {
	case devices == 0:
		return invalid("no device")
	case first < 0 || first > size-devices:
		return invalid("ranks %d to %d are not all in a communicator of %d", first, first+devices-1, size)
	case ids == 0 || ids > size:
		return invalid("%d unique ids for %d ranks: give at least one, and at most one for each rank", ids, size)
	case currentGroup() != nil:
		return errInGroup
	}
	return nil
}

// initialization joins the ranks of this process to a new communicator. Nobody else has the Comms yet, so it needs
// none of their locks.
type initialization struct {
	lib              *nccl.Library
	comms            []*Comm
	ids              []ID
	config           *nccl.Config
	askedNonBlocking bool
	// modeKnown is closed once the Comms know whether they block, which is before any wait for a peer.
	modeKnown chan struct{}
}

func (in *initialization) run(ctx context.Context) error {
	join := func() error { return in.join(ctx) }
	return longCall{call: join, undo: in.abort, watchesContext: in.watchesContext}.run(ctx)
}

// join inits all the ranks in one group, so that none waits for another of this process.
func (in *initialization) join(ctx context.Context) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := in.lib.GroupStart(); err != nil {
		close(in.modeKnown)
		return err
	}

	queueErr := in.queueInits()
	close(in.modeKnown)
	endErr := in.lib.GroupEnd()
	if errors.Is(endErr, nccl.ErrInProgress) {
		in.setNonBlocking(true) // A plugin can give NCCL a variable that is not in the environment.
	}

	err := cmp.Or(queueErr, unlessInProgress(endErr))
	for _, comm := range in.comms {
		err = comm.settle(ctx, err)
	}
	return err
}

// queueInits adds each rank's init to the open group. NCCL has then read NCCL_COMM_BLOCKING.
func (in *initialization) queueInits() error {
	for _, comm := range in.comms {
		err := unlessInProgress(comm.raw.Init(comm.size, comm.rank, in.ids, in.config))
		if err != nil {
			return err
		}
	}
	in.setNonBlocking(in.lib.NonBlocking(in.askedNonBlocking))
	return nil
}

func (in *initialization) setNonBlocking(nonBlocking bool) {
	for _, comm := range in.comms {
		comm.nonBlocking.Store(nonBlocking)
	}
}

// watchesContext reports whether join will return by itself now that its context has ended.
func (in *initialization) watchesContext() bool {
	if in.askedNonBlocking {
		<-in.modeKnown // NCCL_COMM_BLOCKING=1 may yet make the init block.
	}
	return in.comms[0].NonBlocking()
}

func (in *initialization) abort() {
	for _, comm := range in.comms {
		_ = comm.Abort() // The caller reports the cause, not what follows from it.
	}
}

// cudaContextOf gives the device's CUcontext.
func cudaContextOf(dev *gpu.Device) (uintptr, error) {
	if dev == nil {
		return 0, invalid("a nil device")
	}

	var handle uintptr
	err := dev.Do(func() error {
		handle = uintptr(cuda.Current())
		return nil
	})
	return handle, err
}
