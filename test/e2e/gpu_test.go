package e2e

import (
	"testing"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// These are the first releases of NCCL with what some tests need.
const (
	ncclWithOneSided     = 22900 // put and signal
	ncclWithScaledSumFix = 22907 // see TestARealFaultOfNCCLIsCaught
	ncclWithSharedGPU    = 23000 // ranks on one GPU that reach each other's memory
)

// gpuOnly starts a parallel test that needs a GPU, and returns NCCL's version.
func gpuOnly(t *testing.T) collectives.Version {
	t.Helper()
	testenv.NeedGPU(t)
	t.Parallel()
	library, err := collectives.Load("")
	if err != nil {
		t.Fatal(err)
	}
	return library.Version
}

func TestGPUOptions(t *testing.T) {
	gpuOnly(t)
	each(t, []string{
		"-G 2",
		"-G 2 -m 2 -R 1",
		"-R 2",
		"-R 2 -x 2",
		"-y 1 -p 1 -x 1",
		"--comm-blocking 0",
		"--comm-split --comm-split-share",
		"--comm-ids 2 --comm-min-ctas 2 --comm-max-ctas 4 --comm-cluster-size 0 " +
			"--comm-name x --comm-net Socket --comm-traffic-class 0",
	}, func(t *testing.T, options string) {
		run(t, 2, "ncclrun all -b 1M -e 1M -n 2 --json r.json "+options).verified(22)
	})
}

func TestSeveralGPUsInAProcess(t *testing.T) {
	version := gpuOnly(t)
	if version < ncclWithSharedGPU {
		refused(t, 0, refusal{line: "ncclrun -g 2 --share-gpu", code: exitUnsupported, says: "2.30"})
		return
	}

	type layout struct {
		processes int
		options   string
	}
	each(t, []layout{
		{processes: 0, options: "-g 2"},
		{processes: 0, options: "-t 2 -p 1 -z 1 -I 1"},
		{processes: 2, options: "-g 2"},
		{processes: 0, options: "-t 2 -g 2"},
		{processes: 0, options: "-g 2 -G 2"},
	}, func(t *testing.T, l layout) {
		run(t, l.processes, "ncclrun all -b 1K -e 1M -f 1024 -n 2 --share-gpu --json r.json "+l.options).verified(44)
	})
}

func TestGPURefusals(t *testing.T) {
	gpuOnly(t)
	each(t, []refusal{
		{line: "ncclrun -g 64", code: exitUnsupported, says: "--share-gpu"},
		{line: "CUDA_VISIBLE_DEVICES=none ncclrun", code: exitUnsupported, says: "CUDA_VISIBLE_DEVICES"},
		{
			line: "ncclrun --nccl-lib /no/such",
			code: exitUnsupported,
			says: `cannot load NCCL \(libnccl\.so\.2\)\. Tried /no/such`,
		},
		{line: "ncclrun gather -R 2 -D 1", code: exitUnsupported, says: "no device kernel 1"},
		{line: "ncclrun tune", code: exitUnsupported, says: "one rank"},
		{line: "NCCL_SOCKET_IFNAME=nosuch ncclrun", code: exitNCCL, says: "NCCL_SOCKET_IFNAME"},
	}, func(t *testing.T, r refusal) {
		run(t, 0, r.line).exits(r.code).says(r.says)
	})
}

func TestCountsPastFourBillion(t *testing.T) {
	gpuOnly(t)
	o := run(t, 0, "ncclrun -b 5G -e 5G -d int8 -n 1 --json r.json")
	wantEqual(o, "the count", o.verified(2).Results[0].Count, 5<<30)
}

// Before 2.29.7, NCCL's scaled sum on one rank rounds each block's share down, and so leaves the last elements
// unwritten.
func TestARealFaultOfNCCLIsCaught(t *testing.T) {
	version := gpuOnly(t)
	o := run(t, 0, "ncclrun -e 40000 -d double -o mulsum -n 1 --json r.json")
	if version >= ncclWithScaledSumFix {
		o.verified(2)
	} else {
		o.exits(exitBadVerdict).says("2 wrong elements, first at index 4998")
	}
}

func TestOneSided(t *testing.T) {
	version := gpuOnly(t)
	const line = "ncclrun put_pingpong,put_alltoall,signal_barrier -b 8 -e 2M -f 512 -n 3 -c 2 --json r.json"
	if version < ncclWithOneSided {
		refused(t, 2, refusal{line: line, code: exitUnsupported, says: "2.29"})
		return
	}
	each(t, []int{2, 4}, func(t *testing.T, ranks int) {
		run(t, ranks, line).verified(7)
	})
}

func TestDeviceKernels(t *testing.T) {
	version := gpuOnly(t)
	const sweep = " -R 2 -b 12 -e 7M -f 729 -n 1 -w 0 --json r.json"
	if version < ncclWithSharedGPU {
		refused(t, 1, refusal{
			line: "ncclrun -D 1" + sweep,
			code: exitDeviceAPI,
			says: "make kernels|symmetric windows",
		})
		return
	}

	type kernel struct {
		ranks   int
		options string
		series  int // how many pairs of a collective and a type run
	}
	const types = " -d int8,uint8,int32,uint32,int64,uint64,half,float,double,bfloat16"
	each(t, []kernel{
		{ranks: 2, options: "all_reduce,alltoall,all_gather -D 1 -d int8,bfloat16,double", series: 9},
		{ranks: 3, options: "all_reduce,alltoall -D 2" + types, series: 20},
		{ranks: 2, options: "all_reduce,alltoall -D 2 -u 1 -V 3 -G 2", series: 2},
		{ranks: 3, options: "all_reduce -D 5 -d all -u 1", series: 6},
	}, func(t *testing.T, k kernel) {
		const sizes, placements = 3, 2
		run(t, k.ranks, "ncclrun "+k.options+sweep).verified(k.series * sizes * placements)
	})

	// These kernels need hardware that one GPU does not have.
	each(t, []refusal{
		{line: "ncclrun -D 3" + sweep, code: exitDeviceAPI, says: "multimem is not available"},
		{line: "ncclrun alltoall -D 3" + sweep, code: exitDeviceAPI, says: "GIN"},
	}, func(t *testing.T, r refusal) {
		run(t, 2, r.line).exits(r.code).says(r.says)
	})
}

func TestLoop(t *testing.T) {
	version := gpuOnly(t)
	type shape struct {
		ranks   int
		options string
	}
	each(t, []shape{
		{ranks: 1, options: "--rows 1000 --columns 1000"},
		{ranks: 2, options: ""},
		{ranks: 3, options: "--rows 3 --columns 5000001"},
		{ranks: 2, options: "--rows 700001 --columns 3"},
	}, func(t *testing.T, s shape) {
		o := run(t, s.ranks, "ncclrun loop -n 105 --json r.json "+s.options).exits(0)
		ways := o.report().Loop.Ways

		// Of the three ways to run the loop, the persistent kernel needs ranks that reach each other's memory.
		mayLeaveOneOut := version < ncclWithSharedGPU && s.ranks > 1
		if mayLeaveOneOut && len(ways) != 3 {
			wantText(o, "standard output", o.stdout, "Left out the persistent")
		} else {
			wantEqual(o, "ways in which the loop ran", len(ways), 3)
		}
	})

	run(t, 1, "NCCLRUN_DRILL=corrupt:0:check ncclrun loop -n 5").exits(exitBadVerdict).says("1 value differ")
}
