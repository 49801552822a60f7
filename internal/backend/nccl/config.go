package nccl

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/backend/kernels"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// Ranks that share a GPU spin while they wait for each other, so all their kernels must fit on it at once.
// From crowdedRanks ranks on a GPU, each is held to crowdedCTAs thread blocks.
const (
	crowdedRanks = 3
	crowdedCTAs  = 8
)

// config gives NCCL's configuration for the options. Where the user chose nothing, it has nccl-tests' defaults.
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
	if b.mostSharers >= crowdedRanks && config.MinCTAs == 0 {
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

// CheckSupported says why a series cannot run with this NCCL on these GPUs. It is nil if the series can run.
func (b *Backend) CheckSupported(series plan.Series, options plan.Comm) error {
	if err := b.refusesOptions(options); err != nil {
		return err
	}
	if options.Kernel > 0 {
		if _, err := kernels.Find(series, options.Kernel, b.library.Version); err != nil {
			return err
		}
	}
	if series.Collective.OneSided() {
		if err := b.library.Version.Require(series.Collective.String(), hasOneSided); err != nil {
			return err
		}
	}
	if series.Type == element.Float8E4M3 || series.Type == element.Float8E5M2 {
		return b.refusesFP8(series)
	}
	return nil
}

func (b *Backend) refusesOptions(options plan.Comm) error {
	err := b.config(options).Check(b.library.Version)
	if errors.Is(err, collectives.ErrInvalid) {
		return exit.Errorf(exit.Usage, "%w", err)
	}
	if err != nil {
		return err
	}
	if options.Register != plan.Unregistered {
		return b.library.Version.Require("buffer registration (-R)", hasAllocator)
	}
	return nil
}

func (b *Backend) refusesFP8(series plan.Series) error {
	if series.Collective.Reduces() {
		scales := series.Op == element.Avg || series.Op == element.MulSum
		if scales && series.Ranks == 1 {
			return exit.Errorf(exit.Unsupported,
				"NCCL has no %s of %s for a single rank: choose another operator with -o", series.Op, series.Type)
		}
		for _, d := range b.devices {
			if info := d.gpu.Info(); info.Capability < 90 {
				return exit.Errorf(exit.Unsupported,
					"reducing %s needs compute capability 9.0, and %s has %d.%d: choose another type with -d",
					series.Type, info.Name, info.Capability/10, info.Capability%10)
			}
		}
	}
	return b.library.Version.Require(series.Type.String(), hasFP8)
}
