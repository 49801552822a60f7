// Package page draws saved runs as one HTML page, with no script and nothing to fetch.
package page

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

//go:embed page.html
var layout string

//go:embed page.css
var style string

// What a page shows of a long list before it folds or counts the rest.
const (
	maxRuns     = 24
	maxFindings = 4
)

type page struct {
	Style       template.CSS
	Verdict     string
	Tone        string
	Runs        []run
	Comparisons []*comparison.Comparison
	Figures     []figure
	Omitted     []string
}

type run struct {
	*result.Report
	Name, Facts, Tone string
	Exclude           string
	Shown, Folded     []result.Finding
	Heat              *heat
	SoakView          *soak
}

// Write draws the files. Each after the first is also compared with it.
func Write(out io.Writer, files []runfile.File) error {
	p := &page{Style: template.CSS(style)}
	for _, file := range files {
		for i, report := range file.Runs {
			p.Runs = append(p.Runs, run{Report: report, Name: file.RunName(i), Tone: tone(report)})
		}
	}
	p.drawCurves()
	for _, file := range files[1:] {
		// Files with nothing in common, such as a check and a soak, are just shown together.
		if c, err := comparison.Files(files[0], file, 0); err == nil {
			c.Findings = slices.DeleteFunc(c.Findings, func(f result.Finding) bool { return f.Kind != comparison.Regression })
			p.Comparisons = append(p.Comparisons, c)
		}
	}
	slices.SortStableFunc(p.Runs, func(a, b run) int { return slices.Index(tones, a.Tone) - slices.Index(tones, b.Tone) })
	p.judge()
	p.Runs = limit(p, p.Runs, maxRuns, "runs are described")
	for i := range p.Runs {
		p.Runs[i].describe()
	}
	t, err := template.New("page").Funcs(template.FuncMap{
		"bytes": human.Bytes, "time": human.Microseconds, "rate": human.Bandwidth, "percent": human.Percent, "clock": clock, "unit": unit,
	}).Parse(layout)
	if err != nil {
		return err
	}
	return t.Execute(out, p)
}

func limit[T any](p *page, all []T, most int, what string) []T {
	if len(all) > most {
		p.Omitted = append(p.Omitted, fmt.Sprintf("Only %d of %d %s.", most, len(all), what))
	}
	return all[:min(len(all), most)]
}

var tones = []string{"bad", "doubt", "good"}

func tone(r *result.Report) string {
	switch {
	case r.Status == result.Interrupted:
		return "doubt"
	case r.Status != result.OK || r.HasErrors():
		return "bad"
	}
	return "good"
}

// judge goes by the worst run, which is the first.
func (p *page) judge() {
	var culprits []string
	alike := 0
	p.Tone = p.Runs[0].Tone
	for _, r := range p.Runs {
		if culprits = append(culprits, r.Culprits()...); r.Tone == p.Tone {
			alike++
		}
	}
	slices.Sort(culprits)
	culprits = slices.Compact(culprits)
	p.Verdict = map[string]string{"bad": "Failed", "doubt": "Cut short", "good": "Passed"}[p.Tone]
	if len(p.Runs) > 1 {
		p.Verdict += fmt.Sprintf(" in %d of %d runs", alike, len(p.Runs))
	}
	slower := slices.IndexFunc(p.Comparisons, func(c *comparison.Comparison) bool { return len(c.Findings) > 0 })
	if len(culprits) > 0 {
		p.Verdict += fmt.Sprintf(": %s at fault (%s)", human.Count(len(culprits), "host"), human.List(culprits))
	} else if slower >= 0 && p.Tone == "good" {
		c := p.Comparisons[slower]
		p.Tone, p.Verdict = "doubt", fmt.Sprintf("%s, but %s is slower than %s", p.Verdict, c.After, c.Before)
	}
}

func (r *run) describe() {
	facts := []string{r.Command, r.Backend + " back end"}
	if len(r.Ranks) > 0 {
		facts = append(facts, human.Count(len(r.Ranks), "rank")+" on "+human.Count(len(r.Hosts()), "host"), r.Ranks[0].GPUName)
	}
	if r.Software.NCCL != "" {
		facts = append(facts, "NCCL "+r.Software.NCCL)
	}
	if r.SharedGPU {
		facts = append(facts, "ranks shared a GPU")
	}
	if !r.Started.IsZero() {
		facts = append(facts, r.Started.Format("2006-01-02 15:04 MST"))
	}
	r.Facts = strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), " · ")
	r.Exclude = strings.Join(r.Culprits(), ",")
	findings := slices.SortedStableFunc(slices.Values(r.Findings), func(a, b result.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	shown := min(len(findings), maxFindings)
	r.Shown, r.Folded = findings[:shown], findings[shown:]
	if r.Check != nil {
		r.Heat = drawHeat(r.Check)
	}
	if r.Soak != nil {
		r.SoakView = drawSoak(r.Soak)
	}
}
