package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func (in *invocation) sizeFlags(least, most string) {
	in.flags.VarP((*size)(&in.plan.Sweep.Min), "minbytes", "b", least)
	in.flags.VarP((*size)(&in.plan.Sweep.Max), "maxbytes", "e", most)
}

// meetSizes lets the default of -b or -e give way to the other, if only that was given.
func (in *invocation) meetSizes() {
	s := &in.plan.Sweep
	if !in.flags.Changed("minbytes") {
		s.Min = min(s.Min, max(s.Max, 1))
	}
	if !in.flags.Changed("maxbytes") {
		s.Max = max(s.Min, s.Max)
	}
}

func (in *invocation) factorFlag() {
	in.flags.Int64VarP(&in.plan.Sweep.Factor, "stepfactor", "f", in.plan.Sweep.Factor, "multiply the size by this at each step")
}

func (in *invocation) dataFlags() {
	p := &in.plan
	in.flags.VarP(&list[element.Type]{&p.Types, element.Types(), element.Types(), &p.EveryType}, "datatype", "d",
		"`types`, or all: "+strings.Join(names(element.Types()), ", "))
	in.flags.VarP(&list[element.Op]{&p.Ops, element.Ops(), element.Ops(), nil}, "op", "o", "`operators`, or all: "+strings.Join(names(element.Ops()), ", "))
}

func (in *invocation) shareFlag() {
	in.flags.BoolVar(&in.plan.Devices.Share, "share-gpu", false, "let ranks share a GPU where there are too few; the results say so")
}

func (in *invocation) timingFlags() {
	f, p := in.flags, &in.plan
	t := &p.Timing
	f.IntVarP(&t.Iters, "iters", "n", t.Iters, "timed iterations at each size")
	f.IntVarP(&t.Warmup, "warmup_iters", "w", t.Warmup, "operations at each size before any is timed")
	f.IntVarP(&t.Aggregate, "agg_iters", "m", t.Aggregate, "operations in each iteration, as one NCCL group")
	f.IntVarP(&t.Checks, "check", "c", t.Checks, "rounds of verification at each size; 0 is none")
	f.IntVarP(&p.Cycles, "run_cycles", "N", p.Cycles, "times to run each sweep; 0 is for ever")
	f.IntVarP((*int)(&t.Average), "average", "a", int(t.Average), "whose time to report: 0 rank 0, 1 the mean, 2 the fastest, 3 the slowest")
	f.IntVarP(&t.GraphLaunches, "cudagraph", "G", 0, "capture the loop as a CUDA graph, and time this many launches")
	f.IntVarP((*int)(&t.Blocking), "blocking", "z", 0, "1 waits and meets after each operation, 2 only waits, 3 waits and meets after each iteration")
	f.VarP((*onOff)(&t.PerIter), "per_iter_timing", "I", "time each iteration too")
	f.IntVarP(&t.Skip, "per_iter_skip", "K", 0, "leave this many first iterations out of -I's summary")
	f.IntVarP(&t.Unalign, "unalign", "u", 0, "start the buffers this many elements in")
}

func (in *invocation) deviceFlags() {
	f, d, c := in.flags, &in.plan.Devices, &in.plan.Comm
	f.IntVarP(&d.PerThread, "ngpus", "g", 1, "GPUs for each thread")
	f.IntVarP(&d.Threads, "nthreads", "t", 1, "threads in each process")
	in.shareFlag()
	f.VarP((*onOff)(&c.ParallelInit), "parallel_init", "p", "let each thread make its own communicators")
	f.VarP((*onOff)(&d.NullStream), "stream_null", "y", "use CUDA's null stream")
	f.IntVarP((*int)(&c.Register), "local_register", "R", 0, "register the buffers: 1 locally, 2 as symmetric windows")
	f.IntVarP(&c.CTAPolicy, "cta_policy", "x", -1, "0 default, 1 efficiency, 2 zero CTAs; -1 leaves it to NCCL")
	f.IntVarP(&c.Kernel, "device_implementation", "D", 0, "run this device kernel in place of NCCL's own; needs -R 2")
	f.IntVarP(&c.KernelCTAs, "device_cta_count", "V", c.KernelCTAs, "thread blocks for the device kernel")
}

// commFlags cover collectives.Config.
func (in *invocation) commFlags() {
	f, c := in.flags, &in.plan.Comm.Config
	number := func(value **int, name, usage string) {
		f.Var(optional[int]{value, strconv.Atoi, "int"}, "comm-"+name, usage)
	}
	choice := func(value **bool, name, usage string) {
		f.Var(optional[bool]{value, strconv.ParseBool, "0|1"}, "comm-"+name, usage)
	}
	f.Var(inverted{(*onOff)(&in.plan.Comm.NonBlocking)}, "comm-blocking", "0 makes a non-blocking communicator, which changes timings")
	f.BoolVar(&in.plan.Comm.BySplit, "comm-split", false, "make the communicator by splitting one over the whole job")
	f.IntVar(&c.IDs, "comm-ids", 0, "unique ids to start from; several speed up large jobs")
	f.StringVar(&c.Name, "comm-name", "", "the communicator's `name` in NCCL's log")
	f.StringVar(&c.NetName, "comm-net", "", "the `network`: IB, Socket or a plugin's name")
	f.IntVar(&c.MinCTAs, "comm-min-ctas", 0, "fewest thread blocks for each kernel")
	f.IntVar(&c.MaxCTAs, "comm-max-ctas", 0, "most thread blocks for each kernel")
	number(&c.ClusterSize, "cluster-size", "thread blocks in a cluster")
	f.IntVar(&c.NVLSCTAs, "comm-nvls-ctas", 0, "thread blocks for NVLS")
	number(&c.NVLSHostMode, "nvls-host-mode", "uses of NVLS to turn off: 1 the transport, 2 multimem, 3 both")
	f.IntVar(&c.HostCFTMode, "comm-host-cft-mode", 0, "1 enables host CFT, 2 disables it, 3 falls back")
	number(&c.TrafficClass, "traffic-class", "InfiniBand's service level, or RoCE's type of service")
	f.BoolVar(&c.CollNet, "comm-collnet", false, "reduce in the network")
	f.IntVar(&c.ChannelsPerNetPeer, "comm-channels-per-net-peer", 0, "channels to each peer on another host")
	f.IntVar(&c.MaxP2PPeers, "comm-max-p2p-peers", 0, "most peers that a rank talks to at once")
	choice(&c.NVLinkCentric, "nvlink-centric", "schedule kernels with a preference for NVLink; on unless given, as in nccl-tests")
	f.BoolVar(&c.SplitShare, "comm-split-share", false, "let split communicators share resources")
	f.BoolVar(&c.ShrinkShare, "comm-shrink-share", false, "let shrunk communicators share resources")
	number(&c.GraphUsage, "graph-usage", "0 no graphs, 1 one graph, 2 several or mixed with plain calls")
	choice(&c.GraphStreamOrdering, "graph-stream-ordering", "let NCCL order the streams of captured work")
	choice(&c.ImplicitLaunchOrder, "implicit-launch-order", "order kernels across communicators")
	number(&c.RMAContexts, "rma-contexts", "contexts for one-sided calls")
	f.IntVar(&c.RMASignals, "comm-rma-signals", 0, "signals in each such context")
	f.BoolVar(&c.RMAEagerInit, "comm-rma-eager-init", false, "set those up at init")
}

// inverted is a switch for the opposite of its variable.
type inverted struct{ *onOff }

func (i inverted) Set(text string) error {
	err := i.onOff.Set(text)
	*i.onOff = !*i.onOff
	return err
}

func (i inverted) String() string { return new(!*i.onOff).String() }

// readCollectives takes operands such as "all", "all_reduce,gather" or "reduce gather".
func (in *invocation) readCollectives(operands []string, known, all []plan.Collective) error {
	if len(operands) == 0 {
		return nil
	}
	for _, word := range operands {
		if slices.ContainsFunc(commands(), func(c command) bool { return c.name == word && word != "" }) {
			return fmt.Errorf("%s is a command, and comes before any flag: ncclrun %[1]s [flags]", word)
		}
	}
	chosen := list[plan.Collective]{&in.plan.Collectives, known, all, &in.plan.All}
	if err := chosen.Set(strings.Join(operands, ",")); err != nil {
		return fmt.Errorf("unknown collective: %w (see ncclrun --help for the commands)", err)
	}
	return nil
}
