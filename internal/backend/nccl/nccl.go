// Package nccl runs collectives with NCCL on GPUs, through the public packages, and set up as nccl-tests sets it up.
package nccl

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/kernels"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The releases that brought what the back end uses where it can.
const (
	hasAllocator    collectives.Version = 21900
	hasFP8          collectives.Version = 22400
	hasShrink       collectives.Version = 22700
	hasNVLinkSched  collectives.Version = 22800
	hasOneSided     collectives.Version = 22900
	hasPeerLimit    collectives.Version = 23000
	hasRanksSharing collectives.Version = 23000
)

type Backend struct {
	world     backend.Team
	library   collectives.Library
	driver    int
	devices   []*device
	perThread int
	// mostSharers is the number of ranks on the job's most crowded GPU, if that was asked for.
	mostSharers int
}

// Open loads NCCL and opens this process's GPUs.
func Open(ctx context.Context, world backend.Team, devices plan.Devices) (*Backend, error) {
	b := &Backend{world: world, perThread: devices.PerThread}
	loaded := make(chan error, 1)
	go func() { // CUDA takes longer to start
		var err error
		b.library, err = collectives.Load(devices.Library)
		loaded <- err
	}()
	choice := gpu.Choice{Count: devices.PerProcess(), Share: devices.Share}
	if devices.First != plan.ByLocalRank {
		choice.First = &devices.First
	}
	gpus, err := gpu.ChooseN(ctx, world, choice)
	loadErr := <-loaded
	if errors.Is(err, gpu.ErrNoDriver) {
		return nil, fmt.Errorf("%w; --backend host needs no GPU", err)
	}
	if err != nil {
		return nil, err
	}
	for _, g := range gpus {
		b.devices = append(b.devices, &device{gpu: g, version: b.library.Version})
	}
	if devices.Share {
		err = b.share(ctx, world, devices)
	}
	if err = cmp.Or(loadErr, err); err == nil {
		b.driver, err = gpu.DriverVersion()
	}
	if err == nil {
		err = each(b.devices, func(d *device) error { return d.open(devices.NullStream) })
	}
	if err != nil {
		_ = b.Close() // err says more
		return nil, err
	}
	return b, nil
}

func (b *Backend) Software() result.Software {
	return result.Software{
		NCCL: b.library.Version.String(), NCCLCode: int(b.library.Version), NCCLPath: b.library.Path,
		CUDADriver: fmt.Sprintf("%d.%d", b.driver/1000, b.driver%1000/10),
	}
}

func (b *Backend) Devices() []backend.Device {
	all := make([]backend.Device, len(b.devices))
	for i, d := range b.devices {
		all[i] = d
	}
	return all
}

func (b *Backend) Refuses(series plan.Series, options plan.Comm) error {
	if err := b.refusesOptions(options); err != nil {
		return err
	}
	if options.Kernel > 0 {
		if _, err := kernels.Find(series, options.Kernel, b.library.Version); err != nil {
			return err
		}
	}
	if err := b.library.Version.Require(series.Collective.String(), hasOneSided); series.Collective.OneSided() && err != nil {
		return err
	}
	if series.Type != element.Float8E4M3 && series.Type != element.Float8E5M2 {
		return nil
	}
	if scales := series.Op == element.Avg || series.Op == element.MulSum; scales && series.Ranks == 1 && series.Collective.Reduces() {
		return exit.Errorf(exit.Unsupported, "NCCL has no %s of %s for a single rank: choose another operator with -o", series.Op, series.Type)
	}
	for _, d := range b.devices {
		if info := d.gpu.Info(); series.Collective.Reduces() && info.Capability < 90 {
			return exit.Errorf(exit.Unsupported, "reducing %s needs compute capability 9.0, and %s has %d.%d: choose another type with -d",
				series.Type, info.Name, info.Capability/10, info.Capability%10)
		}
	}
	return b.library.Version.Require(series.Type.String(), hasFP8)
}

func (b *Backend) refusesOptions(options plan.Comm) error {
	err := b.config(options).Check(b.library.Version)
	if errors.Is(err, collectives.ErrInvalid) {
		return exit.Errorf(exit.Usage, "%w", err)
	}
	if err == nil && options.Register != plan.Unregistered {
		err = b.library.Version.Require("buffer registration (-R)", hasAllocator)
	}
	return err
}

func (b *Backend) config(options plan.Comm) collectives.Config {
	config := libraryConfig(options.Config)
	config.NonBlocking = options.NonBlocking
	if options.CTAPolicy >= 0 {
		config.CTAPolicy = new(collectives.CTAPolicy(options.CTAPolicy))
	}
	if b.library.Version >= hasNVLinkSched {
		config.NVLinkCentric = cmp.Or(config.NVLinkCentric, new(true))
	}
	if options.RingOnly && b.library.Version >= hasPeerLimit {
		config.MaxP2PPeers = cmp.Or(config.MaxP2PPeers, 2)
	}
	if b.mostSharers >= crowd && config.MinCTAs == 0 {
		config.MaxCTAs = cmp.Or(config.MaxCTAs, crowdedCTAs)
	}
	return config
}

// libraryConfig copies a plan's settings to the library's type, through the JSON keys that the two share.
func libraryConfig(settings plan.CommConfig) (config collectives.Config) {
	text, _ := json.Marshal(settings) // Numbers, strings and booleans always encode.
	_ = json.Unmarshal(text, &config)
	return config
}

func (b *Backend) Close() error {
	return each(b.devices, func(d *device) error { return d.gpu.Close() })
}

// each calls f on all items at once, as NCCL needs when it waits for other ranks of this process. It gives the first error.
func each[T any](items []T, f func(T) error) error {
	outcomes := make(chan error, len(items))
	for _, item := range items {
		go func() { outcomes <- f(item) }()
	}
	var first error
	for range items {
		first = cmp.Or(first, <-outcomes)
	}
	return first
}

// together is each for calls that wait on one another: when one fails, the context of the others ends.
func together[T any](ctx context.Context, items []T, f func(context.Context, T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return each(items, func(item T) error {
		err := f(ctx, item)
		if err != nil {
			cancel(err)
		}
		return err
	})
}
