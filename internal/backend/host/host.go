// Package host runs collectives on host memory, as MPI operations or as messages on a transport. It needs no GPU, so it
// tells a fault of the network from one of a GPU.
package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/mpi"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

var errCommClosed = errors.New("the communicator is closed")

// hostBackend implements backend.Backend.
type hostBackend struct {
	device *device
	over   transport.Transport // nil for MPI
}

// Open gives this process one rank. neighbours is the number of processes that share the host's memory.
// The collectives run as messages on over, or through MPI if that is nil. Messages, unlike MPI's operations, allocate.
func Open(devices plan.Devices, neighbours int, over transport.Transport) (backend.Backend, error) {
	switch {
	case devices.PerProcess() > 1:
		return nil, exit.Errorf(exit.Unsupported,
			"the host back end has one rank in each process: start more processes in place of -g and -t")
	case devices.NullStream:
		return nil, needsGPU("the null stream (-y)")
	}
	return hostBackend{device: &device{neighbours: neighbours}, over: over}, nil
}

func needsGPU(what string) error {
	return exit.Errorf(exit.Unsupported, "%s needs a GPU: leave it out, or use --backend nccl", what)
}

func (hostBackend) Software() result.Software   { return result.Software{} }
func (b hostBackend) Devices() []backend.Device { return []backend.Device{b.device} }
func (hostBackend) HastenClosing()              {}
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
	carrier, err := b.newCarrier(ctx, team)
	if err != nil {
		return nil, err
	}
	return &comm{backend: b, device: b.device, carrier: carrier, rank: team.Rank(), options: options}, nil
}

func (b hostBackend) newCarrier(ctx context.Context, team exchange.Team) (carrier, error) {
	// Making an MPI communicator cannot be cancelled. So first check that every member is here, which ctx can end.
	if err := team.Barrier(ctx); err != nil {
		return nil, fmt.Errorf("making a communicator: %w", err)
	}
	if b.over == nil {
		return newMPICarrier(team.Members())
	}
	return newMessageCarrier(ctx, b.over, team)
}

// comm implements backend.Comm. A process has one rank, so comm is also its only backend.Lane.
type comm struct {
	backend hostBackend
	carrier carrier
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
func (c *comm) Wait(ctx context.Context) error                    { return c.carrier.wait(ctx) }

// Repeater is nil, because Enqueue runs each operation to its end.
func (c *comm) Repeater() backend.Repeater { return nil }

func (c *comm) Capture(func() error) (backend.Graph, error) {
	return nil, needsGPU("a CUDA graph (-G)")
}

func (c *comm) Shrink(ctx context.Context, survivors exchange.Team) (backend.Comm, error) {
	if err := c.Abort(); err != nil {
		return nil, err
	}
	return c.backend.Connect(ctx, survivors, c.options)
}

// Finalize has nothing to do, since Close waits for no other member.
func (c *comm) Finalize(context.Context) error { return nil }

func (c *comm) Close(context.Context) error {
	if c.closed || c.carrier.usesBuffers() {
		return c.Abort()
	}
	c.closed = true
	return c.carrier.close()
}

// Abort cannot stop an unfinished MPI operation. That keeps the memory that it may still write to, and the device gets
// new buffers.
func (c *comm) Abort() error {
	if c.closed {
		return nil
	}
	c.closed = true
	c.carrier.abort()
	if c.carrier.usesBuffers() {
		return c.device.Allocate(int64(len(c.device.buffers[plan.Send])))
	}
	return nil
}
