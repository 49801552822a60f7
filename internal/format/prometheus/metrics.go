package prometheus

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// These factors turn GB/s and microseconds into base units.
const (
	giga  = 1e9
	micro = 1e-6
)

var (
	success     = metric{name: "success", help: "Whether everything ran and passed."}
	exitCode    = metric{name: "exit_code", help: "The run's exit code."}
	finished    = metric{name: "finished_timestamp_seconds", help: "When the run ended."}
	duration    = metric{name: "duration_seconds", help: "How long the run took."}
	info        = metric{name: "info", help: "What ran."}
	ranks       = metric{name: "ranks", help: "The number of ranks."}
	findings    = metric{name: "findings", help: "The number of findings."}
	hostAtFault = metric{name: "host_at_fault", help: "Whether an error names the host."}
	partAtFault = metric{name: "part_at_fault", help: "A part that an error names. One of the fabric has no host."}

	operationTime = metric{name: "time_seconds", help: "Time of one operation, the median over cycles."}
	algBW         = metric{name: "algbw_bytes_per_second", help: "Algorithm bandwidth."}
	busBW         = metric{name: "busbw_bytes_per_second", help: "Bus bandwidth."}
	wrongElements = metric{name: "wrong_elements", help: "Wrong elements in all cycles. Absent if unchecked."}

	soakOperations = metric{name: "soak_operations", help: "Operations run and verified."}
	soakWrong      = metric{name: "soak_wrong_operations", help: "Operations that gave wrong data."}
	soakStalls     = metric{name: "soak_stalls", help: "Operations that stalled."}
	soakRecoveries = metric{name: "soak_recoveries", help: "Faults that the soak went on from."}
	soakDrift      = metric{name: "soak_drift_ratio", help: "Change of bus bandwidth from start to end."}
	soakTime       = metric{name: "soak_time_seconds", help: "Time of one operation, by percentile."}
)

func (g *gauges) addOutcome(run *result.Report) {
	movedNothing := func(f result.Finding) bool { return f.Kind == result.NothingMoved }
	g.set(success, oneIf(run.Status == result.OK && !slices.ContainsFunc(run.Findings, movedNothing)))
	g.set(exitCode, float64(run.ExitCode))
	g.set(finished, float64(run.Finished.Unix()))
	g.set(duration, run.Finished.Sub(run.Started).Seconds())
	g.set(info, 1, "version", run.Version, "nccl", run.Software.NCCL, "shared_gpu", run.SharedGPU)
	g.set(ranks, float64(len(run.Ranks)))
}

func (g *gauges) addFindings(run *result.Report) {
	countOf := map[result.Severity]float64{}
	for _, finding := range run.Findings {
		countOf[finding.Severity]++
	}
	g.set(findings, countOf[result.Error], "severity", result.Error)
	g.set(findings, countOf[result.Warning], "severity", result.Warning)

	// An error may blame a host that has no rank in the report.
	culprits := run.Culprits()
	for _, host := range slices.Concat(run.Hosts(), culprits) {
		_, blamed := slices.BinarySearch(culprits, host)
		g.set(hostAtFault, oneIf(blamed), "host", host)
	}
}

func (g *gauges) addParts(run *result.Report) {
	for _, finding := range run.Findings {
		if finding.Severity != result.Error {
			continue
		}
		for _, part := range finding.Parts {
			host := ""
			if !part.IsShared() && len(part.Hosts) > 0 {
				host = part.Hosts[0]
			}
			g.set(partAtFault, 1, "kind", part.Kind, "name", part.Name, "host", host)
		}
	}
}

func (g *gauges) addRows(rows []result.Row) {
	for _, curve := range result.Curves(rows) {
		for _, point := range curve.Points {
			labels := []any{
				"collective", curve.Collective,
				"bytes", point.Bytes,
				"type", curve.Type,
				"op", curve.Op,
				"root", curve.Root,
				"group", curve.Group,
				"in_place", curve.InPlace,
			}
			row := point.Typical()
			g.set(operationTime, row.TimeUS*micro, labels...)
			g.set(algBW, row.AlgBW*giga, labels...)
			g.set(busBW, row.BusBW*giga, labels...)
			if row.Wrong != nil {
				g.set(wrongElements, float64(sumWrong(point.Rows)), labels...)
			}
		}
	}
}

func sumWrong(rows []result.Row) int64 {
	var wrong int64
	for _, row := range rows {
		if row.Wrong != nil {
			wrong += *row.Wrong
		}
	}
	return wrong
}

func (g *gauges) addSoak(soak *result.Soak) {
	g.set(soakOperations, float64(soak.Operations))
	g.set(soakWrong, float64(soak.Wrong))
	g.set(soakStalls, float64(soak.Stalls))
	g.set(soakRecoveries, float64(soak.Recoveries))
	if soak.DriftPercent != nil {
		g.set(soakDrift, *soak.DriftPercent/100)
	}

	if soak.Load != nil {
		g.addGPUStage(*soak.Load)
	}

	for _, c := range soak.Cases {
		setTime := func(percentile string, us float64) {
			g.set(soakTime, us*micro, "collective", c.Collective, "bytes", c.Bytes, "percentile", percentile)
		}
		setTime("50", c.P50US)
		setTime("99", c.P99US)
		setTime("99.9", c.P999US)
		setTime("100", c.MaxUS)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
