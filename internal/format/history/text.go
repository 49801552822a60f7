package history

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Summary says how much was judged, and by what.
func (j *Judgement) Summary() string {
	if j.Coverage.Hosts.Tested == 0 {
		return "no part was held to its past"
	}
	return fmt.Sprintf("held %s to %s since %s, with a tolerance of %s",
		strings.TrimPrefix(j.Coverage.Summary(), "tested "), human.Count(j.Nights, "earlier check"),
		j.Since.Format(time.DateOnly), human.Percent(j.Tolerance))
}

// Print writes the run's name, and the latest steps of the fleet and changes of set-up. Declines are in the findings.
func (j *Judgement) Print(out io.Writer) error {
	const mostEvents = 12

	type event struct {
		since time.Time
		text  string
	}
	var events []event
	for _, changes := range grouping.By(j.Changes, func(c DatedChange) int { return c.Night }) {
		var plain []Change
		for _, change := range changes {
			plain = append(plain, change.Change)
		}
		events = append(events, event{changes[0].Since, "set-up: " + listChanges(plain)})
	}
	for _, step := range Fold(j.Steps) {
		events = append(events, event{step.Since, "fleet:  " + step.describe("")})
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.since.Compare(b.since) })

	var text strings.Builder
	fmt.Fprintf(&text, "Run: %s, of %s\n\n", human.Line(j.Run), j.Started.Format("2006-01-02 15:04 MST"))
	if earlier := len(events) - mostEvents; earlier > 0 {
		fmt.Fprintf(&text, "(--json has %s)\n", human.Count(earlier, "earlier change"))
		events = events[earlier:]
	}
	for _, e := range events {
		fmt.Fprintf(&text, "%s  %s\n", e.since.Format(time.DateOnly), human.Line(e.text))
	}
	if len(events) > 0 {
		text.WriteByte('\n')
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// String describes the shift, as in "rail 3 fell 8.1% on 2026-01-31, from 46.00 GB/s to 42.27 GB/s".
func (s Shift) String() string {
	if s.Shape == Drift {
		return s.describe(" since " + s.Since.Format(time.DateOnly))
	}
	return s.describe(" on " + s.Since.Format(time.DateOnly))
}

func (s Shift) describe(when string) string {
	verb, size := "rose", s.Change
	if size < 0 {
		verb, size = "fell", -size
	}
	if s.Shape == Drift {
		when = " over " + human.Count(s.Nights, "night") + when
	}
	text := fmt.Sprintf("%s %s %.1f%%%s, from %s to %s",
		s.Title, verb, 100*size, when, s.format(s.Before), s.format(s.After))
	if len(s.Beside) > 0 {
		text += ", with " + listChanges(s.Beside)
	}
	return text
}

func (s Shift) ofPart() string {
	if s.Part.Kind == result.PartHost {
		return s.String()
	}
	s.Title += " (" + s.Part.Title() + ")"
	return s.String()
}

func (s Shift) format(figure float64) string {
	if s.Unit == result.UnitTFLOPS {
		return human.Figure(figure) + " " + s.Unit
	}
	return human.Bandwidth(figure)
}

func listChanges(changes []Change) string {
	texts := make([]string, len(changes))
	for i, change := range changes {
		texts[i] = change.String()
	}
	return strings.Join(texts, " and ")
}

// Fold makes one of the fleet's shifts that rails made together. It has their median's figures, and a title such as
// "rails 0-7".
func Fold(shifts []Shift) (folded []Shift) {
	type together struct {
		stage  string
		since  int64
		isLoss bool
	}
	for _, alike := range grouping.By(shifts, func(s Shift) together {
		if s.Shape == Drift { // Its start is too uncertain to go by.
			return together{stage: s.Stage, isLoss: s.Change < 0}
		}
		return together{stage: s.Stage, since: s.Since.Unix(), isLoss: s.Change < 0}
	}) {
		slices.SortFunc(alike, func(a, b Shift) int { return cmp.Compare(a.Change, b.Change) })
		shift := alike[len(alike)/2]
		var stages result.StageGroup
		for _, rail := range grouping.By(alike, func(s Shift) int { return s.Rail }) {
			stages = append(stages, result.Stage{Name: shift.Stage, Rail: rail[0].Rail})
		}
		if len(stages) > 1 {
			shift.Title = stages.Title()
		}
		folded = append(folded, shift)
	}
	return folded
}
