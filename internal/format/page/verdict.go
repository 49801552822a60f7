package page

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// tone says how well a run went. It is the name of a class in page.css.
type tone string

const (
	bad   tone = "bad"
	doubt tone = "doubt"
	good  tone = "good"
)

var verdictOf = map[tone]string{bad: "Failed", doubt: "Cut short", good: "Passed"}

func compareTones(a, b *run) int {
	worstFirst := []tone{bad, doubt, good}
	return slices.Index(worstFirst, a.tone) - slices.Index(worstFirst, b.tone)
}

// banner is the top of the page.
type banner struct {
	Tone    tone
	Verdict string
	Lines   []string
}

// drawBanner gives the verdict of the runs that no later one has replaced, which must be sorted worst first.
func (c *Runs) drawBanner(leading []*run, past *history.Judgement) banner {
	b := banner{Tone: leading[0].tone, Verdict: verdictOf[leading[0].tone]}
	all := &result.Report{}
	sameTone := 0
	for _, r := range leading {
		all.Findings = append(all.Findings, r.Findings...)
		if r.tone == b.Tone {
			sameTone++
		}
	}
	if len(leading) > 1 {
		b.Verdict += fmt.Sprintf(" in %d of %d runs", sameTone, len(leading))
	}

	if culprits := nameCulprits(all); culprits != "" {
		b.Verdict += ": " + culprits
	} else if b.Tone != good {
		b.Verdict += nameCause(leading[0])
	}
	if b.Tone == good {
		if reservation := c.reservation(leading, past); reservation != "" {
			b.Tone = doubt
			b.Verdict += ", but " + reservation
		}
		warnings := countFindings(all.Findings, result.Warning)
		if past != nil {
			warnings += countFindings(past.Findings, result.Warning)
		}
		if warnings > 0 {
			b.Tone = doubt
			b.Verdict += ", with " + human.Count(warnings, "warning")
		}
	}

	const mostLines = 3
	for _, r := range leading[:min(len(leading), mostLines)] {
		line := joinFacts(r.coverage, describeFindings(r.Findings), formatTime(r.Started))
		if len(c.all) > 1 {
			line = r.name + ": " + line
		}
		b.Lines = append(b.Lines, line)
	}
	if len(leading) > mostLines {
		b.Lines = append(b.Lines, fmt.Sprintf("All %d runs: %s", len(leading), describeFindings(all.Findings)))
	}
	if past != nil && len(past.Findings) > 0 {
		b.Lines = append(b.Lines, "Beside its past: "+describeFindings(past.Findings))
	}
	b.Lines = append(b.Lines, c.describeTheRest()...)
	return b
}

// nameCulprits names the hosts and the parts that errors blame. It is empty if there are none.
func nameCulprits(r *result.Report) string {
	hosts, parts := r.Culprits(), r.PartsAtFault()
	switch {
	case len(hosts) > 0 && len(parts) > 0:
		return fmt.Sprintf("%s at fault (%s), and %s", human.Count(len(hosts), "host"), human.List(hosts),
			human.List(parts))
	case len(hosts) > 0:
		return fmt.Sprintf("%s at fault (%s)", human.Count(len(hosts), "host"), human.List(hosts))
	case len(parts) > 0:
		return "see " + human.List(parts)
	}
	return ""
}

// nameCause ends the verdict of a run that blames no hardware with the ranks that started its fault, if it knows them.
func nameCause(r *run) string {
	for _, finding := range r.Findings {
		if finding.Severity == result.Error && len(finding.Ranks) > 0 {
			return ": see " + r.nameRanks(finding.Ranks)
		}
	}
	return ""
}

// reservation gives the weightiest reason for doubting runs that passed. It is empty if there is none.
func (c *Runs) reservation(leading []*run, past *history.Judgement) string {
	for _, r := range leading {
		if r.against.isSlower() {
			return fmt.Sprintf("%s is slower than %s", r.against.After, r.against.Before)
		}
	}
	if past != nil && countFindings(past.Findings, result.Error) > 0 {
		declined := result.Report{Findings: past.Findings}
		names := human.List(slices.Concat(declined.Culprits(), declined.PartsAtFault()))
		return cmp.Or(names, "the fleet") + " lost speed over the nights"
	}
	// In a folder such a host has most likely been drained, but named runs may be of different fleets.
	if hosts := c.uncleared(func(r *run) bool { return !r.isInFolder }); len(hosts) > 0 {
		return "an earlier run blames " + human.List(hosts) + ", which no later one tested"
	}
	judgedNoSpeed := func(r *run) bool { return r.Check != nil && r.Check.Coverage != nil && !r.Check.JudgedSpeed() }
	if slices.ContainsFunc(leading, judgedNoSpeed) {
		return "a check judged no speed"
	}
	for _, r := range leading {
		broken, isNewer := runfile.NewerUnread(c.skipped, r.path)
		switch {
		case r.isInFolder && isNewer:
			return filepath.Base(broken.Name) + " is newer, and could not be read"
		case r.against != nil && len(r.against.Lines) == 0 && !judgesFleet(r.Command): // Those judge themselves.
			return r.against.After + " could not be compared"
		case r.isInFolder && r.Started.IsZero() && len(leading) > 1:
			return "logs in a folder are not compared"
		}
	}
	return ""
}

// uncleared lists the hosts that the wanted earlier runs blame, and that no run of their series has had since.
func (c *Runs) uncleared(wanted func(*run) bool) []string {
	var hosts []string
	seen := map[[2]string]bool{}
	for _, r := range c.all {
		for _, host := range r.Culprits() {
			if r.isEarlier && wanted(r) && !seen[[2]string{r.series, host}] {
				hosts = append(hosts, host)
			}
		}
		for _, host := range slices.Concat(r.hosts, r.Culprits()) {
			seen[[2]string{r.series, host}] = true
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}

// describeTheRest says what the verdict leaves out: the earlier runs, and the files that were not read or compared.
func (c *Runs) describeTheRest() []string {
	var lines []string
	if earlier := c.where(func(r *run) bool { return r.isEarlier }); len(earlier) > 0 {
		notPassed := c.where(func(r *run) bool { return r.isEarlier && r.tone != good })
		lines = append(lines, fmt.Sprintf("The verdict is that of the latest. Of %s since %s, %d did not pass.",
			human.Count(len(earlier), "earlier run"), formatDate(earlier[len(earlier)-1].Started), len(notPassed)))
	}
	if hosts := c.uncleared(func(r *run) bool { return r.isInFolder }); len(hosts) > 0 {
		lines = append(lines, "At fault earlier, and in no run since: "+human.List(hosts))
	}
	uncompared := slices.DeleteFunc(slices.Clone(c.comparisons), func(c *compared) bool { return len(c.Lines) > 0 })
	if len(uncompared) > 0 {
		lines = append(lines, human.Count(len(uncompared), "file")+" could not be compared: Runs says why.")
	}
	if c.unread > 0 {
		lines = append(lines, human.Count(c.unread, "file")+" could not be read: Runs says why.")
	}
	return lines
}

func countFindings(findings []result.Finding, severity result.Severity) int {
	count := 0
	for _, finding := range findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

func describeFindings(findings []result.Finding) string {
	return human.Count(countFindings(findings, result.Error), "error") + ", " +
		human.Count(countFindings(findings, result.Warning), "warning")
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format("2006-01-02 15:04 MST")
}
