package comparison

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Gate is what a run must reach to pass. Its zero value passes any run.
type Gate struct {
	Baseline  *runfile.File
	Tolerance float64 // as in Rules
	MinBusBW  float64 // GB/s
	// AllowDifferent holds a run to a baseline of another number of ranks or back end.
	AllowDifferent bool
}

// Apply judges a run that has ended, and adds its findings and notes to the run.
// A run fails if the gate finds nothing in it to judge.
func (g Gate) Apply(run *result.Report) {
	if g.MinBusBW > 0 {
		g.applyMinimum(run)
	}
	if g.Baseline != nil {
		g.applyBaseline(run)
	}
}

func (g Gate) applyBaseline(run *result.Report) {
	rules := Rules{Tolerance: g.Tolerance, AllowDifferent: g.AllowDifferent}
	c, err := rules.compare(*g.Baseline, runfile.File{Name: "this run", Runs: []*result.Report{run}}, nil)
	if err != nil {
		run.Findings = append(run.Findings, newFinding(result.Error, "no_baseline", "%v", err))
		return
	}

	run.Comparison = c
	run.Findings = append(run.Findings, c.Findings...)
	for _, note := range c.Notes {
		run.Note(note)
	}
	run.Note(c.Summary())
	for _, d := range c.Differences {
		run.Note("differs from the baseline in " + d.What + ": " + d.After + ", was " + d.Before)
	}
}

const belowMinimum = "below_minimum"

func (g Gate) applyMinimum(run *result.Report) {
	if run.Soak != nil && len(run.Soak.Timeline) > 0 {
		run.Findings = append(run.Findings, g.judgeSoak(run.Soak)...)
	} else {
		run.Findings = append(run.Findings, g.judgePeaks(run)...)
	}
}

// judgeSoak returns an error if the median of a soak's bandwidth over time is below the minimum.
func (g Gate) judgeSoak(soak *result.Soak) []result.Finding {
	var rates []float64
	for _, point := range soak.Timeline {
		rates = append(rates, point.BusBW)
	}
	rate := median(rates)
	if rate >= g.MinBusBW {
		return nil
	}

	f := newFinding(result.Error, belowMinimum, "the soak's median bus bandwidth is %s, below --min-busbw %s",
		human.Bandwidth(rate), human.Bandwidth(g.MinBusBW))
	f.Fix = checkAdvice
	return []result.Finding{f}
}

// judgePeaks returns an error if any series stays below the minimum even at its best size.
// Other sizes are not judged, since small ones cannot reach it.
func (g Gate) judgePeaks(run *result.Report) []result.Finding {
	minimum := human.Bandwidth(g.MinBusBW)
	curves := result.Curves(run.Results)
	if len(curves) == 0 {
		f := newFinding(result.Error, belowMinimum, "nothing was measured to hold to --min-busbw %s", minimum)
		return []result.Finding{f}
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
	f := newFinding(result.Error, belowMinimum,
		"%d of %d series stay below --min-busbw %s; the worst is %s, which peaks at %s with %s",
		len(low), len(curves), minimum, worst.Series(), human.Bandwidth(worst.BusBW), human.Bytes(worst.Bytes))
	f.Fix = checkAdvice
	if len(run.Ranks) == 1 {
		f.Fix = "one rank uses no bus: run two or more"
	}
	return []result.Finding{f}
}
