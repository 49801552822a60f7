package check

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// loadBaseline reads the baseline, if there is one and this process has not yet.
func (o *Options) loadBaseline(p plan.Plan) error {
	if o.ReadBaseline == nil || o.Gate.Baseline != nil {
		return nil
	}
	file, err := o.ReadBaseline()
	if err != nil {
		return err
	}
	o.Gate.Baseline = &file
	if err = o.checkBaseline(p); err != nil {
		o.Gate.Baseline = nil
	}
	return err
}

// checkBaseline refuses a baseline whose figures would not be comparable.
func (o *Options) checkBaseline(p plan.Plan) error {
	earlier := o.earlierCheck()
	if earlier == nil {
		return nil
	}
	if earlier.Check.Bytes != p.Sweep.Max || earlier.Backend != p.Devices.Backend && !o.Gate.AllowDifferent {
		return exit.Errorf(exit.Usage, "the baseline was checked with -e %d --backend %s: give the same",
			earlier.Check.Bytes, earlier.Backend)
	}
	return nil
}

// earlierCheck gives the baseline if it is a check. It gives nil if there is none, or if it is a benchmark.
func (o *Options) earlierCheck() *result.Report {
	if o.Gate.Baseline == nil || o.Gate.Baseline.Runs[0].Check == nil {
		return nil
	}
	return o.Gate.Baseline.Runs[0]
}

// baselineStages gives the stages of the earlier check, if there is one. They lack their scores, which are many and
// which the judge does not read.
func (o *Options) baselineStages() []result.Stage {
	earlier := o.earlierCheck()
	if earlier == nil {
		return nil
	}
	stages := slices.Clone(earlier.Check.Stages)
	for i := range stages {
		stages[i].Scores = nil
		if stages[i].Name == result.StageMemory && stages[i].Bytes == 0 {
			stages[i].Median *= 2 // A file with no sizes in its stages counts only the bytes that a copy writes.
		}
	}
	return stages
}

// baselineGPUStages gives the GPUs' own stages of the earlier check, if it has this level and model of GPU.
// A short timing finds a cooler card, and so a faster one.
func (o *Options) baselineGPUStages(ranks []result.Rank) []result.GPUStage {
	earlier := o.earlierCheck()
	if earlier == nil || earlier.Check.Level != o.Level {
		return nil
	}
	isUnlike := func(rank result.Rank) bool {
		return rank.GPUName != ranks[0].GPUName && rank.GPUName != result.NoDeviceName
	}
	if len(ranks) == 0 || slices.ContainsFunc(ranks, isUnlike) || slices.ContainsFunc(earlier.Ranks, isUnlike) {
		return nil
	}
	return earlier.Check.GPUStages
}

// regressionFix replaces a benchmark's advice, which is to give flags that a check does not have.
const regressionFix = "see the notes for how the set-ups differ, and check again to rule out other traffic; " +
	"if no other finding names a part, look for what the hosts share"

// applyGate compares the all-reduce of the whole job with the baseline's. The other stages were judged as they ran.
// It also fails a gate that had nothing to judge.
func (o *Options) applyGate(report *result.Report) {
	if o.Gate.MinBusBW > 0 {
		o.requireJudgedFloor(report)
	}
	gate := o.Gate
	gate.MinBusBW = 0 // That floor is for each rail, not for the whole job.
	if gate.Baseline == nil {
		gate.WantsBaseline = false // The coordinator has reported a baseline that it could not read.
		gate.Apply(report)
		return
	}

	earlier := o.earlierCheck()
	ranEveryone := len(gate.Baseline.Rows()) > 0
	if earlier != nil && (!ranEveryone || len(earlier.Ranks) != len(report.Ranks) && !gate.AllowDifferent) {
		o.coverByStages(report)
		return
	}
	gate.Baseline = withoutPlacedStages(*gate.Baseline, report.Check)
	before := len(report.Findings)
	gate.Apply(report)
	for i := before; i < len(report.Findings); i++ {
		if finding := &report.Findings[i]; finding.Kind == comparison.Regression {
			finding.Fix = regressionFix
			finding.Action = result.Retry
		}
	}
}

// requireJudgedFloor fails a check that would pass though it ran no stage that --min-busbw holds.
func (o *Options) requireJudgedFloor(report *result.Report) {
	isHeld := func(stage result.Stage) bool {
		return stage.Name == result.StageRail || stage.Name == result.StageHost && len(report.Hosts()) == 1 ||
			stage.Name == result.StageDomainPairs && stage.Median >= o.Gate.MinBusBW
	}
	switch {
	case len(report.Ranks) == 1:
		nothingJudged(report, "--min-busbw had nothing to judge: one rank has no link")
	case !report.HasErrors() && !slices.ContainsFunc(stagesOf(report), isHeld):
		nothingJudged(report, "--min-busbw had nothing to judge: no rail was measured")
	}
}

// coverByStages accounts for an earlier check that has no figure for a whole job of this size. It has held only the
// stages of one GPU, one host or two, which are the same in a fleet of any size.
func (o *Options) coverByStages(report *result.Report) {
	report.Findings = append(report.Findings, comparison.BaselineFindings(*o.Gate.Baseline)...)
	o.Gate.NoteDifferences(report)

	stages := o.baselineStages()
	held := countHeldStages(stages, stagesOf(report))
	if report.Check != nil {
		section := *report.Check
		section.BaselineStages = &result.Tested{Tested: held, Present: len(stages)}
		report.Check = &section
	}
	if held == 0 {
		nothingJudged(report,
			"the baseline has no stage in common with this check: take one from a job of the same shape")
		return
	}
	reason := "is of another number of ranks"
	if len(o.earlierCheck().Ranks) == len(report.Ranks) {
		reason = "has no figure for the whole job"
	}
	report.Note(fmt.Sprintf("The baseline %s, so everyone together was not compared with it. "+
		"This check was held to %d of its %s.", reason, held, human.Count(len(stages), "stage")))
}

func stagesOf(report *result.Report) []result.Stage {
	if report.Check == nil {
		return nil
	}
	return report.Check.Stages
}

// withoutPlacedStages gives a baseline that lacks the stages whose figures depend on where a job's hosts stand. So do
// the rails of an NVLink rack, if the baseline has no sizes in its stages: NCCL then chose their network.
func withoutPlacedStages(baseline runfile.File, now *result.Check) *runfile.File {
	hasRacks := now != nil && slices.ContainsFunc(now.Stages, func(stage result.Stage) bool {
		return stage.Name == result.StageDomainPairs
	})
	placed := []string{result.StageDomain, result.StageLeaf, result.StageAcross, result.StageAllToAll}
	isPlaced := func(stage result.Stage) bool {
		return slices.Contains(placed, stage.Name) || hasRacks && stage.Name == result.StageRail && stage.Bytes == 0
	}

	baseline.Runs = slices.Clone(baseline.Runs)
	for i, run := range baseline.Runs {
		if run.Check != nil {
			copied, check := *run, *run.Check
			check.Stages = slices.DeleteFunc(slices.Clone(check.Stages), isPlaced)
			copied.Check = &check
			baseline.Runs[i] = &copied
		}
	}
	return &baseline
}

// heldToBaseline lists the stages whose figures do not depend on the size or place of a job.
var heldToBaseline = []string{
	result.StageMemory, result.StageHostCopy, result.StageHost, result.StageGPUPairs,
	result.StageDomainPairs, result.StageNIC, result.StageRail,
}

// countHeldStages counts those of them that set a floor for a stage of this check. One of a larger size sets none.
func countHeldStages(earlier, now []result.Stage) (held int) {
	for _, stage := range earlier {
		isHeld := func(other result.Stage) bool {
			return other.Name == stage.Name && other.Rail == stage.Rail && other.Bytes >= stage.Bytes
		}
		if stage.Median > 0 && slices.Contains(heldToBaseline, stage.Name) && slices.ContainsFunc(now, isHeld) {
			held++
		}
	}
	return held
}

func nothingJudged(report *result.Report, message string) {
	report.Findings = append(report.Findings, result.Blame(nil, comparison.NothingJudged, message))
}
