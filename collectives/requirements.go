package collectives

import (
	"cmp"
	"errors"
	"fmt"
	"math"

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

func (e *HeadersError) Error() string {
	rule := "a library serves no kernel of newer headers"
	if e.GIN {
		rule = "GIN kernels need the library's own headers"
	} else if e.Headers < e.Loaded {
		rule = "kernels of 2.28 need the library of their own headers"
	}
	return fmt.Sprintf("the kernel was compiled against NCCL %s, and %s is loaded: %s", e.Headers, e.Loaded, rule)
}

func (e *HeadersError) Unwrap() error { return errors.ErrUnsupported }

func (r Requirements) fit(headers, loaded Version) error {
	if headers == loaded || r.GIN == NoRanks && headers >= nccl.FirstVersioned && headers < loaded {
		return nil
	}
	return &HeadersError{Headers: headers, Loaded: loaded, GIN: r.GIN != NoRanks}
}

func (r Requirements) check(v Version) error {
	ofGIN := max(r.Barriers, r.RailBarriers, r.WorldBarriers, r.Signals, r.Counters, r.Contexts)
	switch {
	case min(r.LSABarriers, r.Barriers, r.RailBarriers, r.WorldBarriers, r.Signals, r.Counters, r.Contexts) < 0,
		max(r.LSABarriers, ofGIN) > math.MaxInt32, r.GIN < NoRanks, r.GIN > SameRail:
		return invalid("the requirements %+v are out of range", r)
	case r.GIN == NoRanks && ofGIN > 0:
		return invalid("signals, counters, contexts and all barriers but LSABarriers need GIN to be set")
	case r.GIN == SameRail && r.WorldBarriers > 0:
		return invalid("WorldBarriers need GIN to reach AllRanks")
	case r.WorldBarriers > 0:
		return v.Require("a GIN barrier over all ranks", nccl.FirstWorldBarrier)
	case r.GIN == SameRail:
		return v.Require("GIN on rails", nccl.FirstGINReach)
	case r.GIN == AllRanks:
		return v.Require("GIN", nccl.FirstGIN)
	}
	return nil
}

func (r Requirements) metBy(s DeviceSupport) error {
	unless := func(met bool, what, needs string) error {
		if met {
			return nil
		}
		return fmt.Errorf("%s is %w: it needs %s", what, ErrNotAvailable, needs)
	}
	const network = "InfiniBand, RoCE or EFA with GPUDirect RDMA"
	return cmp.Or(
		unless(s.DeviceAPI, "the device API", "peer access between each host's GPUs, GIN between hosts, and NCCL_CUMEM_ENABLE and NCCL_WIN_ENABLE left on"),
		unless(s.Multimem || !r.Multimem, "multimem", "a GPU for each rank, of compute capability 9.0 or later, on an NVLink switch"),
		unless(s.GIN || r.GIN != AllRanks, "GIN", network),
		unless(s.GIN || s.RailGIN || r.GIN != SameRail, "GIN on rails", network),
	)
}

func (r Requirements) raw() nccl.Requirements {
	return nccl.Requirements{
		Multimem: r.Multimem, GIN: r.GIN != NoRanks, RailOnly: r.GIN == SameRail,
		LSABarriers: r.LSABarriers, Barriers: r.Barriers, RailBarriers: r.RailBarriers, WorldGINBarriers: r.WorldBarriers,
		GINContexts: r.Contexts, GINSignals: r.Signals, GINCounters: r.Counters,
	}
}
