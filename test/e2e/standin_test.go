package e2e

import (
	"fmt"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// runOnStandIn is run with the nccl back end on the stand-in driver. See package standin.
func runOnStandIn(t *testing.T, host *standin.Host, ranks int, line string) *outcome {
	t.Helper()
	cmd := command(t, ranks, line)
	cmd.Env = host.Environ(cmd.Env)
	return finish(t, cmd, nil)
}

// standInBenchmark has two rows: one size, out of place and in place.
const standInBenchmark = "ncclrun -b 4K -e 4K -n 2 --json r.json"

func TestStandInEachRankGetsItsOwnGPU(t *testing.T) {
	hostOnly(t)
	type layout struct{ processes, gpusEach int }
	layouts := []layout{{processes: 1, gpusEach: 8}, {processes: 8, gpusEach: 1}, {processes: 2, gpusEach: 4}}
	each(t, layouts, func(t *testing.T, l layout) {
		machine := standin.EightGPUs()
		machine.CUDAOrder = []int{4, 5, 6, 7, 0, 1, 2, 3}
		host := standin.Install(t, machine)
		o := runOnStandIn(t, host, l.processes, fmt.Sprint(standInBenchmark, " -g ", l.gpusEach))

		var reported, want []string
		for _, rank := range o.verified(2).Ranks {
			reported = append(reported, rank.GPUUUID+" "+rank.PCIAddress)
		}
		for _, index := range machine.CUDAOrder {
			want = append(want, machine.GPUs[index].UUID+" "+machine.GPUs[index].PCIAddress)
		}
		standin.WantEqual(t, "the GPUs in the report", reported, want)

		used := make([]int, 8)
		for _, call := range host.Calls("ncclAllReduce") {
			used[call.Rank] = call.GPU
		}
		standin.WantEqual(t, "the GPUs that NCCL used", used, machine.CUDAOrder)
		wantEqual(o, "contexts opened", len(host.Calls("cuDevicePrimaryCtxRetain")), 8)
	})
}

// Before NCCL 2.30, ranks can share a GPU only if each is told that it is on a host of its own.
func TestStandInProcessesShareAGPU(t *testing.T) {
	hostOnly(t)
	each(t, []int{22803, 23203}, func(t *testing.T, release int) {
		machine := standin.EightGPUs()
		machine.NCCL = release
		machine.Env = []string{"CUDA_VISIBLE_DEVICES=6"}
		host := standin.Install(t, machine)
		runOnStandIn(t, host, 2, standInBenchmark).exits(exitUnsupported).says("--share-gpu")
		runOnStandIn(t, host, 2, standInBenchmark+" --share-gpu").verified(2)
	})
}

func TestStandInAFailedCallDecidesTheExitCode(t *testing.T) {
	hostOnly(t)
	type failure struct {
		call             string
		status, exitCode int
		says             string
	}
	each(t, []failure{
		{call: "cuStreamCreate", status: 214, exitCode: exitCUDA, says: "the memory of this GPU is faulty"},
		{call: "ncclCommInitRankConfig", status: 2, exitCode: exitNCCL, says: "a fault fired in ncclCommInit"},
		{call: "ncclAllReduce", status: 3, exitCode: exitNCCL, says: "ncclAllReduce: stand-in error 3"},
	}, func(t *testing.T, f failure) {
		host := standin.Install(t, standin.EightGPUs())
		host.Inject(standin.Fault{Call: f.call, GPU: new(2), Code: f.status})
		runOnStandIn(t, host, 3, standInBenchmark).exits(f.exitCode).says(f.says).blames(2).leavesNoProcess()
	})
}

func TestStandInADeviceKernelWithoutWindowsHasItsOwnExitCode(t *testing.T) {
	hostOnly(t)
	machine := standin.EightGPUs()
	machine.Env = []string{"NCCL_WIN_ENABLE=0"}
	o := runOnStandIn(t, standin.Install(t, machine), 2, standInBenchmark+" -R 2 -D 1")
	o.exits(exitDeviceAPI).says("device kernels need symmetric windows")
}

func TestStandInWrongDataIsBlamedOnItsRank(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	host.Inject(standin.Fault{Call: "ncclAllReduce", GPU: new(3), Effect: standin.Corrupt})
	runOnStandIn(t, host, 2, standInBenchmark+" -g 2").exits(exitBadVerdict).blames(3)
}

func TestStandInAHangNamesItsRankAndGPU(t *testing.T) {
	hostOnly(t)
	each(t, []string{"ncclMemAlloc", "cuLaunchKernel"}, func(t *testing.T, call string) {
		machine := standin.EightGPUs()
		machine.Env = []string{"CUDA_VISIBLE_DEVICES=0,6,2"}
		host := standin.Install(t, machine)
		host.Inject(standin.Fault{Call: call, GPU: new(6), Effect: standin.Hang})
		o := runOnStandIn(t, host, 3, standInBenchmark+stallFlag())
		o.exits(exitTimeout).blames(1).leavesNoProcess()
		wantText(o, "standard error", o.stderr, machine.GPUs[6].PCIAddress)
	})
}

// Every rank has queued the collective and waits for its stream, so nothing tells one from another.
func TestStandInAStalledCollectiveBlamesNoRank(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	host.Inject(standin.Fault{Call: "ncclAllReduce", Rank: new(1), Effect: standin.Stall})
	o := runOnStandIn(t, host, 3, standInBenchmark+stallFlag())
	o.exits(exitTimeout).says("every rank is alive and waits in phase collective").blames().leavesNoProcess()
}

func TestStandInACrashInNCCLEndsTheJob(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	host.Inject(standin.Fault{Call: "ncclAllReduce", Rank: new(1), Effect: standin.Crash})
	o := runOnStandIn(t, host, 2, standInBenchmark).exitsNonZero().says("SIGSEGV|Segmentation fault")
	wantNoText(o, "standard output", o.stdout, "PASSED")
}

func TestStandInTheReportSaysWhetherNCCLBlocked(t *testing.T) {
	hostOnly(t)
	each(t, []string{"0", "1"}, func(t *testing.T, blocking string) {
		machine := standin.EightGPUs()
		machine.Env = []string{"NCCL_COMM_BLOCKING=" + blocking}
		o := runOnStandIn(t, standin.Install(t, machine), 2, standInBenchmark)
		o.verified(2)
		wantText(o, "r.json", o.file("r.json"), fmt.Sprintf(`"comm_non_blocking": %t`, blocking == "0"))
	})
}

func TestStandInCheckRecordsThatItsCommunicatorsBlock(t *testing.T) {
	hostOnly(t)
	machine := standin.EightGPUs()
	machine.Env = []string{"NCCL_COMM_BLOCKING=1"}
	o := runOnStandIn(t, standin.Install(t, machine), 2, "ncclrun check -e 4K --json r.json").exitsByFindings()
	wantText(o, "r.json", o.file("r.json"), `"comm_non_blocking": false`)
}
