package page

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// compared is a comparison that the page has made. If it has no lines, reasons says why.
type compared struct {
	*comparison.Comparison
	reasons []string
}

// compare holds a file, which has the given runs, to an earlier one.
func (c *Runs) compare(before, after runfile.File, runs []*run) {
	made := &compared{Comparison: &comparison.Comparison{Before: before.Name, After: after.Name}}
	if outcome, err := comparison.Files(before, after, 0); err != nil {
		made.reasons = []string{err.Error()}
	} else {
		made.Comparison = outcome
		for _, finding := range outcome.Findings {
			made.reasons = append(made.reasons, finding.Message)
		}
	}
	c.comparisons = append(c.comparisons, made)
	for _, r := range runs {
		r.against = made
	}
}

// compareInFolders holds the latest benchmark of each series to the last one before it that passed.
func (c *Runs) compareInFolders() {
	for _, latest := range c.where(func(r *run) bool { return r.isInFolder && !r.isEarlier && r.Check == nil }) {
		earlier := c.where(func(r *run) bool {
			return latest.replaces(r) && r.tone == good && len(r.Results) > 0
		})
		if len(earlier) > 0 {
			c.compare(earlier[0].file(), latest.file(), []*run{latest})
		}
	}
}

func (r *run) file() runfile.File {
	return runfile.File{Name: r.name, Runs: []*result.Report{r.Report}}
}

func (c *compared) isSlower() bool {
	return c != nil && slices.ContainsFunc(c.Findings, func(f result.Finding) bool {
		return f.Kind == comparison.Regression
	})
}

// outcome says in a few words how a file did, or why it was not compared. It is empty if no one tried.
func (c *compared) outcome() string {
	switch {
	case c == nil:
		return ""
	case len(c.Lines) == 0:
		return "not compared with " + c.Before + ": " + joinFacts(c.reasons...)
	}
	var counts []string
	for _, alike := range grouping.By(c.Lines, func(l comparison.Line) comparison.Verdict { return l.Verdict }) {
		counts = append(counts, human.Count(len(alike), "case")+" "+string(alike[0].Verdict))
	}
	return joinFacts(append(counts, "against "+c.Before)...)
}

// comparisonSection shows the comparisons of the given runs' files.
func comparisonSection(runs []*run) section {
	var blocks []block
	for _, ofFile := range grouping.By(runs, func(r *run) *compared { return r.against }) {
		c := ofFile[0].against
		if c == nil || len(c.Lines) == 0 {
			continue
		}
		drawn := drawComparison(c.Comparison)
		blocks = append(blocks, drawn[0])
		for _, reason := range slices.Concat(c.reasons, c.Notes) {
			blocks = append(blocks, block{Text: reason})
		}
		blocks = append(blocks, folded("The cases and the set-up of "+c.After, drawn[1:]...))
	}
	return section{Title: "Comparisons", Blocks: blocks}
}

var verdictShades = map[comparison.Verdict]shade{comparison.Slower: slow, comparison.Noisy: undecided}

// drawComparison gives the summary, and then the tables.
func drawComparison(c *comparison.Comparison) []block {
	summary := c.Summary()
	if c.Coverage == (comparison.Coverage{}) { // The file was saved before comparisons told their coverage.
		summary = (&compared{Comparison: c}).outcome()
	}
	differences := newProseTable("What differed in the set-up", "what", "before", "after")
	for _, d := range c.Differences {
		differences.add(d.What, d.Before, d.After)
	}
	blocks := []block{paragraph("%s: %s", c.After, summary), differences.block()}

	for _, lines := range grouping.By(c.Lines, func(l comparison.Line) string { return l.Series }) {
		t := newTable(lines[0].Series, "size", "verdict", "speed", "time\nbefore", "time\nafter", "bandwidth\nbefore",
			"bandwidth\nafter", "samples")
		for _, l := range lines {
			row := cells(formatSize(l.Bytes), "", formatChange(l.Change),
				human.Microseconds(l.Before.TimeUS), human.Microseconds(l.After.TimeUS),
				ifKnown(l.Before.BusBW, human.Bandwidth), ifKnown(l.After.BusBW, human.Bandwidth),
				strconv.Itoa(l.Before.Samples)+", "+strconv.Itoa(l.After.Samples))
			row[1] = shaded(verdictShades[l.Verdict], string(l.Verdict))
			t.addCells(row...)
		}
		blocks = append(blocks, t.foldedAfter(2*shownRows)...)
	}
	return blocks
}

func savedComparison(r *result.Report) *comparison.Comparison {
	return decodeSection[comparison.Comparison](r.Comparison)
}

// decodeSection gives its type to a section that a report holds untyped. It is nil if there is none of that type.
func decodeSection[T any](untyped any) *T {
	var section *T
	if text, err := json.Marshal(untyped); err != nil || json.Unmarshal(text, &section) != nil {
		return nil
	}
	return section
}
