package check

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Judge holds everyone's all-reduce to the baseline's, and fails a gate that met no stage to judge.
func Judge(report *result.Report, options judge.Options, gate comparison.Gate) {
	ran := func(name string, rail int) bool {
		return slices.ContainsFunc(report.Check.Stages, func(s result.Stage) bool { return s.Name == name && s.Rail == rail })
	}
	idle := func(message string) {
		report.Findings = append(report.Findings, result.Blame(nil, "nothing_judged", message))
	}
	if options.MinBusBW > 0 && len(report.Ranks) == 1 {
		idle("--min-busbw had nothing to judge: one rank has no link")
	}
	switch {
	case gate.Baseline == nil:
	case options.Baseline == nil, len(gate.Baseline.Rows()) > 0 && len(gate.Baseline.Runs[0].Ranks) == len(report.Ranks):
		gate.Apply(report)
	case !slices.ContainsFunc(options.Baseline, func(s result.Stage) bool {
		return s.Name != result.StageEveryone && s.Name != result.StageHealthy && ran(s.Name, s.Rail)
	}):
		idle("the baseline has no stage in common with this check: take one from a job of the same shape")
	default:
		report.Note("The baseline is of another number of ranks, so everyone together was not compared with it.")
	}
}
