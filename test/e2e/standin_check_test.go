package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// standInCheck judges no speed, since the stand-in has none to speak of.
const standInCheck = "ncclrun check -e 4K --tolerance 99.999% --json r.json"

// leftOut wants exactly these ranks to be left out of a check, and no trial of the others to fail.
func (o *outcome) leftOut(ranks ...int) *outcome {
	o.t.Helper()
	var got []int
	for _, finding := range o.report().Findings {
		if finding.Kind == "failed_rank" {
			got = append(got, finding.Ranks...)
		}
	}
	wantEqual(o, "the ranks that were left out", fmt.Sprint(got), fmt.Sprint(ranks))
	for _, stage := range o.report().Check.Stages {
		for _, score := range stage.Scores {
			if score.Grade == result.Broken {
				o.fail("stage %s has a trial that failed: %+v", stage.Name, score)
			}
		}
	}
	return o
}

func TestStandInASickGPUCostsACheckOnlyItsRank(t *testing.T) {
	hostOnly(t)
	const cudaUnknown = 999
	faults := []standin.Fault{
		{Call: "ncclAllReduce", Effect: standin.Crash},
		{Call: "ncclAllReduce", Effect: standin.Hang},
		{Call: "cuDevicePrimaryCtxRetain", Effect: standin.Hang},
		{Call: "cuDevicePrimaryCtxRetain", Effect: standin.Fail, Code: cudaUnknown},
	}
	each(t, faults, func(t *testing.T, fault standin.Fault) {
		host := standin.Install(t, standin.EightGPUs())
		fault.GPU = new(0) // This is the coordinator's own GPU.
		host.Inject(fault)
		o := runOnStandIn(t, host, 3, standInCheck+" -T 12")
		o.exits(exitBadVerdict).leftOut(0).leavesNoProcess()
		isPairs := func(stage result.Stage) bool { return stage.Name == result.StageGPUPairs }
		wantEqual(o, "whether the others were paired", slices.ContainsFunc(o.report().Check.Stages, isPairs), true)
	})
}

func TestStandInARankWithNoGPUCostsACheckOnlyItself(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	cmd := command(t, 3, standInCheck)
	cmd.Env = host.Environ(cmd.Env)
	wrapRanks(cmd, "sh", "-c", `[ $OMPI_COMM_WORLD_RANK != 1 ] || export CUDA_VISIBLE_DEVICES=; exec "$@"`, "sh")
	o := finish(t, cmd, nil).exits(exitBadVerdict).leftOut(1)
	wantEqual(o, "the GPU of rank 2", o.report().Ranks[2].GPUUUID, host.GPUs[1].UUID)
}

func TestStandInACheckWithTooManyRanksBlamesNoHost(t *testing.T) {
	hostOnly(t)
	machine := standin.EightGPUs()
	machine.Env = []string{"CUDA_VISIBLE_DEVICES=3"}
	o := runOnStandIn(t, standin.Install(t, machine), 2, standInCheck).exits(exitUnsupported).says("--share-gpu")
	findings := o.report().Findings
	wantEqual(o, "the hosts of the last finding", len(findings[len(findings)-1].Hosts), 0)
}

func TestStandInACheckRetriesASlowFirstConnection(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	host.Inject(standin.Fault{Call: "ncclCommInitRank*", GPU: new(1), Effect: standin.Stall})
	cmd := command(t, 2, standInCheck+" -T 12 --trace t.json")
	cmd.Env = host.Environ(cmd.Env)
	o := finish(t, cmd, func(func() string) {
		await(t, "the first try to be given up", func() bool { return len(host.Calls("ncclCommAbort")) > 0 })
		host.ClearFaults()
	})
	o.exitsByFindings().says("connected only at the second try").leftOut().checkedTheRest()

	// The calls are made in child processes, which have their own environment and trace.
	wantText(o, "the trace", o.file("t.json"), "ncclAllReduce")
	wantEqual(o, "the algorithm", o.report().Environment["NCCL_ALGO"], "Ring")
	for _, call := range host.Calls("ncclAllReduce") {
		isOfCall := func(rank result.Rank) bool { return rank.PID == call.Process }
		wantEqual(o, "whether a rank's own process called NCCL", slices.ContainsFunc(o.report().Ranks, isOfCall), false)
	}
}
