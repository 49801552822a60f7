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

const checkAdvice = "look for a slow host with ncclrun check"

// speedFindings returns an error if some cases are slower, and a warning if some may be.
func (c *Comparison) speedFindings() []result.Finding {
	var findings []result.Finding
	if slower := c.With(Slower); len(slower) > 0 {
		findings = append(findings, c.regression(slower))
	}

	maybeSlower := slices.DeleteFunc(c.With(Noisy), func(l Line) bool { return l.Change > 0 })
	if len(maybeSlower) > 0 {
		f := newFinding(result.Warning, "noisy", "%s may be slower in %s, but the samples vary too much to tell",
			c.After, human.Count(len(maybeSlower), "case"))
		f.Fix = "repeat both runs more often, with -N"
		findings = append(findings, f)
	}
	return findings
}

func (c *Comparison) regression(slower []Line) result.Finding {
	worst := slices.MinFunc(slower, func(a, b Line) int { return cmp.Compare(a.Change, b.Change) })
	detail := fmt.Sprintf("%s at %s: %s, from %s (%s, tolerance %s)",
		worst.Series, human.Bytes(worst.Bytes),
		human.Microseconds(worst.After.TimeUS), human.Microseconds(worst.Before.TimeUS),
		formatChange(worst.Change), human.Percent(worst.Tolerance))

	f := newFinding(result.Error, Regression, "%s is slower than %s in %d of %s; the worst is %s",
		c.After, c.Before, len(slower), human.Count(len(c.Lines), "case"), detail)
	f.Fix = c.advice(worst)
	return f
}

// advice says what to look at first: the set-up, then noise, and then the hosts.
func (c *Comparison) advice(worst Line) string {
	switch {
	case len(c.Differences) > 0:
		var names []string
		for _, d := range c.Differences {
			names = append(names, d.What)
		}
		return "the set-up differs in " + human.List(names)
	case !worst.Tested:
		return "repeat both runs with -N 5 to rule out noise, then " + checkAdvice
	}
	return checkAdvice
}

// flawFindings returns an error for each run of a file that is unsound.
func flawFindings(file runfile.File) []result.Finding {
	var findings []result.Finding
	for i, run := range file.Runs {
		if flaw, unsound := Unsound(run); unsound {
			findings = append(findings, newFinding(result.Error, flaw.Kind, "%s %s", file.RunName(i), flaw.Reason))
		}
	}
	return findings
}

// UnsoundBaseline is the kind of the finding which says that a baseline cannot pass a run.
const UnsoundBaseline = "unsound_baseline"

// BaselineFindings returns an error for each run of a baseline that is unsound. It blames no host.
func BaselineFindings(baseline runfile.File) []result.Finding {
	findings := flawFindings(baseline)
	for i := range findings {
		f := &findings[i]
		f.Kind = UnsoundBaseline
		f.Message = "the baseline cannot pass a run, since " + f.Message
		f.Fix = "take a baseline from a run that passed; " +
			"the figures that this one has can show what is slower, but not that the rest is good"
		f.Action = result.Configure
	}
	return findings
}

// readerNotes returns the notes of a file's runs of nccl-tests, which say what could not be read from it.
func readerNotes(file runfile.File) []string {
	var notes []string
	for i, run := range file.Runs {
		if run.Command != nccltests.Command {
			continue
		}
		for _, note := range run.Notes {
			notes = append(notes, file.RunName(i)+": "+note)
		}
	}
	return notes
}

// newFinding makes a finding that blames no host or rank.
func newFinding(severity result.Severity, kind, format string, args ...any) result.Finding {
	message := fmt.Sprintf(format, args...)
	return result.Finding{Severity: severity, Kind: kind, Message: message, Hosts: []string{}, Ranks: []int{}}
}
