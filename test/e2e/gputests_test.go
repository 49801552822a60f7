package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// errorKinds gives the kind and ranks of each error.
func (o *outcome) errorKinds() string {
	var lines []string
	for _, finding := range o.report().Findings {
		if finding.Severity == result.Error {
			lines = append(lines, fmt.Sprint(finding.Kind, " ", finding.Ranks))
		}
	}
	return strings.Join(lines, "; ")
}

// testedRanks lists the ranks that have a score in one of the GPUs' own stages.
func (o *outcome) testedRanks(name string) string {
	var ranks []int
	for _, stage := range o.report().Check.GPUStages {
		for _, score := range stage.Scores {
			if stage.Name == name {
				ranks = append(ranks, score.Rank)
			}
		}
	}
	return fmt.Sprint(ranks)
}

// likeGPUs is a stand-in whose GPUs are all of one model, and so can be compared.
func likeGPUs() standin.Machine {
	machine := standin.EightGPUs()
	for i := range machine.GPUs {
		machine.GPUs[i].Name = "Stand-in GPU"
	}
	return machine
}

const standInGPUTests = "ncclrun check " + anySpeed + " --level quick --load 0.05 --json r.json"

func TestStandInACheckTestsEachGPUByItself(t *testing.T) {
	hostOnly(t)
	const forTraining = "NVIDIA_TF32_OVERRIDE=0 " // This would make cuBLAS compute tf32 as fp32.
	o := runOnStandIn(t, standin.Install(t, likeGPUs()), 2, forTraining+standInGPUTests).exits(0)
	o.says(`bf16 products .* TFLOP/s .*no fault in 6 more types`, `memory patterns .*2 ok`, `full load`)
	stages := []string{"product_bf16", "product_tf32", "product_fp8", result.StagePatterns, result.StageLoad}
	for _, stage := range stages {
		wantEqual(o, "the ranks of "+stage, o.testedRanks(stage), "[0 1]")
	}
	check := o.report().Check
	loaded := check.GPUStages[len(check.GPUStages)-1].Scores[0]
	wantEqual(o, "the temperature under load", loaded.Conditions.MaxTemperatureC, 40)
	isCopy := func(stage result.Stage) bool { return stage.Name == result.StageHostCopy }
	copied := check.Stages[slices.IndexFunc(check.Stages, isCopy)].Scores[0]
	wantNonZero(o, "the slower direction of a host copy", min(copied.ToGPU, copied.ToHost))
}

func TestStandInACheckNamesTheGPUThatFailsItsOwnTest(t *testing.T) {
	hostOnly(t)
	type drill struct{ fault, want, says string }
	each(t, []drill{
		{fault: "corrupt:1:product:3", want: "wrong_product [1]", says: "in tf32 products, GPU 1"},
		{fault: "corrupt:1:memory", want: "bad_memory [1]", says: "GPU 1 .* read back 1 word wrongly"},
		{fault: "corrupt:1:load", want: "wrong_product [1]", says: "in full load, GPU 1"},
		{fault: "kill:1:memory", want: "failed_rank [1]", says: "failed in phase memory"},
	}, func(t *testing.T, d drill) {
		o := runOnStandIn(t, standin.Install(t, likeGPUs()), 2, "NCCLRUN_DRILL="+d.fault+" "+standInGPUTests)
		wantEqual(o.exits(exitBadVerdict).says(d.says), "the errors", o.errorKinds(), d.want)
		// The patterns come last, as the memory that they free would slow whatever was timed after them.
		wantEqual(o, "the ranks under load", o.testedRanks(result.StageLoad), "[0 1]")
	})
}

func TestStandInWhatTheLoadFoundOutlivesTheCoordinator(t *testing.T) {
	hostOnly(t)
	f := newFleet(t, "0", "1", "2")
	env := []string{"env", "NCCLRUN_TOKEN=" + testSecret, "NCCLRUN_DRILL=corrupt:2:load,hang:0:memory"}
	var commands []*exec.Cmd
	for _, host := range f.Hosts {
		line := f.check("--level quick --load 0.05 --hosts node[1-3]")
		commands = append(commands, host.Command(slices.Concat(env, line)...))
	}
	outcomes := finishAll(t, commands, func(func() string) {
		isOfAPattern := func(call standin.Call) bool { return call.Args["name"] == "stressSweep" }
		await(t, "the memory patterns", func() bool {
			return slices.ContainsFunc(f.driver.Calls("cuLaunchKernel", "cuLaunchKernelEx"), isOfAPattern)
		})
		for _, pid := range f.Hosts[0].Processes("ncclrun") {
			_ = syscall.Kill(pid, syscall.SIGKILL) // The child may have died with its parent.
		}
	})
	outcomes[0].exitsNonZero()
	allExit(f.Cluster, outcomes[1:], exitBadVerdict).says("in full load, GPU").excludes("node1,node3")
}

func TestStandInACheckComparesLikeGPUs(t *testing.T) {
	hostOnly(t)
	machine := likeGPUs()
	machine.GPUs[1].WrongType = "fp16"
	machine.GPUs[2].ProductTime = 75 * time.Millisecond
	machine.GPUs[3].ProductTime = 54 * time.Millisecond // A healthy card swings by this much.
	o := runOnStandIn(t, standin.Install(t, machine), 4, "ncclrun check -e 4K --level quick --json r.json")
	o.exits(exitBadVerdict).says("in fp16 products, GPU 1")

	// The stand-in's bandwidths are this machine's, and so may be found slow too.
	var blamed []string
	for _, finding := range o.report().Findings {
		if strings.Contains(finding.Message, "products") {
			blamed = append(blamed, fmt.Sprint(finding.Kind, " ", finding.Ranks))
		}
	}
	slices.Sort(blamed)
	wantEqual(o, "the findings of the products", strings.Join(blamed, "; "), "slow_gpu [2]; wrong_product [1]")
}

func TestStandInACheckSaysWhichGPUTestsItLeftOut(t *testing.T) {
	hostOnly(t)
	for name, c := range map[string]struct {
		change func(*standin.Machine)
		note   string
		// These are the ranks that have scores.
		fp8, patterns, load string
	}{
		"no cuBLAS": {
			change: func(m *standin.Machine) { m.CuBLAS = 0 },
			note:   "cuBLAS", fp8: "[]", patterns: "[0 1]", load: "[]",
		},
		"no fp8": {
			change: func(m *standin.Machine) { m.GPUs[0].LacksType = "fp8" },
			note:   "fp8", fp8: "[1]", patterns: "[0 1]", load: "[0 1]",
		},
		"in use": {
			change: func(m *standin.Machine) { m.GPUs[1].OtherProcess = 1 },
			note:   "rank 1 .*another program", fp8: "[0]", patterns: "[0]", load: "[0]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			machine := likeGPUs()
			c.change(&machine)
			o := runOnStandIn(t, standin.Install(t, machine), 2, standInGPUTests).exits(0)
			o.says("note: Not checked.*" + c.note)
			wantEqual(o, "the ranks of fp8", o.testedRanks("product_fp8"), c.fp8)
			wantEqual(o, "the ranks of the patterns", o.testedRanks(result.StagePatterns), c.patterns)
			wantEqual(o, "the ranks under load", o.testedRanks(result.StageLoad), c.load)
		})
	}
}

func TestStandInAQuickCheckTakesAFullOneAsItsBaseline(t *testing.T) {
	hostOnly(t)
	machine := standin.Install(t, likeGPUs())
	const line = "ncclrun check " + anySpeed + " --json r.json "
	baseline := filepath.Join(t.TempDir(), "full.json")
	testenv.WriteFile(t, baseline, runOnStandIn(t, machine, 2, line+"--load 0.05").exits(0).file("r.json"), 0o644)
	runOnStandIn(t, machine, 2, line+"--level quick --baseline "+baseline).exits(0)
}

func TestStandInASoakUnderLoadVerifiesItsProducts(t *testing.T) {
	hostOnly(t)
	const line = "ncclrun soak --load --duration 0.3 -b 1K -e 1K --json r.json"
	o := runOnStandIn(t, standin.Install(t, standin.EightGPUs()), 2, line).exits(0)
	o.says("Under full load the median GPU")
	wantEqual(o, "the GPUs under load", len(o.report().Soak.Load.Scores), 2)
	wantNonZero(o, "the verified operations", o.report().Soak.Operations)

	o = runOnStandIn(t, standin.Install(t, standin.EightGPUs()), 2, "NCCLRUN_DRILL=corrupt:1:load "+line)
	wantEqual(o.exits(exitBadVerdict), "the errors", o.errorKinds(), "wrong_product [1]")
}

func TestLoadNeedsAGPU(t *testing.T) {
	hostOnly(t)
	refused(t, 0, refusal{line: "ncclrun soak --load --backend host", code: exitUsage, says: "--load needs GPUs"})
}
