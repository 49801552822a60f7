package prometheus

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const giga, micro = 1e9, 1e-6

func (g *gauges) outcome(run *result.Report) {
	g.set(metric{"success", "Whether everything ran and passed."}, flag(run.Status == result.OK))
	g.set(metric{"exit_code", "The run's exit code."}, float64(run.ExitCode))
	g.set(metric{"finished_timestamp_seconds", "When the run ended."}, float64(run.Finished.Unix()))
	g.set(metric{"duration_seconds", "How long the run took."}, run.Finished.Sub(run.Started).Seconds())
	g.set(metric{"info", "What ran."}, 1, "version", run.Version, "nccl", run.Software.NCCL, "shared_gpu", run.SharedGPU)
	g.set(metric{"ranks", "The number of ranks."}, float64(len(run.Ranks)))
	for _, severity := range []result.Severity{result.Error, result.Warning} {
		others := slices.DeleteFunc(slices.Clone(run.Findings), func(f result.Finding) bool { return f.Severity == severity })
		g.set(metric{"findings", "The number of findings."}, float64(len(run.Findings)-len(others)), "severity", severity)
	}
	culprits := run.Culprits()
	for _, host := range append(run.Hosts(), culprits...) {
		_, blamed := slices.BinarySearch(culprits, host)
		g.set(metric{"host_at_fault", "Whether an error names the host."}, flag(blamed), "host", host)
	}
}

func (g *gauges) results(rows []result.Row) {
	for _, curve := range result.Curves(rows) {
		for _, point := range curve.Points {
			labels := []any{"collective", curve.Collective, "bytes", point.Bytes, "type", curve.Type, "op", curve.Op,
				"root", curve.Root, "group", curve.Group, "in_place", curve.InPlace}
			row := point.Typical()
			g.set(metric{"time_seconds", "Time of one operation, the median over cycles."}, row.TimeUS*micro, labels...)
			g.set(metric{"algbw_bytes_per_second", "Algorithm bandwidth."}, row.AlgBW*giga, labels...)
			g.set(metric{"busbw_bytes_per_second", "Bus bandwidth."}, row.BusBW*giga, labels...)
			var wrong int64
			for _, repeat := range point.Rows {
				if repeat.Wrong != nil {
					wrong += *repeat.Wrong
				}
			}
			if row.Wrong != nil {
				g.set(metric{"wrong_elements", "Wrong elements in all cycles. Absent if unchecked."}, float64(wrong), labels...)
			}
		}
	}
}

func (g *gauges) check(check *result.Check) {
	for _, stage := range check.Stages {
		g.set(metric{"check_median_bytes_per_second", "The fleet's median score in a stage."}, stage.Median*giga, "stage", stage.Name, "rail", stage.Rail)
		// A host's pairs grow with the square of its GPUs, and the findings cover them.
		if stage.Name == result.StageGPUPairs {
			continue
		}
		for _, score := range stage.Scores {
			if score.Host != "" {
				g.set(metric{"check_score_bytes_per_second", "The best that a GPU, host or link did in a stage."}, score.Bandwidth*giga,
					"stage", stage.Name, "rail", stage.Rail, "host", score.Host, "ranks", human.Ranges(score.Ranks))
			}
		}
	}
}

func (g *gauges) soak(soak *result.Soak) {
	g.set(metric{"soak_operations", "Operations run and verified."}, float64(soak.Operations))
	g.set(metric{"soak_wrong_operations", "Operations that gave wrong data."}, float64(soak.Wrong))
	g.set(metric{"soak_stalls", "Operations that stalled."}, float64(soak.Stalls))
	g.set(metric{"soak_recoveries", "Faults that the soak went on from."}, float64(soak.Recoveries))
	if soak.DriftPercent != nil {
		g.set(metric{"soak_drift_ratio", "Change of bus bandwidth from start to end."}, *soak.DriftPercent/100)
	}
	for _, c := range soak.Cases {
		for i, us := range []float64{c.P50US, c.P99US, c.P999US, c.MaxUS} {
			g.set(metric{"soak_time_seconds", "Time of one operation, by percentile."}, us*micro,
				"collective", c.Collective, "bytes", c.Bytes, "percentile", []string{"50", "99", "99.9", "100"}[i])
		}
	}
}
