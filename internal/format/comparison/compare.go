// Package comparison judges a run's speed, against an earlier run or against a minimum bandwidth.
package comparison

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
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

// Comparison is how a later file differs from an earlier one.
type Comparison struct {
	Before      string           `json:"before"`
	After       string           `json:"after"`
	Lines       []Line           `json:"lines"`
	Differences []Difference     `json:"differences"`
	Findings    []result.Finding `json:"-"`
	Notes       []string         `json:"-"`
}

// Files compares the cases that two files share. A tolerance of 0 stands for SingleTolerance and TestedTolerance.
func Files(before, after runfile.File, tolerance float64) (*Comparison, error) {
	earlier := casesOf(before, after)
	later := casesOf(after, before)
	pairs := pairCases(earlier, later)
	if len(pairs) == 0 {
		return nil, fmt.Errorf("nothing can be compared: %s has %s, and %s has %s; "+
			"run both with the same collective, type and sizes",
			before.Name, describeCases(earlier), after.Name, describeCases(later))
	}

	c := &Comparison{
		Before:      before.Name,
		After:       after.Name,
		Lines:       judge(pairs, tolerance),
		Differences: Differences(before, after),
	}
	lacksCases := len(pairs) < len(earlier)
	c.Findings = slices.Concat(c.speedFindings(), baselineFailures(before), judgedFailures(after, lacksCases))

	c.Notes = slices.Concat(readerNotes(before), readerNotes(after))
	c.noteUnpaired(before.Name, len(earlier)-len(pairs))
	c.noteUnpaired(after.Name, len(later)-len(pairs))
	return c, nil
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
