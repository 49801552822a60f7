// Package plan describes a benchmark as plain data, and works out its sizes, buffers and bandwidths.
package plan

import (
	"time"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

// EveryRoot is the value of Plan.Root that makes each rank the root in turn.
const EveryRoot = -1

// Plan is everything that a benchmark was asked to do.
type Plan struct {
	Collectives   []Collective
	All           bool // leave out a collective that cannot run here, instead of refusing
	Types         []element.Type
	Ops           []element.Op
	EveryType     bool // leave out a type that cannot run here, instead of refusing
	SendRecvPerOp bool // repeat sendrecv for each operator, as nccl-tests does
	Root          int
	Sweep         Sweep
	Cycles        int // how often each sweep is repeated; 0 repeats it for ever
	Traffic       Traffic
	Split         Split
	Timing        Timing
	Devices       Devices
	Comm          Comm
}

// Default returns the plan that runs when no option is given: a verified sum all-reduce of 32 Mi floats.
func Default() Plan {
	const bytes = 32 << 20 * 4
	return Plan{
		Collectives: []Collective{AllReduce},
		Types:       []element.Type{element.Float32},
		Ops:         []element.Op{element.Sum},
		Sweep:       Sweep{Min: bytes, Max: bytes, Step: 1 << 20, Factor: 1},
		Cycles:      1,
		Traffic:     Traffic{Spread: 1},
		Timing:      Timing{Iters: 20, Warmup: 1, Aggregate: 1, Checks: 1, Average: Mean},
		Devices:     Devices{Backend: NCCL, Threads: 1, PerThread: 1, First: ByLocalRank},
		Comm:        Comm{CTAPolicy: -1, KernelCTAs: 16},
	}
}

// Timing says how each case is timed and checked.
type Timing struct {
	Iters         int      `json:"iters"`
	Warmup        int      `json:"warmup_iters"`
	Aggregate     int      `json:"agg_iters"` // operations in each iteration, as one NCCL group
	Checks        int      `json:"checks"`
	GraphLaunches int      `json:"graph_launches"`
	Blocking      Blocking `json:"blocking"`
	Average       Average  `json:"average"`
	PerIter       bool     `json:"per_iter_timing"`
	Skip          int      `json:"per_iter_skip"` // first samples left out of summaries
	Unalign       int      `json:"unalign"`       // elements by which the buffers are misaligned

	// Precision is 0 unless -n is auto. Each case is then timed until its mean is known to this fraction, and Iters
	// is only the length of the loops that warm up.
	Precision float64 `json:"precision,omitzero"`
	// Budget is the time that the cases of -n auto share. 0 stands for the default.
	Budget time.Duration `json:"-"`
}

// Auto is the value of -n that has each case timed to a precision.
const Auto = "auto"

// IsAuto reports whether each case gets as many iterations as it needs.
func (t Timing) IsAuto() bool { return t.Precision > 0 }

// Operations is the number of operations in a timed loop.
func (t Timing) Operations() float64 {
	return float64(t.Iters) * float64(t.Aggregate) * float64(max(t.GraphLaunches, 1))
}

// Blocking says where the timed loop waits.
type Blocking int

// The values of -z.
const (
	WaitAtEnd            Blocking = iota
	WaitAndBarrierEachOp          // the barrier is timed
	WaitEachOp
	WaitAndBarrierEachIter // the barrier is not timed
)

// Average says how the times of the ranks are combined into the one that is reported.
type Average int

// The values of -a.
const (
	RankZero Average = iota
	Mean
	Fastest
	Slowest
)

// The back ends.
const (
	NCCL = "nccl"
	Host = "host"
)

// ByLocalRank is the value of Devices.First that lets each process's local rank choose its GPUs.
const ByLocalRank = -1

// Devices says what each process runs on.
type Devices struct {
	Backend    string `json:"-"`
	Library    string `json:"-"` // path of libnccl; empty to search
	Threads    int    `json:"threads"`
	PerThread  int    `json:"gpus_per_thread"`
	First      int    `json:"-"` // index of the process's first GPU, or ByLocalRank
	Share      bool   `json:"share_gpu"`
	NullStream bool   `json:"null_stream"`
	Expect     Expect `json:"-"`
}

// PerProcess is the number of ranks that each process holds.
func (d Devices) PerProcess() int { return d.Threads * d.PerThread }

// Registration says how buffers are made known to NCCL.
type Registration int

// The values of -R.
const (
	Unregistered Registration = iota
	Local
	Symmetric
)

// Comm says how a communicator is made.
type Comm struct {
	ParallelInit bool         `json:"parallel_init"` // each thread makes its own communicators
	Register     Registration `json:"register"`
	CTAPolicy    int          `json:"cta_policy"` // -1 leaves it to NCCL
	// Kernel is the number of a device kernel that runs in place of NCCL's own, with KernelCTAs blocks. 0 is none.
	Kernel     int `json:"device_implementation,omitzero"`
	KernelCTAs int `json:"device_cta_count"`
	// NonBlocking lets a context cancel every call, at some cost in time per operation.
	NonBlocking bool `json:"comm_non_blocking"`
	// RingOnly promises that each rank talks to its two neighbours alone, which lets NCCL give them more channels.
	RingOnly bool `json:"-"`
	// WindowsOnly leaves the buffers unregistered where NCCL declines to make symmetric windows, as nccl-tests does.
	WindowsOnly bool `json:"-"`
	// BySplit makes the communicator a child of one over the whole job. Every process must then connect at once.
	BySplit bool `json:"comm_split,omitzero"`
	// Config holds the rest of NCCL's settings. Where it has the same setting as a field above, that field wins.
	Config CommConfig `json:"comm_config,omitzero"`
}
