package comparison

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Gate is what a run must reach. Its zero value passes any.
type Gate struct {
	Baseline  *runfile.File
	Tolerance float64
	MinBusBW  float64 // GB/s
}

// Apply adds to a run that has ended what the gate finds. A gate that had nothing to judge fails.
func (g Gate) Apply(run *result.Report) {
	if g.MinBusBW > 0 {
		run.Findings = append(run.Findings, g.belowMinimum(run)...)
	}
	if g.Baseline == nil {
		return
	}
	c, err := Files(*g.Baseline, runfile.File{Name: "this run", Runs: []*result.Report{run}}, g.Tolerance)
	if err != nil {
		run.Findings = append(run.Findings, finding(result.Error, "no_baseline", "", "%v", err))
		return
	}
	// The run tells of its own troubles.
	c.Findings = nil
	c.findSlowness()
	c.findTrouble(*g.Baseline, false, false)
	run.Findings = append(run.Findings, c.Findings...)
	for _, note := range append(c.Notes, c.Summary()) {
		run.Note(note)
	}
	for _, d := range c.Differences {
		run.Note("differs from the baseline in " + d.What + ": " + d.After + ", was " + d.Before)
	}
}

// belowMinimum holds every series to the minimum at its best size, since small sizes cannot reach it.
func (g Gate) belowMinimum(run *result.Report) []result.Finding {
	const kind, fix = "below_minimum", "look for a slow host with ncclrun check"
	minimum := human.Bandwidth(g.MinBusBW)
	if run.Soak != nil && len(run.Soak.Timeline) > 0 {
		var rates []float64
		for _, point := range run.Soak.Timeline {
			rates = append(rates, point.BusBW)
		}
		if usual := median(rates); usual < g.MinBusBW {
			return []result.Finding{finding(result.Error, kind, fix, "the soak's median bus bandwidth is %s, below --min-busbw %s", human.Bandwidth(usual), minimum)}
		}
		return nil
	}
	curves := result.Curves(run.Results)
	if len(curves) == 0 {
		return []result.Finding{finding(result.Error, kind, "", "nothing was measured to hold to --min-busbw %s", minimum)}
	}
	var low []result.Row
	for _, curve := range curves {
		if peak := curve.Peak(); peak.BusBW < g.MinBusBW {
			low = append(low, peak)
		}
	}
	if len(low) == 0 {
		return nil
	}
	worst := slices.MinFunc(low, func(a, b result.Row) int { return cmp.Compare(a.BusBW, b.BusBW) })
	f := finding(result.Error, kind, fix, "%d of %d series stay below --min-busbw %s; the worst is %s, which peaks at %s with %s",
		len(low), len(curves), minimum, worst.Series(), human.Bandwidth(worst.BusBW), human.Bytes(worst.Bytes))
	if len(run.Ranks) == 1 {
		f.Fix = "one rank uses no bus: run two or more"
	}
	return []result.Finding{f}
}
