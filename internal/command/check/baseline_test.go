package check

import (
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// checkOf gives a check of two ranks, all of whose stages but one reach 100 GB/s.
func checkOf(slowStage string) *result.Report {
	row := result.NewRow(plan.Series{Collective: plan.AllReduce, Type: element.Float32, Ranks: 2}.At(1<<20), 10)
	report := &result.Report{Ranks: make([]result.Rank, 2), Results: []result.Row{row}}
	report.Check = &result.Check{Bytes: 1 << 20}
	for _, name := range []string{result.StageMemory, result.StageAcross, result.StageAllToAll, result.StageEveryone} {
		stage := result.Stage{Name: name, Bytes: 1 << 20, Median: 100}
		if name == slowStage {
			stage.Median = 10
		}
		report.Check.Stages = append(report.Check.Stages, stage)
	}
	return report
}

func gatedBy(baseline *result.Report) *Options {
	return &Options{Gate: comparison.Gate{Tolerance: 0.15, Baseline: &runfile.File{Runs: []*result.Report{baseline}}}}
}

func TestABaselineHoldsNoStageThatDependsOnWhereTheHostsStand(t *testing.T) {
	for stage, fails := range map[string]bool{
		result.StageAcross: false, result.StageAllToAll: false, result.StageEveryone: true,
	} {
		report := checkOf(stage)
		gatedBy(checkOf("")).applyGate(report)
		if report.HasErrors() != fails {
			t.Errorf("with %s slow the findings are %+v", stage, report.Findings)
		}
		if slices.ContainsFunc(report.Findings, func(f result.Finding) bool { return strings.Contains(f.Fix, "-N") }) {
			t.Errorf("the advice has a flag that check refuses: %+v", report.Findings)
		}
	}
}

func TestAMemoryFigureWithNoSizeCountsOnlyTheBytesWritten(t *testing.T) {
	for bytes, want := range map[int64]float64{0: 200, 1 << 20: 100} {
		baseline := checkOf("")
		baseline.Check.Stages[0].Bytes = bytes
		if got := gatedBy(baseline).baselineStages()[0].Median; got != want {
			t.Errorf("with a size of %d the figure is %g, want %g", bytes, got, want)
		}
	}
}

func TestAFailedCheckPassesNoOtherOfAnySize(t *testing.T) {
	for _, ranks := range []int{2, 4} {
		baseline := checkOf("")
		baseline.Ranks = make([]result.Rank, ranks)
		baseline.Status = result.Failed
		report := checkOf("")
		gatedBy(baseline).applyGate(report)
		if len(report.Findings) != 1 || report.Findings[0].Kind != comparison.UnsoundBaseline {
			t.Errorf("with a baseline of %d ranks the findings are %+v", ranks, report.Findings)
		}
	}
}

func TestACheckOfAnotherSizeHoldsTheWholeJobOnlyIfAllowed(t *testing.T) {
	baseline := checkOf("")
	baseline.Ranks = make([]result.Rank, 4)
	options := gatedBy(baseline)

	report := checkOf(result.StageEveryone)
	options.applyGate(report)
	want := result.Tested{Tested: 1, Present: 4}
	if got := report.Check.BaselineStages; report.HasErrors() || got == nil || *got != want {
		t.Errorf("it covers %+v, want %+v, and has the findings %+v", got, want, report.Findings)
	}

	options.Gate.AllowDifferent = true
	options.applyGate(report)
	if !report.HasErrors() {
		t.Error("with --allow-different, a slow whole job passes")
	}
}

func TestAFloorThatHeldNoStageFails(t *testing.T) {
	for stage, fails := range map[string]bool{result.StageRail: false, result.StageHost: true} {
		report := checkOf("")
		report.Ranks[1].Host = "another"
		report.Check.Stages[0].Name = stage
		(&Options{Gate: comparison.Gate{MinBusBW: 1}}).applyGate(report)
		if report.HasErrors() != fails {
			t.Errorf("with the stage %s the findings are %+v", stage, report.Findings)
		}
	}
}
