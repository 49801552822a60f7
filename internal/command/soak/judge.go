package soak

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// gpuRule is a kind of finding that a GPU's sensors can give.
type gpuRule struct {
	kind     string
	severity result.Severity
	action   result.Action
	// message follows the names of the ranks.
	message string
	applies func(result.SoakGPU) bool
}

var gpuRules = []gpuRule{
	{
		kind:     "memory_errors",
		severity: result.Error,
		action:   result.Reset,
		message:  "had uncorrected memory errors",
		applies:  func(gpu result.SoakGPU) bool { return gpu.NewErrors[eccUncorrected] > 0 },
	},
	{
		kind:     "link_errors",
		severity: result.Warning,
		action:   result.Inspect,
		message:  "had NVLink errors or PCIe replays",
		applies:  func(gpu result.SoakGPU) bool { return gpu.NewErrors[nvlinkErrors]+gpu.NewErrors[pcieReplays] > 0 },
	},
	{
		kind:     "throttled",
		severity: result.Warning,
		action:   result.Inspect,
		message:  "throttled, for more than the power cap",
		applies:  func(gpu result.SoakGPU) bool { return result.IsThrottled(gpu.Throttling) },
	},
}

// judge draws findings from the sensors' summaries.
func judge(soak *result.Soak, ranks []result.Rank) []result.Finding {
	var findings []result.Finding
	for _, rule := range gpuRules {
		var culprits []result.Rank
		for _, gpu := range soak.GPUs {
			if rule.applies(gpu) {
				culprits = append(culprits, ranks[gpu.Rank])
			}
		}
		if len(culprits) > 0 {
			finding := result.Blame(culprits, rule.kind, result.NameRanks(culprits)+" "+rule.message)
			finding.Severity = rule.severity
			finding.Action = rule.action
			finding.Fix = "See nvidia-smi -q there."
			findings = append(findings, finding)
		}
	}
	return findings
}

// isFromJudge reports whether a finding is of a kind that is drawn afresh from the figures so far.
func isFromJudge(finding result.Finding) bool {
	isOfRule := slices.ContainsFunc(gpuRules, func(rule gpuRule) bool { return rule.kind == finding.Kind })
	return isOfRule || finding.Kind == stallsKind || finding.Kind == driftKind
}
