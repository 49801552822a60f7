package collectives

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// World is a set of processes that can broadcast, such as a *bootstrap.World.
type World interface {
	Rank() int
	Size() int
	// Broadcast replaces data, which has the same length in every process, with root's.
	Broadcast(ctx context.Context, root int, data []byte) error
}

// ID names a communicator that is yet to be made. It serves once, and the process that made it must be alive until then.
type ID = [128]byte

// NewID makes an id, to be sent to every rank by any means.
func NewID() (ID, error) {
	lib, err := load("")
	if err != nil {
		return ID{}, err
	}
	return lib.NewID()
}

// Connect makes a communicator with NCCL's defaults and one GPU for each process of world, which all call it.
func Connect(ctx context.Context, world World, dev *gpu.Device) (*Comm, error) {
	return Config{}.Connect(ctx, world, dev)
}

// Connect makes a communicator with one GPU for each process of world, which all call it.
func (c Config) Connect(ctx context.Context, world World, dev *gpu.Device) (*Comm, error) {
	return only(c.ConnectAll(ctx, world, []*gpu.Device{dev}))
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

// ShareIDs makes n ids on processes spread evenly over world, and gives them to all. If one cannot be made, all get the error.
func ShareIDs(ctx context.Context, world World, n int) ([]ID, error) {
	const made, longestError = 1, 511
	var ids []ID
	for i := range n {
		maker := i * world.Size() / n
		message := make([]byte, 1+longestError)
		var failure error
		if world.Rank() == maker {
			var id ID
			if id, failure = NewID(); failure != nil {
				copy(message[1:], failure.Error())
			} else {
				message[0] = made
				copy(message[1:], id[:])
			}
		}
		if err := world.Broadcast(ctx, maker, message); err != nil || failure != nil {
			return nil, cmp.Or(failure, err)
		}
		if message[0] != made {
			return nil, fmt.Errorf("process %d could not make NCCL's unique id: %s", maker, bytes.TrimRight(message[1:], "\x00"))
		}
		ids = append(ids, ID(message[1:]))
	}
	return ids, nil
}

// InitAll makes a communicator over GPUs of this process alone. Device d is rank d.
func (c Config) InitAll(ctx context.Context, devs []*gpu.Device) ([]*Comm, error) {
	return c.ConnectAll(ctx, alone{}, devs)
}

type alone struct{}

func (alone) Rank() int                                    { return 0 }
func (alone) Size() int                                    { return 1 }
func (alone) Broadcast(context.Context, int, []byte) error { return nil }

// InitRank joins a communicator as one rank of size. Every rank gives the same ids in the same order.
//
// If ctx ends first, a NonBlocking init is aborted. NCCL cannot stop a blocking one, which is left waiting on a thread
// of its own.
func (c Config) InitRank(ctx context.Context, dev *gpu.Device, size, rank int, ids ...ID) (*Comm, error) {
	return only(c.InitRanks(ctx, []*gpu.Device{dev}, size, rank, ids...))
}

func only(comms []*Comm, err error) (*Comm, error) {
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
	config, err := c.raw(lib.Version)
	switch {
	case err != nil:
		return nil, err
	case len(devs) == 0:
		return nil, invalid("no device")
	case first < 0 || first > size-len(devs):
		return nil, invalid("ranks %d to %d are not all in a communicator of %d", first, first+len(devs)-1, size)
	case len(ids) == 0 || len(ids) > size:
		return nil, invalid("%d unique ids for %d ranks: give at least one, and at most one for each rank", len(ids), size)
	case currentGroup() != nil:
		return nil, errInGroup
	}
	contexts := make([]uintptr, len(devs))
	for i, dev := range devs {
		if contexts[i], err = contextOf(dev); err != nil {
			return nil, err
		}
	}
	comms := make([]*Comm, len(devs))
	for i, dev := range devs {
		comms[i] = &Comm{raw: lib.NewComm(contexts[i]), device: dev, rank: first + i, size: size, nonBlocking: c.NonBlocking}
	}
	ids = slices.Clone(ids)
	join := func() error { return initTogether(ctx, comms, ids, config) }
	abort := func() {
		for _, comm := range comms {
			_ = comm.Abort() // the cause is reported, not what follows from it
		}
	}
	if err := cancellable(ctx, c.NonBlocking, join, abort); err != nil {
		return nil, fmt.Errorf("making a communicator: %w", err)
	}
	lib.ClearLastWarning()
	return comms, nil
}

func initTogether(ctx context.Context, comms []*Comm, ids []ID, config *nccl.Config) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	lib := comms[0].raw.Library
	err := lib.GroupStart()
	if err != nil {
		return err
	}
	for _, comm := range comms {
		if err == nil {
			err = unlessInProgress(comm.raw.Init(comm.size, comm.rank, ids, config))
		}
	}
	err = cmp.Or(err, unlessInProgress(lib.GroupEnd()))
	for _, comm := range comms {
		err = comm.settle(ctx, err)
	}
	return err
}

func contextOf(dev *gpu.Device) (handle uintptr, err error) {
	if dev == nil {
		return 0, invalid("a nil device")
	}
	err = dev.Do(func() error {
		handle = uintptr(cuda.Current())
		return nil
	})
	return handle, err
}
