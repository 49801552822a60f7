package measure

import (
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Local is one process's open devices. Its methods exchange nothing, and their errors are this process's alone.
type Local struct {
	Plan    plan.Plan
	Backend backend.Backend
	// Capacity is the largest size that the buffers hold. AllocateBuffers sets it.
	Capacity int64
	// LooseBarriers says that the processes leave a barrier further apart than a small operation on GPUs takes,
	// as they do over TCP.
	LooseBarriers bool
}

// extraBytes is what a buffer holds besides its data: the elements that --unalign skips, and the output's guard.
func (l *Local) extraBytes() int64 {
	const widestElement = 8
	return int64(l.Plan.Timing.Unalign)*widestElement + guardBytes
}

// Room is the capacity, up to want, that the buffers of all the devices could have.
func (l *Local) Room(want int64) (int64, error) {
	const leastUseful = 1 << 20

	least := want
	for _, device := range l.Backend.Devices() {
		room, err := device.MaxBufferBytes()
		if err != nil {
			return 0, err
		}
		if room < min(want, leastUseful)+l.extraBytes() {
			return 0, l.outOfMemory(room)
		}
		least = min(least, room-l.extraBytes())
	}
	return least, nil
}

func (l *Local) outOfMemory(room int64) error {
	code := exit.CUDA
	if l.Plan.Devices.Backend == plan.Host {
		code = exit.Internal
	}
	return exit.Errorf(code, "there is room for only %s in each buffer: end the other programs that hold the memory",
		human.Bytes(room))
}

// AllocateBuffers makes every device's buffers hold sizes up to capacity.
func (l *Local) AllocateBuffers(capacity int64) error {
	l.Capacity = capacity
	for _, device := range l.Backend.Devices() {
		if err := device.Allocate(capacity + l.extraBytes()); err != nil {
			return err
		}
	}
	return nil
}

// WatchedMeter makes a meter with the plan's timing, which reports its progress to a watcher such as a StallDeadline.
func (l *Local) WatchedMeter(comm backend.Comm, team exchange.Team, watcher Watcher) *Meter {
	m := newMeter(comm, team, l.Plan.Timing, l.Capacity, watcher)
	m.looseBarriers = l.LooseBarriers && team.Size() > 1
	return m
}
