// Package comparison says whether a run is good: beside another, or against a least bandwidth.
package comparison

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// Verdict is what a change amounts to.
type Verdict string

// The verdicts. Noisy is past the tolerance, but the repeats differ too much among themselves to tell.
const (
	Same   Verdict = "same"
	Slower Verdict = "slower"
	Faster Verdict = "faster"
	Noisy  Verdict = "noisy"
)

// Regression is the kind of the finding that some cases are slower.
const Regression = "regression"

// Line is one case that both sides ran.
type Line struct {
	Series string `json:"series"`
	Bytes  int64  `json:"bytes"`
	Before Side   `json:"before"`
	After  Side   `json:"after"`
	// Change is that of speed, as a fraction: -0.5 takes twice the time.
	Change    float64 `json:"change"`
	Tolerance float64 `json:"tolerance"`
	Tested    bool    `json:"tested"` // both sides have enough samples to tell noise from change
	Verdict   Verdict `json:"verdict"`
}

// Comparison is how a later file differs from an earlier one.
type Comparison struct {
	Before      string           `json:"before"`
	After       string           `json:"after"`
	Lines       []Line           `json:"lines"`
	Differences []Difference     `json:"differences"`
	Findings    []result.Finding `json:"-"`
	Notes       []string         `json:"-"`
}

// Files compares the cases that two files share. A tolerance of 0 takes the defaults.
func Files(before, after runfile.File, tolerance float64) (*Comparison, error) {
	c := &Comparison{Before: before.Name, After: after.Name, Differences: Differences(before, after)}
	earlier, later := cases(before, after), cases(after, before)
	position := map[caseID]int{}
	for i, m := range later {
		position[m.caseID] = i
	}
	var pairs [][2]measured
	for _, m := range earlier {
		if at, shared := position[m.caseID]; shared {
			pairs = append(pairs, [2]measured{m, later[at]})
		}
	}
	if len(pairs) == 0 {
		return nil, fmt.Errorf("nothing can be compared: %s has %s, and %s has %s; run both with the same collective, type and sizes",
			before.Name, outline(earlier), after.Name, outline(later))
	}
	c.Lines = judge(pairs, tolerance)
	c.findSlowness()
	c.findTrouble(before, false, false)
	c.findTrouble(after, true, len(pairs) < len(earlier))
	for i, all := range [][]measured{earlier, later} {
		if extra := len(all) - len(pairs); extra > 0 {
			c.Notes = append(c.Notes, fmt.Sprintf("not compared: %s that only %s has", human.Count(extra, "case"), []string{before.Name, after.Name}[i]))
		}
	}
	return c, nil
}

// With gives the lines that have a verdict.
func (c *Comparison) With(verdict Verdict) []Line {
	return slices.DeleteFunc(slices.Clone(c.Lines), func(l Line) bool { return l.Verdict != verdict })
}

func (c *Comparison) findSlowness() {
	if slower := c.With(Slower); len(slower) > 0 {
		worst := slices.MinFunc(slower, func(a, b Line) int { return cmp.Compare(a.Change, b.Change) })
		c.find(result.Error, Regression, c.advice(worst), "%s is slower than %s in %d of %s; the worst is %s at %s: %s, from %s (%s, tolerance %s)",
			c.After, c.Before, len(slower), human.Count(len(c.Lines), "case"), worst.Series, human.Bytes(worst.Bytes),
			human.Microseconds(worst.After.TimeUS), human.Microseconds(worst.Before.TimeUS), change(worst.Change), human.Percent(worst.Tolerance))
	}
	if noisy := slices.DeleteFunc(c.With(Noisy), func(l Line) bool { return l.Change > 0 }); len(noisy) > 0 {
		c.find(result.Warning, "noisy", "repeat both runs more often, with -N", "%s may be slower in %s, but the samples vary too much to tell",
			c.After, human.Count(len(noisy), "case"))
	}
}

func (c *Comparison) advice(worst Line) string {
	switch {
	case len(c.Differences) > 0:
		var names []string
		for _, d := range c.Differences {
			names = append(names, d.What)
		}
		return "the set-up differs in " + human.List(names)
	case !worst.Tested:
		return "repeat both runs with -N 5 to rule out noise, then look for a slow host with ncclrun check"
	}
	return "look for a slow host with ncclrun check"
}

// findTrouble reports runs that did not end well. The rows that a hang or a crash left out must not pass unseen.
func (c *Comparison) findTrouble(file runfile.File, judged, incomplete bool) {
	for i, run := range file.Runs {
		name := file.RunName(i)
		for _, note := range run.Notes {
			if run.Command == nccltests.Command {
				c.Notes = append(c.Notes, name+": "+note)
			}
		}
		wrong := slices.ContainsFunc(run.Results, result.Row.IsWrong) ||
			slices.ContainsFunc(run.Findings, func(f result.Finding) bool { return f.Kind == "wrong_data" })
		severity := result.Warning
		if judged && (wrong || incomplete || len(run.Culprits()) > 0) {
			severity = result.Error
		}
		failure := slices.IndexFunc(run.Findings, func(f result.Finding) bool { return f.Severity == result.Error })
		switch {
		case wrong:
			c.find(severity, "wrong_data", "", "%s had wrong data", name)
		case run.Status == result.Interrupted:
			c.find(severity, "cut_short", "", "%s was cut short", name)
		case failure >= 0:
			c.find(severity, "failed_run", "", "%s failed: %s", name, run.Findings[failure].Message)
		case run.Status == result.Failed:
			c.find(severity, "failed_run", "", "%s failed", name)
		}
	}
}

func (c *Comparison) find(severity result.Severity, kind, fix, format string, args ...any) {
	c.Findings = append(c.Findings, finding(severity, kind, fix, format, args...))
}

func finding(severity result.Severity, kind, fix, format string, args ...any) result.Finding {
	return result.Finding{Severity: severity, Kind: kind, Message: fmt.Sprintf(format, args...), Fix: fix, Hosts: []string{}, Ranks: []int{}}
}

func change(fraction float64) string { return fmt.Sprintf("%+.1f%%", 100*fraction) }
