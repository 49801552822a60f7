package table

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// These keep an explanation to one screen.
const (
	maxEvidence    = 4
	maxFrames      = 4
	maxTrafficRows = 5
	// maxLaterCauses is how many causes get a line each, after the first has been given in full.
	maxLaterCauses = 3
)

// Explanation prints what "ncclrun explain" found. It prints nothing if the command failed before it had judged.
func (t *Table) Explanation(report *result.Report) error {
	e := report.Explain
	if e == nil {
		return nil
	}

	var text bytes.Buffer
	t.writeCauses(&text, e.Causes)
	const leastNoteRows = 4
	if rowsOf(text.String())+maxTrafficRows+3+leastNoteRows < screenRows {
		writeTraffic(&text, e.Traffic)
	}
	t.writeLines(&text, foldNotes(report.Notes, max(2, screenRows-1-rowsOf(text.String()))))

	verdict := t.paint(green, "NO FAULT FOUND")
	switch {
	case len(e.Causes) > 0 && e.Causes[0].Severity == result.Error:
		verdict = t.paint(red, "FAULT FOUND")
	case report.Status != result.OK:
		verdict = t.paint(yellow, "NOT FINISHED") + ", with no fault so far"
	case len(e.Causes) > 0:
		verdict = t.paint(yellow, "NO CERTAIN FAULT") + ", but " + human.Count(len(e.Causes), "warning") + ","
	}
	fmt.Fprintf(&text, "%s in %s\n", verdict, describeInputs(e))
	_, err := text.WriteTo(t.Out)
	return err
}

// Event prints a line of a watch, after the time of day.
func (t *Table) Event(at time.Time, text string) {
	fmt.Fprintln(t.Out, strings.TrimSpace(at.Format(time.TimeOnly)+"  "+human.Line(text)))
}

// Causes prints causes as a watch finds them.
func (t *Table) Causes(causes []result.Cause) {
	var text bytes.Buffer
	t.writeCauses(&text, causes)
	_, _ = text.WriteTo(t.Out) // A stream that fails will fail the summary too.
}

func (t *Table) writeCauses(text *bytes.Buffer, causes []result.Cause) {
	if len(causes) == 0 {
		return
	}
	first, later := causes[0], causes[1:]
	t.writeLines(text, []line{newLine(string(first.Severity), first.Summary).within(2)})
	writeField(text, "started by", 1, describeCulprits(first)...)
	writeField(text, "evidence", 3, first.Evidence[:min(len(first.Evidence), maxEvidence)]...)
	writeField(text, "last call", 1, describeFrames(first.Frames)...)
	if len(first.Waiting) > 0 {
		writeField(text, "only waited", 1, human.Ranks(first.Waiting))
	}
	writeField(text, "next", 4, first.Fix)

	for _, cause := range later[:min(len(later), maxLaterCauses)] {
		t.writeLines(text, []line{newLine(string(cause.Severity), cause.Summary).within(2)})
	}
	if more := len(later) - maxLaterCauses; more > 0 {
		fmt.Fprintf(text, "and %s, which --json lists\n", human.Count(more, "more cause"))
	}
	text.WriteString("\n")
}

// writeField gives each value its own rows, broken between words, and the label only to the first.
func writeField(text *bytes.Buffer, label string, mostRows int, values ...string) {
	const labelWidth = 12
	const width = screenColumns - labelWidth - 3
	for _, value := range values {
		row := ""
		for word := range strings.FieldsSeq(clip(human.Line(value), mostRows*width-(mostRows-1)*labelWidth)) {
			if row != "" && len(row)+1+len(word) > width {
				fmt.Fprintf(text, "  %-*s%s\n", labelWidth, label, row)
				label, row = "", ""
			}
			row += " " + word
		}
		if row != "" {
			fmt.Fprintf(text, "  %-*s%s\n", labelWidth, label, row)
			label = ""
		}
	}
}

func describeCulprits(cause result.Cause) []string {
	var who string
	switch {
	case len(cause.Ranks) > 0:
		who = human.Ranks(cause.Ranks)
	case len(cause.Suspects) > 0:
		return []string{"unknown: one of " + human.Ranks(cause.Suspects)}
	case len(cause.Parts) == 0:
		return []string{"unknown"}
	}
	if len(cause.Ranks) > 0 && len(cause.RanOn) > 0 {
		who += " on " + human.List(cause.RanOn)
	}
	if cause.Inferred {
		who += " (inferred)"
	}

	lines := []string{who}
	for _, part := range cause.Parts[:min(len(cause.Parts), 2)] {
		title := part.Title()
		if part.Kind != result.PartHost {
			title += " of " + human.List(part.Hosts)
		}
		lines = append(lines, "hardware at fault: "+title)
	}
	return lines
}

// describeFrames leaves out the installed packages' frames below the program's own, but for the innermost.
func describeFrames(frames []result.Frame) (lines []string) {
	isOwn := func(f result.Frame) bool {
		return !strings.Contains(f.File, "-packages/") && !strings.HasPrefix(f.File, "torch/")
	}
	if first := slices.IndexFunc(frames, isOwn); first > 1 {
		frames = slices.Concat(frames[:1], frames[first:])
	}
	for _, f := range frames[:min(len(frames), maxFrames)] {
		lines = append(lines, fmt.Sprintf("%s at %s:%d", f.Function, f.File, f.Line))
	}
	return lines
}

func writeTraffic(text *bytes.Buffer, traffic []result.Traffic) {
	if len(traffic) == 0 {
		return
	}
	writeAligned(text, func(columns io.Writer) {
		fmt.Fprintln(columns, "Communicator\tRanks\tCollective\tSize\tCount\tTime\tBus bandwidth")
		for _, t := range traffic[:min(len(traffic), maxTrafficRows)] {
			size, took, bandwidth := "-", "-", "-"
			if t.Bytes >= 0 {
				size = human.Bytes(t.Bytes)
			}
			if t.Microseconds > 0 {
				took, bandwidth = human.Microseconds(t.Microseconds), human.Bandwidth(t.BusBandwidth)
			}
			if t.Microseconds > 0 && t.IsUpperBound {
				bandwidth += " at best"
			}
			fmt.Fprintf(columns, "%s\t%d\t%s\t%s\t%d\t%s\t%s\n", clip(human.Line(t.Communicator), 30), t.Ranks,
				clip(human.Line(t.Collective), 30), size, t.Count, took, bandwidth)
		}
	})
	if more := len(traffic) - maxTrafficRows; more > 0 {
		fmt.Fprintf(text, "and %d more, which --json lists\n", more)
	}
	text.WriteString("\n")
}

// describeInputs says how much the verdict rests on, as in "3 dumps, 1 log: 3 of 4 ranks recorded".
func describeInputs(e *result.Explanation) string {
	var counts []string
	for _, kind := range [][2]string{{"recorder", "recording"}, {"flight_recorder", "dump"}, {"log", "log"}} {
		if n := e.Files[kind[0]]; n > 0 {
			counts = append(counts, human.Count(n, kind[1]))
		}
	}
	text := strings.Join(counts, ", ")
	if e.Recorded > 0 {
		text += fmt.Sprintf(": %d of %s recorded", e.Recorded, human.Count(e.Ranks, "rank"))
	}
	return text
}
