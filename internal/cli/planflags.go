package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// sizeFlags adds -b and -e, which mean different things in each subcommand.
func (in *invocation) sizeFlags(minUsage, maxUsage string) {
	in.flags.VarP((*size)(&in.plan.Sweep.Min), "minbytes", "b", minUsage)
	in.flags.VarP((*size)(&in.plan.Sweep.Max), "maxbytes", "e", maxUsage)
}

// fitDefaultSizes moves the default of -b or -e, if the other was given beyond it.
func (in *invocation) fitDefaultSizes() {
	sweep := &in.plan.Sweep
	if !in.flags.Changed("minbytes") {
		sweep.Min = min(sweep.Min, max(sweep.Max, 1))
	}
	if !in.flags.Changed("maxbytes") {
		sweep.Max = max(sweep.Min, sweep.Max)
	}
}

func (in *invocation) factorFlag() {
	sweep := &in.plan.Sweep
	in.flags.Int64VarP(&sweep.Factor, "stepfactor", "f", sweep.Factor, "multiply the size by this at each step")
}

func (in *invocation) dataFlags() {
	p := &in.plan
	types := &list[element.Type]{chosen: &p.Types, known: element.Types(), all: element.Types(), isAll: &p.EveryType}
	in.flags.VarP(types, "datatype", "d", "`types`, or all: "+strings.Join(names(types.known), ", "))

	ops := &list[element.Op]{chosen: &p.Ops, known: element.Ops(), all: element.Ops()}
	in.flags.VarP(ops, "op", "o", "`operators`, or all: "+strings.Join(names(ops.known), ", "))
}

func (in *invocation) shareFlag() {
	in.flags.BoolVar(&in.plan.Devices.Share, "share-gpu", false,
		"let ranks share a GPU where there are too few; the results say so")
}

func (in *invocation) timingFlags() {
	f := in.flags
	t := &in.plan.Timing
	f.IntVarP(&t.Warmup, "warmup_iters", "w", t.Warmup, "operations at each size before any is timed")
	f.IntVarP(&t.Aggregate, "agg_iters", "m", t.Aggregate, "operations in each iteration, as one NCCL group")
	f.IntVarP(&t.Checks, "check", "c", t.Checks, "rounds of verification at each size; 0 is none")
	f.IntVarP(&in.plan.Cycles, "run_cycles", "N", in.plan.Cycles, "times to run each sweep; 0 is for ever")
	f.IntVarP((*int)(&t.Average), "average", "a", int(t.Average),
		"whose time to report: 0 rank 0, 1 the mean, 2 the fastest, 3 the slowest")
	f.IntVarP(&t.GraphLaunches, "cudagraph", "G", 0, "capture the loop as a CUDA graph, and time this many launches")
	f.IntVarP((*int)(&t.Blocking), "blocking", "z", 0,
		"1 waits and meets after each operation, 2 only waits, 3 waits and meets after each iteration")
	f.VarP((*onOff)(&t.PerIter), "per_iter_timing", "I", "time each iteration too")
	f.IntVarP(&t.Skip, "per_iter_skip", "K", 0, "leave this many first iterations out of -I's summary")
	f.IntVarP(&t.Unalign, "unalign", "u", 0, "start the buffers this many elements in")
}

func (in *invocation) deviceFlags() {
	f := in.flags
	devices := &in.plan.Devices
	comm := &in.plan.Comm
	f.IntVarP(&devices.PerThread, "ngpus", "g", 1, "GPUs for each thread")
	f.IntVarP(&devices.Threads, "nthreads", "t", 1, "threads in each process")
	in.shareFlag()
	f.VarP((*onOff)(&comm.ParallelInit), "parallel_init", "p", "let each thread make its own communicators")
	f.VarP((*onOff)(&devices.NullStream), "stream_null", "y", "use CUDA's null stream")
	f.IntVarP((*int)(&comm.Register), "local_register", "R", 0,
		"register the buffers: 1 locally, 2 as symmetric windows")
	f.IntVarP(&comm.CTAPolicy, "cta_policy", "x", -1, "0 default, 1 efficiency, 2 zero CTAs; -1 leaves it to NCCL")
	f.IntVarP(&comm.Kernel, "device_implementation", "D", 0,
		"run this device kernel in place of NCCL's own; needs -R 2")
	f.IntVarP(&comm.KernelCTAs, "device_cta_count", "V", comm.KernelCTAs, "thread blocks for the device kernel")
}

// commFlags adds a flag for each field of collectives.Config.
func (in *invocation) commFlags() {
	f := in.flags
	f.Var((*offOn)(&in.plan.Comm.NonBlocking), "comm-blocking",
		"0 makes a non-blocking communicator, which changes timings")
	f.BoolVar(&in.plan.Comm.BySplit, "comm-split", false, "make the communicator by splitting one over the whole job")

	c := &in.plan.Comm.Config
	f.IntVar(&c.IDs, "comm-ids", 0, "unique ids to start from; several speed up large jobs")
	f.StringVar(&c.Name, "comm-name", "", "the communicator's `name` in NCCL's log")
	f.StringVar(&c.NetName, "comm-net", "", "the `network`: IB, Socket or a plugin's name")
	f.IntVar(&c.MinCTAs, "comm-min-ctas", 0, "fewest thread blocks for each kernel")
	f.IntVar(&c.MaxCTAs, "comm-max-ctas", 0, "most thread blocks for each kernel")
	f.Var(optionalInt(&c.ClusterSize), "comm-cluster-size", "thread blocks in a cluster")
	f.IntVar(&c.NVLSCTAs, "comm-nvls-ctas", 0, "thread blocks for NVLS")
	f.Var(optionalInt(&c.NVLSHostMode), "comm-nvls-host-mode",
		"uses of NVLS to turn off: 1 the transport, 2 multimem, 3 both")
	f.IntVar(&c.HostCFTMode, "comm-host-cft-mode", 0, "1 enables host CFT, 2 disables it, 3 falls back")
	f.Var(optionalInt(&c.TrafficClass), "comm-traffic-class", "InfiniBand's service level, or RoCE's type of service")
	f.BoolVar(&c.CollNet, "comm-collnet", false, "reduce in the network")
	f.IntVar(&c.ChannelsPerNetPeer, "comm-channels-per-net-peer", 0, "channels to each peer on another host")
	f.IntVar(&c.MaxP2PPeers, "comm-max-p2p-peers", 0, "most peers that a rank talks to at once")
	f.Var(optionalBool(&c.NVLinkCentric), "comm-nvlink-centric",
		"schedule kernels with a preference for NVLink; on unless given, as in nccl-tests")
	f.BoolVar(&c.SplitShare, "comm-split-share", false, "let split communicators share resources")
	f.BoolVar(&c.ShrinkShare, "comm-shrink-share", false, "let shrunk communicators share resources")
	f.Var(optionalInt(&c.GraphUsage), "comm-graph-usage",
		"0 no graphs, 1 one graph, 2 several or mixed with plain calls")
	f.Var(optionalBool(&c.GraphStreamOrdering), "comm-graph-stream-ordering",
		"let NCCL order the streams of captured work")
	f.Var(optionalBool(&c.ImplicitLaunchOrder), "comm-implicit-launch-order", "order kernels across communicators")
	f.Var(optionalInt(&c.RMAContexts), "comm-rma-contexts", "contexts for one-sided calls")
	f.IntVar(&c.RMASignals, "comm-rma-signals", 0, "signals in each such context")
	f.BoolVar(&c.RMAEagerInit, "comm-rma-eager-init", false, "set those up at init")
}

// readCollectives puts into the plan the collectives that operands name, as in "all_reduce,gather" or "reduce gather".
// They may name any of known, and the word "all" stands for those of all. With no operands the plan keeps its default.
func (in *invocation) readCollectives(operands []string, known, all []plan.Collective) error {
	if len(operands) == 0 {
		return nil
	}
	for _, word := range operands {
		if _, isSubcommand := findSubcommand(word); isSubcommand {
			return fmt.Errorf("%s is a command, and comes before any flag: ncclrun %[1]s [flags]", word)
		}
	}

	collectives := list[plan.Collective]{chosen: &in.plan.Collectives, known: known, all: all, isAll: &in.plan.All}
	if err := collectives.Set(strings.Join(operands, ",")); err != nil {
		return fmt.Errorf("unknown collective: %w (see ncclrun --help for the commands)", err)
	}
	return nil
}

// completeFactorPlan reads the operands and validates the plan, for a subcommand whose sizes can only grow by -f.
func (in *invocation) completeFactorPlan(operands []string, known []plan.Collective) error {
	in.fitDefaultSizes()
	if err := in.readCollectives(operands, known, known); err != nil {
		return err
	}
	if in.plan.Sweep.Factor < 2 {
		return errors.New("-f must be 2 or more")
	}
	return in.plan.Validate()
}
