package comparison

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// NothingJudged is the kind of the finding which says that a gate had nothing to judge.
const NothingJudged = "nothing_judged"

// Gate is what a run must reach to pass. Its zero value passes any run.
type Gate struct {
	Baseline  *runfile.File
	Tolerance float64 // as in Rules
	MinBusBW  float64 // GB/s
	// AllowDifferent holds a run to a baseline of another number of ranks or back end.
	AllowDifferent bool
	// WantsBaseline says that one was named. Only one process reads it, and no other may pass the run without it.
	WantsBaseline bool
	// BlankBaseline says that the name of the baseline was empty, as an unset variable leaves it.
	BlankBaseline bool
}

// Apply judges a run that has ended, and adds its findings, notes and comparison to the run.
// A run fails if the gate finds nothing in it to judge.
func (g Gate) Apply(run *result.Report) {
	if g.MinBusBW > 0 {
		run.Findings = append(run.Findings, g.judgeMinimum(run)...)
	}
	switch {
	case g.Baseline != nil:
		g.applyBaseline(run)
	case g.WantsBaseline:
		run.Findings = append(run.Findings,
			newFinding(result.Error, NothingJudged, "the process that reports has not read the baseline"))
	case g.BlankBaseline:
		f := newFinding(result.Warning, noBaseline, BlankBaselineWarning)
		f.Fix = "name a saved run, or leave the flag out"
		run.Findings = append(run.Findings, f)
	}
}

// BlankBaselineWarning is the message for a gate whose BlankBaseline is set.
const BlankBaselineWarning = "no baseline was applied, since --baseline is empty"

const noBaseline = "no_baseline"

// Objections returns the errors that the baseline will give a run, however fast that is. The run need only have begun.
func (g Gate) Objections(run *result.Report) []result.Finding {
	return g.rules().objections(*g.Baseline, thisRun(run))
}

func (g Gate) rules() Rules { return Rules{Tolerance: g.Tolerance, AllowDifferent: g.AllowDifferent} }

func thisRun(run *result.Report) runfile.File {
	return runfile.File{Name: "this run", Runs: []*result.Report{run}}
}

func (g Gate) applyBaseline(run *result.Report) {
	c, err := g.rules().compare(*g.Baseline, thisRun(run), nil)
	if err != nil {
		run.Findings = append(run.Findings, newFinding(result.Error, noBaseline, "%v", err))
		return
	}

	run.Comparison = c
	run.Findings = append(run.Findings, c.Findings...)
	for _, note := range c.Notes {
		run.Note(note)
	}
	run.Note(c.Summary())
	g.NoteDifferences(run)
}

// NoteDifferences adds a note for each part of the set-up in which a run differs from the baseline.
func (g Gate) NoteDifferences(run *result.Report) {
	for _, d := range Differences(*g.Baseline, thisRun(run)) {
		run.Note("differs from the baseline in " + d.What + ": " + d.After + ", was " + d.Before)
	}
}

const belowMinimum = "below_minimum"

func (g Gate) judgeMinimum(run *result.Report) []result.Finding {
	switch {
	case usesNoBus(run):
		f := newFinding(result.Error, belowMinimum,
			"nothing was measured to hold to --min-busbw %s, since no data left its rank", human.Bandwidth(g.MinBusBW))
		f.Fix = "one rank uses no bus: run two or more"
		return []result.Finding{f}
	case run.Soak != nil && len(run.Soak.Timeline) > 0:
		return g.judgeSoak(run.Soak)
	}
	return g.judgePeaks(run)
}

// usesNoBus reports whether every rank is alone in its group. The bus bandwidth of a broadcast is then that of a copy.
func usesNoBus(run *result.Report) bool {
	groups := map[int]bool{}
	for _, rank := range run.Ranks {
		groups[rank.Group] = true
	}
	return len(run.Ranks) > 0 && len(groups) == len(run.Ranks)
}

// judgeSoak returns an error if a soak's bandwidth was below the minimum for over half of its time.
func (g Gate) judgeSoak(soak *result.Soak) []result.Finding {
	rate := medianOverTime(soak.Timeline)
	if rate >= g.MinBusBW {
		return nil
	}

	f := newFinding(result.Error, belowMinimum, "the soak's median bus bandwidth is %s, below --min-busbw %s",
		human.Bandwidth(rate), human.Bandwidth(g.MinBusBW))
	f.Fix = checkAdvice
	return []result.Finding{f}
}

// medianOverTime weighs each point by its length, since slow passes make fewer and longer points.
func medianOverTime(timeline []result.SoakPoint) float64 {
	points := slices.SortedFunc(slices.Values(timeline), func(a, b result.SoakPoint) int {
		return cmp.Compare(a.BusBW, b.BusBW)
	})
	var total, below float64
	for _, point := range points {
		total += point.Seconds
	}
	for _, point := range points {
		below += point.Seconds
		if below > total/2 {
			return point.BusBW
		}
	}
	return 0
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
	return []result.Finding{f}
}
