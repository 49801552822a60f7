package soak

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Configure prepares the job for a soak. It refuses a baseline that could only be found useless hours later.
func Configure(config *job.Config, options Options) error {
	baseline := options.Gate.Baseline
	isSoak := func(run *result.Report) bool { return run.Command == "soak" }
	if baseline != nil && !slices.ContainsFunc(baseline.Runs, isSoak) {
		return exit.Errorf(exit.Usage, "%s is not a soak, whose operations are timed in another way: "+
			"save a baseline with ncclrun soak --json FILE", baseline.Name)
	}
	config.Judge = options.applyGate
	return nil
}

func (o Options) applyGate(report *result.Report) {
	o.Gate.Apply(report)

	// With no baseline, drift is all that a tolerance could have judged.
	judgedDrift := report.Soak != nil && report.Soak.DriftPercent != nil
	if o.Gate.Tolerance > 0 && o.Gate.Baseline == nil && !judgedDrift && !report.HasErrors() {
		finding := result.Blame(nil, comparison.NothingJudged, "--tolerance had no drift to judge")
		finding.Fix = "give a longer --duration, and two ranks or more"
		report.Findings = append(report.Findings, finding)
	}
}

// warnOfBaseline says at the start what the gate will hold against the baseline at the end.
func (r *runner) warnOfBaseline() {
	if r.Gate.Baseline == nil {
		return
	}
	for _, finding := range r.Gate.Objections(r.Job.Snapshot()) {
		r.Job.Log.Warn().Msg("this soak will not pass: " + finding.Message)
	}
}
