// Package nccl runs collectives with NCCL on GPUs. It uses the project's public packages, and sets NCCL up as
// nccl-tests does.
package nccl

import (
	"context"
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// The first release of NCCL with each feature that the back end uses.
const (
	hasAllocator    collectives.Version = 21900
	hasFP8          collectives.Version = 22400
	hasShrink       collectives.Version = 22700
	hasWindows      collectives.Version = 22700
	hasNVLinkSched  collectives.Version = 22800
	hasOneSided     collectives.Version = 22900
	hasPeerLimit    collectives.Version = 23000
	hasRanksSharing collectives.Version = 23000
)

// Backend is this process's GPUs, and the NCCL that it has loaded. It implements backend.Backend.
type Backend struct {
	world     exchange.Team
	library   collectives.Library
	driver    int // the CUDA version, as 1000*major + 10*minor
	devices   []*device
	perThread int
	// mostSharers is the number of ranks on the job's most crowded GPU. It is 0 without --share-gpu.
	mostSharers int
}

// Open loads NCCL and opens this process's GPUs. PrepareEnvironment must have been called with the same devices.
func Open(ctx context.Context, world exchange.Team, devices plan.Devices) (*Backend, error) {
	b := &Backend{world: world, perThread: devices.PerThread}

	// NCCL loads while CUDA starts, which takes longer.
	loaded := make(chan error, 1)
	go func() {
		var err error
		b.library, err = collectives.Load(devices.Library)
		loaded <- err
	}()
	gpus, err := chooseGPUs(ctx, world, devices)
	loadErr := <-loaded
	if err != nil {
		return nil, err
	}
	for _, g := range gpus {
		b.devices = append(b.devices, &device{gpu: g, version: b.library.Version})
	}

	// This is an exchange, so a process takes part even if it could not load NCCL.
	if devices.Share {
		err = b.allowSharing(ctx, devices)
	}
	if loadErr != nil {
		err = loadErr
	}
	return b.finishOpening(devices, err)
}

// Placement is the one GPU that was chosen for a process, and how the job's other ranks lie.
type Placement struct {
	// Process is the process's rank, and Index its GPU's CUDA index.
	Process, Index int
	// Sharers is the number of ranks on that GPU, and MostSharers that on the job's most crowded one.
	Sharers, MostSharers int
	OneHost              bool
}

// OpenPlaced is Open for a process that is told which GPU to take. It exchanges nothing.
func OpenPlaced(devices plan.Devices, at Placement) (*Backend, error) {
	library, err := collectives.Load(devices.Library)
	if err != nil {
		return nil, err
	}
	opened, err := gpu.Open(at.Index)
	if err != nil {
		return nil, err
	}
	opened.SetSharers(at.Sharers)
	b := &Backend{library: library, perThread: 1, devices: []*device{{gpu: opened, version: library.Version}}}

	if devices.Share {
		b.mostSharers = at.MostSharers
		err = b.applySharing(sharing{process: at.Process, shared: at.Sharers > 1, oneHost: at.OneHost})
	}
	return b.finishOpening(devices, err)
}

// VisibleGPUs gives the UUIDs of the GPUs that this process can see, by CUDA index.
func VisibleGPUs() ([]string, error) {
	gpus, err := gpu.List()
	var uuids []string
	for _, info := range gpus {
		uuids = append(uuids, info.UUID)
	}
	return uuids, suggestHostBackend(err)
}

// finishOpening readies the GPUs for work, unless an earlier step gave err. After any error it closes them.
func (b *Backend) finishOpening(devices plan.Devices, err error) (*Backend, error) {
	if err == nil {
		err = b.openDevices(devices.NullStream)
	}
	if err != nil {
		_ = b.Close() // The first error is the one to report.
		return nil, err
	}
	return b, nil
}

func chooseGPUs(ctx context.Context, world exchange.Team, devices plan.Devices) ([]*gpu.Device, error) {
	choice := gpu.Choice{Count: devices.PerProcess(), Share: devices.Share}
	if devices.First != plan.ByLocalRank {
		choice.First = &devices.First
	}
	gpus, err := gpu.ChooseN(ctx, world, choice)
	return gpus, suggestHostBackend(err)
}

func suggestHostBackend(err error) error {
	if errors.Is(err, gpu.ErrNoDriver) {
		return fmt.Errorf("%w; --backend host needs no GPU", err)
	}
	return err
}

func (b *Backend) openDevices(nullStream bool) (err error) {
	if b.driver, err = gpu.DriverVersion(); err != nil {
		return err
	}
	return concurrently(b.devices, func(d *device) error { return d.open(nullStream) })
}

// Software names the NCCL and the CUDA driver in use.
func (b *Backend) Software() result.Software {
	return result.Software{
		NCCL:       b.library.Version.String(),
		NCCLCode:   int(b.library.Version),
		NCCLPath:   b.library.Path,
		CUDADriver: fmt.Sprintf("%d.%d", b.driver/1000, b.driver%1000/10),
	}
}

// Devices has one entry for each rank that this process holds.
func (b *Backend) Devices() []backend.Device {
	all := make([]backend.Device, len(b.devices))
	for i, d := range b.devices {
		all[i] = d
	}
	return all
}

// HastenClosing wakes NCCL's threads, which closing a communicator would otherwise wait for.
func (b *Backend) HastenClosing() { nccl.WakeStoppedThreads(nccl.Version(b.library.Version)) }

// Close closes the GPUs, which frees all that was made on them.
func (b *Backend) Close() error {
	return concurrently(b.devices, func(d *device) error { return d.gpu.Close() })
}

// FirstGPU is the GPU of this process's first rank.
func (b *Backend) FirstGPU() *gpu.Device { return b.devices[0].gpu }
