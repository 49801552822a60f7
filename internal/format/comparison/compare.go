// Package comparison judges a run's speed, against an earlier run or against a minimum bandwidth.
package comparison

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// Verdict says whether a case changed in speed.
type Verdict string

// The verdicts.
const (
	Same   Verdict = "same" // within the tolerance
	Slower Verdict = "slower"
	Faster Verdict = "faster"
	Noisy  Verdict = "noisy" // past the tolerance, but the samples differ too much among themselves to tell
)

// Regression is the kind of the finding which says that some cases are slower.
const Regression = "regression"

// Line compares one case that both files have.
type Line struct {
	Series string `json:"series"`
	Bytes  int64  `json:"bytes"`
	Before Side   `json:"before"`
	After  Side   `json:"after"`
	// Change is the change of speed, as a fraction: -0.5 means twice the time.
	Change    float64 `json:"change"`
	Tolerance float64 `json:"tolerance"`
	Tested    bool    `json:"tested"` // both sides have enough samples to tell noise from change
	Verdict   Verdict `json:"verdict"`
}

// Side is what one file says of a case.
type Side struct {
	TimeUS  float64 `json:"time_us"` // the median of the repeats
	BusBW   float64 `json:"busbw"`
	Samples int     `json:"samples"`
	Spread  float64 `json:"spread"` // half of the samples' interquartile range, as a fraction of their median
}

// Coverage counts the cases that were compared, and those that each file has.
type Coverage struct {
	Compared int `json:"compared"`
	Before   int `json:"before"`
	After    int `json:"after"`
}

// Comparison is how a later file differs from an earlier one.
type Comparison struct {
	Before string `json:"before"`
	After  string `json:"after"`
	// Lines is empty only if an error among the findings says why nothing was compared.
	Lines       []Line           `json:"lines"`
	Coverage    Coverage         `json:"coverage"`
	Differences []Difference     `json:"differences"`
	Findings    []result.Finding `json:"-"`
	Notes       []string         `json:"-"`
}

// Rules say how strictly two files are compared.
type Rules struct {
	// Tolerance is the fraction by which a case may be slower. Zero stands for SingleTolerance and TestedTolerance.
	Tolerance float64
	// AllowDifferent compares runs that differ in their number of ranks or their back end.
	AllowDifferent bool
}

// Files compares two files by the default rules, with the given tolerance.
func Files(before, after runfile.File, tolerance float64) (*Comparison, error) {
	return Rules{Tolerance: tolerance}.Compare(before, after)
}

// Compare compares the cases that two files share. The findings have an error if a case is slower, if a run of either
// file is unsound, or if the files are not comparable. It fails if they share no case, and none of that explains why.
func (r Rules) Compare(before, after runfile.File) (*Comparison, error) {
	return r.compare(before, after, flawFindings(after))
}

// compare takes the findings about the later file's own flaws, which a run that is still going on reports by itself.
func (r Rules) compare(before, after runfile.File, flaws []result.Finding) (*Comparison, error) {
	earlier, later := casesOf(before, after), casesOf(after, before)
	c := &Comparison{
		Before:      before.Name,
		After:       after.Name,
		Lines:       []Line{},
		Coverage:    Coverage{Before: len(earlier), After: len(later)},
		Differences: Differences(before, after),
		Findings:    slices.Concat(flaws, r.objections(before, after)),
		Notes:       slices.Concat(readerNotes(before), readerNotes(after)),
	}
	if slices.ContainsFunc(c.Findings, func(f result.Finding) bool { return f.Kind == NotComparable }) {
		return c, nil
	}

	pairs := pairCases(earlier, later)
	if len(pairs) == 0 && len(c.Findings) == 0 {
		advice := append([]string{adviceForNoPairs(before, after)}, c.Notes...)
		return nil, fmt.Errorf("nothing can be compared: %s has %s, and %s has %s; %s",
			before.Name, describeCases(earlier), after.Name, describeCases(later), strings.Join(advice, "\n"))
	}
	c.Lines = judge(pairs, r.Tolerance)
	c.Coverage.Compared = len(pairs)
	for _, pair := range pairs {
		if pair.isReused {
			c.Coverage.Before++
		}
	}
	c.Findings = append(c.speedFindings(), c.Findings...)
	c.remarkOnGroups(pairs)
	c.warnOfPooling(before.Name, earlier)
	c.warnOfPooling(after.Name, later)
	if len(pairs) < c.Coverage.Before && slices.ContainsFunc(after.Runs, nccltests.LostRows) {
		c.Findings = append(c.Findings, result.Blame(nil, CutShort, fmt.Sprintf(
			"%s has rows that could not be read, and lacks cases that %s has", after.Name, before.Name)))
	}
	c.noteUnpaired(before.Name, c.Coverage.Before-len(pairs))
	c.noteUnpaired(after.Name, len(later)-len(pairs))
	return c, nil
}

// adviceForNoPairs says what to do about two files that share no case.
func adviceForNoPairs(before, after runfile.File) string {
	hasSetUpTimes := func(run *result.Report) bool { return run.CommOps != nil }
	if slices.ContainsFunc(slices.Concat(before.Runs, after.Runs), hasSetUpTimes) {
		return "the set-up times of comm_ops are not compared, but ncclrun report shows them on one page"
	}
	return "run both with the same collective, type and sizes"
}

// objections returns the errors that keep a baseline from passing the later file, whatever that measured.
func (r Rules) objections(before, after runfile.File) []result.Finding {
	findings := BaselineFindings(before)
	if unlike := mismatches(before, after); len(unlike) > 0 && !r.AllowDifferent {
		findings = append(findings, notComparable(before, after, unlike))
	}
	return findings
}

// With returns the lines that have the given verdict.
func (c *Comparison) With(verdict Verdict) []Line {
	return slices.DeleteFunc(slices.Clone(c.Lines), func(l Line) bool { return l.Verdict != verdict })
}

func (c *Comparison) noteUnpaired(fileName string, cases int) {
	if cases > 0 {
		note := fmt.Sprintf("not compared: %s that only %s has", human.Count(cases, "case"), fileName)
		c.Notes = append(c.Notes, note)
	}
}
