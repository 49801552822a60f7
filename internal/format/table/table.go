// Package table prints results for a person.
package table

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Table prints a benchmark's rows as they come, with both placements side by side.
type Table struct {
	Out                 io.Writer
	Colour              bool
	CPUTime, Timestamps bool

	begun         bool
	grouped       bool
	skip          int
	series        string
	held          []result.Measurement
	findingsShown int
	err           error
}

// write keeps each piece whole, so that other processes' logs do not cut into it.
func (t *Table) write(compose func(text *bytes.Buffer)) {
	var text bytes.Buffer
	compose(&text)
	_, err := text.WriteTo(t.Out)
	t.err = cmp.Or(t.err, err)
}

// Printf prints a command's own lines.
func (t *Table) Printf(format string, args ...any) {
	t.write(func(text *bytes.Buffer) { fmt.Fprintf(text, format, args...) })
}

// Begin prints what runs where, and the warnings so far.
func (t *Table) Begin(report *result.Report, _ int64) {
	t.begun, t.skip = true, report.Settings.Skip
	t.write(func(text *bytes.Buffer) {
		t.grouped = writeSetUp(text, report)
		t.writeFindings(text, report)
	})
}

// Print takes the placements of each size in turn.
func (t *Table) Print(m result.Measurement) {
	if t.held = append(t.held, m); len(t.held) < len(m.Case.Collective.Placements()) {
		return
	}
	t.write(func(text *bytes.Buffer) {
		if series := m.Case.Series.String(); series != t.series {
			t.series = series
			t.writeHeading(text)
		}
		for group, row := range m.Groups {
			if t.grouped {
				fmt.Fprintf(text, "%5d ", row.Group)
			}
			fmt.Fprintf(text, "%10s", human.Bytes(row.Bytes))
			for _, placement := range t.held {
				t.writeFigures(text, placement.Groups[group], placement.EnqueueUS)
			}
			if t.Timestamps {
				text.WriteString("  " + time.Now().Format(time.DateTime))
			}
			text.WriteByte('\n')
		}
	})
	t.held = t.held[:0]
}

func (t *Table) writeHeading(text *bytes.Buffer) {
	columns := fmt.Sprintf(" | %10s %8s %8s %6s", "time", "algbw", "busbw", "spread")
	if t.CPUTime {
		columns += fmt.Sprintf(" %10s", "enqueue")
	}
	if len(t.held[0].Overall.SamplesUS) > 0 {
		columns += fmt.Sprintf(" %10s %10s %10s", "min", "p99", "max")
	}
	columns += fmt.Sprintf(" %9s", "check")
	above, below := fmt.Sprintf("%10s", ""), fmt.Sprintf("%10s", "size")
	if t.grouped {
		above, below = above+"      ", "group "+below
	}
	for _, placement := range []string{"out of place", "in place"}[:len(t.held)] {
		above, below = above+fmt.Sprintf("%-*s", len(columns), " | "+placement), below+columns
	}
	fmt.Fprintf(text, "\n%s (bandwidths in GB/s)\n%s\n%s\n", t.series, strings.TrimRight(above, " "), below)
}

func (t *Table) writeFigures(text *bytes.Buffer, row result.Row, enqueueUS float64) {
	spread := 0.0
	if row.SlowestUS > 0 {
		spread = 100 * (row.SlowestUS - row.FastestUS) / row.SlowestUS
	}
	fmt.Fprintf(text, " | %10s %8s %8s %5.0f%%", human.Microseconds(row.TimeUS), human.Figure(row.AlgBW), human.Figure(row.BusBW), spread)
	if t.CPUTime {
		fmt.Fprintf(text, " %10s", human.Microseconds(enqueueUS))
	}
	if len(row.SamplesUS) > 0 {
		s := result.SpreadOf(row.SamplesUS[t.skip:])
		fmt.Fprintf(text, " %10s %10s %10s", human.Microseconds(s.Min), human.Microseconds(s.P99), human.Microseconds(s.Max))
	}
	switch {
	case row.Wrong == nil:
		text.WriteString(" unchecked")
	case row.IsWrong():
		text.WriteString(t.paint(red, "     WRONG"))
	case movesNothing(row):
		text.WriteString("     empty")
	default:
		text.WriteString("        ok")
	}
}

const red, green, yellow = 31, 32, 33

func (t *Table) paint(colour int, text string) string {
	if !t.Colour {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, text)
}
