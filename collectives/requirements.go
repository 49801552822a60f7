package collectives

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Requirements is what a device communicator's kernels will use. A kernel usually takes one barrier, and one signal,
// for each of its blocks. Multimem and GIN have not been run on hardware; their refusal has.
type Requirements struct {
	// LSABarriers is the number of indices for ncclLsaBarrierSession.
	LSABarriers int
	// Multimem enables multicast addresses on the LSA team.
	Multimem bool

	// GIN says which ranks kernels will reach over the network. All the fields below need it.
	GIN Reach
	// Barriers is for ncclBarrierSession, RailBarriers for ncclGinBarrierSession on a rail, and WorldBarriers for that
	// on all ranks (NCCL 2.30).
	Barriers, RailBarriers, WorldBarriers int
	// Signals and Counters are numbered from 0.
	Signals, Counters int
	// Contexts is a hint. At 0 it is NCCL's own default.
	Contexts int
}

// Reach is the ranks that GPU-initiated networking connects.
type Reach int

// The reaches.
const (
	NoRanks  Reach = iota
	AllRanks       // NCCL 2.28.7
	SameRail       // the same LSA rank of every other team (NCCL 2.29.7)
)

// HeadersError is a module whose NCCL headers do not fit the loaded library, so that its kernels would misread their
// communicator. It matches errors.ErrUnsupported.
type HeadersError struct {
	Headers, Loaded Version
	// GIN says that only the library's own headers will do, because the kernels use GPU-initiated networking.
	GIN bool
}

// Error names both releases, and the rule that they break.
func (e *HeadersError) Error() string {
	var rule string
	switch {
	case e.GIN:
		rule = "GIN kernels need the library's own headers"
	case e.Headers < e.Loaded:
		rule = "kernels of 2.28 need the library of their own headers"
	default:
		rule = "a library serves no kernel of newer headers"
	}
	return fmt.Sprintf("the kernel was compiled against NCCL %s, and %s is loaded: %s", e.Headers, e.Loaded, rule)
}

// Unwrap gives errors.ErrUnsupported.
func (e *HeadersError) Unwrap() error { return errors.ErrUnsupported }

// checkHeaders checks that kernels with these requirements, compiled against headers, can run on the loaded release.
func (r Requirements) checkHeaders(headers, loaded Version) error {
	usesGIN := r.GIN != NoRanks
	runsOnLaterReleases := !usesGIN && headers >= Version(nccl.FirstVersioned)
	if headers == loaded || (headers < loaded && runsOnLaterReleases) {
		return nil
	}
	return &HeadersError{Headers: headers, Loaded: loaded, GIN: usesGIN}
}

// check checks that the requirements make sense, and that the loaded release has what they ask for.
func (r Requirements) check(loaded Version) error {
	ginCounts := []int{r.Barriers, r.RailBarriers, r.WorldBarriers, r.Signals, r.Counters, r.Contexts}
	least := min(r.LSABarriers, slices.Min(ginCounts))
	most := max(r.LSABarriers, slices.Max(ginCounts))

	switch {
	case least < 0, most > math.MaxInt32, r.GIN < NoRanks, r.GIN > SameRail:
		return invalid("the requirements %+v are out of range", r)
	case r.GIN == NoRanks && slices.Max(ginCounts) > 0:
		return invalid("signals, counters, contexts and all barriers but LSABarriers need GIN to be set")
	case r.GIN == SameRail && r.WorldBarriers > 0:
		return invalid("WorldBarriers need GIN to reach AllRanks")
	case r.WorldBarriers > 0:
		return loaded.Require("a GIN barrier over all ranks", Version(nccl.FirstWorldBarrier))
	case r.GIN == SameRail:
		return loaded.Require("GIN on rails", Version(nccl.FirstGINReach))
	case r.GIN == AllRanks:
		return loaded.Require("GIN", Version(nccl.FirstGIN))
	}
	return nil
}

// checkSupport names the first requirement that the hardware does not meet.
func (r Requirements) checkSupport(s DeviceSupport) error {
	const (
		deviceAPINeeds = "peer access between each host's GPUs, GIN between hosts, " +
			"and NCCL_CUMEM_ENABLE and NCCL_WIN_ENABLE left on"
		multimemNeeds = "a GPU for each rank, of compute capability 9.0 or later, on an NVLink switch"
		ginNeeds      = "InfiniBand, RoCE or EFA with GPUDirect RDMA"
	)
	missing := func(what, needs string) error {
		return fmt.Errorf("%s is %w: it needs %s", what, ErrNotAvailable, needs)
	}

	switch {
	case !s.DeviceAPI:
		return missing("the device API", deviceAPINeeds)
	case r.Multimem && !s.Multimem:
		return missing("multimem", multimemNeeds)
	case r.GIN == AllRanks && !s.GIN:
		return missing("GIN", ginNeeds)
	case r.GIN == SameRail && !s.GIN && !s.RailGIN:
		return missing("GIN on rails", ginNeeds)
	}
	return nil
}

func (r Requirements) raw() nccl.Requirements {
	return nccl.Requirements{
		Multimem:         r.Multimem,
		GIN:              r.GIN != NoRanks,
		RailOnly:         r.GIN == SameRail,
		LSABarriers:      r.LSABarriers,
		Barriers:         r.Barriers,
		RailBarriers:     r.RailBarriers,
		WorldGINBarriers: r.WorldBarriers,
		GINContexts:      r.Contexts,
		GINSignals:       r.Signals,
		GINCounters:      r.Counters,
	}
}
