// Package page draws saved runs as one HTML page, with no script and nothing to fetch.
//
// Each kind of result becomes sections of a few kinds of blocks, such as tables and charts. Only page.html makes
// markup of those, so text from a file always stays text.
package page

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

//go:embed page.html
var layout string

//go:embed page.css
var style string

const (
	// maxRuns is the most runs that get sections of their own.
	maxRuns = 24
	// shownRows is the most rows of a long table that are not folded.
	shownRows = 12
)

// Page is a page that is ready to be written.
type Page struct {
	Style    template.CSS
	Banner   banner
	Sections []section
}

// Write draws files that were each named by themselves. Each later one is also compared with the first.
func Write(out io.Writer, files []runfile.File) error {
	var runs Runs
	for _, file := range files {
		runs.Add(file)
	}
	p, err := runs.Draw()
	if err != nil {
		return err
	}
	return p.Write(out)
}

// Write writes the page as HTML.
func (p *Page) Write(out io.Writer) error {
	t, err := template.New("page").Parse(layout)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	if err := t.Execute(buffered, p); err != nil {
		return err
	}
	return buffered.Flush()
}

// Draw lays out the runs. It may be called only once.
func (c *Runs) Draw() (*Page, error) {
	if len(c.all) == 0 {
		return nil, errors.New("there is no run to draw")
	}
	c.compareInFolders()
	nights := c.nights.History()
	past := judgeLatest(nights)

	leading := c.where(func(r *run) bool { return !r.isEarlier })
	slices.SortStableFunc(leading, compareTones)
	p := &Page{Style: template.CSS(style), Banner: c.drawBanner(leading, past)}

	described := leading[:min(len(leading), maxRuns)]
	earlier := c.where(func(r *run) bool { return r.isEarlier && !r.isTrimmed })
	for i, r := range slices.Concat(described, earlier) {
		r.id = fmt.Sprint("run", i)
		if r.Check != nil {
			r.check = newCheckView(r)
		}
	}

	summary := section{Title: "Findings"}
	for _, r := range described {
		summary.Blocks = append(summary.Blocks, summarize(r)...)
	}
	if len(leading) > len(described) {
		summary.Blocks = append(summary.Blocks, paragraph("Only %d of %d runs are described. Runs lists them all.",
			len(described), len(leading)))
	}
	p.add(summary)
	p.add(historySections(nights, past)...)
	for _, r := range described {
		for _, s := range sectionsOf(r) {
			if len(described) > 1 {
				s.Run = r.name
			}
			p.add(s)
		}
	}
	p.add(comparisonSection(leading))
	p.add(curveSections(c.where(func(r *run) bool { return !r.isTrimmed }))...)
	p.add(c.listSection(earlier), setUpSection(described))
	return p, nil
}

// add adds the sections that have anything to show.
func (p *Page) add(sections ...section) {
	for _, s := range sections {
		if s.Blocks = withoutEmpty(s.Blocks); len(s.Blocks) > 0 {
			s.ID = fmt.Sprint("part", len(p.Sections))
			p.Sections = append(p.Sections, s)
		}
	}
}

// summarize says what ran, and gives its findings, the hosts to exclude, and its notes.
func summarize(r *run) []block {
	blocks := []block{{Lead: joinFacts(r.name+": "+string(r.Status), r.facts)}, {Text: r.flaw}}
	blocks = append(blocks, findingCards(r)...)
	if len(r.Findings) == 0 && r.flaw == "" {
		blocks[0].Lead += " · no findings"
	}
	if culprits := r.Culprits(); len(culprits) > 0 {
		blocks = append(blocks, block{Code: "Hosts at fault: " + strings.Join(culprits, ",")})
	}
	for _, note := range r.Notes {
		blocks = append(blocks, paragraph("Note: %s", note))
	}
	return blocks
}

// sectionsOf gives the sections that are a run's own.
func sectionsOf(r *run) []section {
	var sections []section
	if r.check != nil {
		sections = r.check.sections()
	}
	if r.Explain != nil {
		sections = append(sections, explainSections(r)...)
	}
	if r.Soak != nil {
		sections = append(sections, soakSection(r))
	}
	if r.RAS != nil {
		sections = append(sections, statusSection(r.RAS))
	}
	if r.Tune != nil {
		sections = append(sections, tuneSection(r.Tune))
	}
	if r.Loop != nil {
		sections = append(sections, loopSection(r.Loop))
	}
	if r.CommOps != nil {
		sections = append(sections, commOpsSection(r.CommOps))
	}
	if saved := savedComparison(r.Report); saved != nil {
		blocks := drawComparison(saved)
		if len(r.Ranks) > 0 { // The run was held to a baseline, and its own figures matter more.
			blocks = []block{blocks[0], folded("The cases and the set-up", blocks[1:]...)}
		}
		sections = append(sections, section{Title: "Comparison", Blocks: blocks})
	}
	if saved := savedJudgement(r.Report); saved != nil {
		sections = append(sections, section{Title: "History", Blocks: tabulateJudgement(saved)})
	}
	if r.Doctor != nil {
		sections = append(sections, doctorSection(r.Doctor))
	}
	return sections
}

var toneShades = map[tone]shade{bad: failed, doubt: undecided, good: fine}

// listSection lists every run and every file that gave none. It also has the earlier runs that were kept whole.
func (c *Runs) listSection(earlier []*run) section {
	const mostMessages = 3
	t := newProseTable("Latest first", "run", "started", "verdict", "findings", "coverage", "peak bandwidth",
		"comparison")
	for _, r := range c.all {
		lines := []string{joinFacts(describeFindings(r.Findings), nameCulprits(r.Report), r.flaw)}
		for _, finding := range r.Findings[:min(len(r.Findings), mostMessages)] {
			lines = append(lines, finding.Message)
		}
		row := cells(r.name, formatTime(r.Started), "", strings.Join(lines, "\n"), r.coverage, r.peak,
			r.against.outcome())
		row[2] = shaded(toneShades[r.tone], verdictOf[r.tone])
		t.addCells(row...)
	}

	var blocks []block
	if len(c.all) > 1 {
		blocks = t.foldedAfter(shownRows)
	}
	for _, r := range earlier {
		whole := summarize(r)
		for _, s := range append(sectionsOf(r), setUpSection([]*run{r})) {
			whole = append(whole, folded(s.Title, s.Blocks...))
		}
		drawn := folded(joinFacts(r.name, formatTime(r.Started)), whole...)
		drawn.Fold.ScreenOnly = true
		blocks = append(blocks, drawn)
	}
	if len(c.skipped) > 0 {
		blocks = append(blocks, folded(human.Count(len(c.skipped), "file")+" gave no run", listSkipped(c.skipped)))
	}
	return section{Title: "Runs", Blocks: blocks}
}

func setUpSection(runs []*run) section {
	s := section{Title: "Set-up"}
	if len(runs) == 1 {
		s.Blocks = setUpBlocks(runs[0])
		return s
	}
	for _, r := range runs {
		s.Blocks = append(s.Blocks, folded(r.name, setUpBlocks(r)...))
	}
	return s
}
