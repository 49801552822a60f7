// Package host runs collectives as real MPI operations on host memory. It needs no GPU, so it tells a fault of the
// network from one of a GPU.
package host

import (
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/mpi"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// hostBackend implements backend.Backend.
type hostBackend struct{ device *device }

// Open gives this process one rank. neighbours is the number of processes that share the host's memory.
func Open(devices plan.Devices, neighbours int) (backend.Backend, error) {
	switch {
	case devices.PerProcess() > 1:
		return nil, exit.Errorf(exit.Unsupported,
			"the host back end has one rank in each process: start more processes in place of -g and -t")
	case devices.NullStream:
		return nil, needsGPU("the null stream (-y)")
	}
	return hostBackend{device: &device{neighbours: neighbours}}, nil
}

func needsGPU(what string) error {
	return exit.Errorf(exit.Unsupported, "%s needs a GPU: leave it out, or use --backend nccl", what)
}

func (hostBackend) Software() result.Software   { return result.Software{} }
func (b hostBackend) Devices() []backend.Device { return []backend.Device{b.device} }
func (b hostBackend) Close() error              { return b.device.free() }

func (hostBackend) CheckSupported(series plan.Series, options plan.Comm) error {
	switch {
	case series.Collective.OneSided():
		return needsGPU(series.Collective.String())
	case options.Kernel > 0:
		return needsGPU("a device kernel (-D)")
	case options.Config != plan.CommConfig{}:
		return needsGPU("a communicator's configuration (--comm-...)")
	case options.Register != plan.Unregistered:
		return needsGPU("buffer registration (-R)")
	case options.CTAPolicy >= 0:
		return needsGPU("a CTA policy (-x)")
	}
	return nil
}

func (b hostBackend) Connect(ctx context.Context, team exchange.Team, options plan.Comm) (backend.Comm, error) {
	return connect(ctx, b.device, team, options)
}

func connect(ctx context.Context, d *device, team exchange.Team, options plan.Comm) (backend.Comm, error) {
	// Making an MPI communicator cannot be cancelled. So first check that every member is here, which ctx can end.
	if err := team.Barrier(ctx); err != nil {
		return nil, fmt.Errorf("making a communicator: %w", err)
	}
	handle, err := mpi.NewComm(team.Members())
	if err != nil {
		return nil, err
	}
	return &comm{handle: handle, device: d, rank: team.Rank(), options: options}, nil
}

// comm implements backend.Comm. A process has one rank, so comm is also its only backend.Lane.
type comm struct {
	handle  *mpi.Comm
	device  *device
	rank    int
	options plan.Comm
	closed  bool

	// The prepared case.
	c        plan.Case
	transfer mpi.Transfer
}

// NonBlocking reports what was asked for. The mode makes no difference here, as a context can end any transfer.
func (c *comm) NonBlocking() bool { return c.options.NonBlocking }

func (c *comm) Register(context.Context) error           { return nil }
func (c *comm) Ready(context.Context, plan.Series) error { return nil }
func (c *comm) Notes() []string                          { return nil }
func (c *comm) Lanes() []backend.Lane                    { return []backend.Lane{c} }

func (c *comm) Ranks() (devices []backend.Device, first int) {
	return []backend.Device{c.device}, c.rank
}

func (c *comm) Group(_ context.Context, queue func() error) error { return queue() }
func (c *comm) Wait(ctx context.Context) error                    { return c.handle.Wait(ctx) }

// Repeater is nil, because Enqueue runs each operation to its end.
func (c *comm) Repeater() backend.Repeater { return nil }

func (c *comm) Capture(func() error) (backend.Graph, error) {
	return nil, needsGPU("a CUDA graph (-G)")
}

func (c *comm) Shrink(ctx context.Context, survivors exchange.Team) (backend.Comm, error) {
	if err := c.Abort(); err != nil {
		return nil, err
	}
	return connect(ctx, c.device, survivors, c.options)
}

func (c *comm) Close(context.Context) error {
	if c.closed || c.handle.Busy() {
		return c.Abort()
	}
	c.closed = true
	return c.handle.Free()
}

// Abort cannot stop an unfinished transfer, since MPI cannot cancel a collective. So the transfer keeps the memory that
// it may still write to, and the device gets new buffers.
func (c *comm) Abort() error {
	wasOpen := !c.closed
	c.closed = true
	if wasOpen && c.handle.Busy() {
		return c.device.Allocate(int64(len(c.device.buffers[plan.Send])))
	}
	return nil
}
