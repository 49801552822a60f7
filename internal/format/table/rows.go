package table

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Print takes each size's measurements, one placement after another. It prints their row once it has them all.
func (t *Table) Print(m result.Measurement) {
	t.placements = append(t.placements, m)
	if len(t.placements) < len(m.Case.Collective.Placements()) {
		return
	}

	var text bytes.Buffer
	if series := m.Case.Series.String(); series != t.series {
		t.series = series
		t.writeHeading(&text)
	}
	for group, row := range m.Groups {
		if t.grouped {
			fmt.Fprintf(&text, "%5d ", row.Group)
		}
		fmt.Fprintf(&text, "%10s", human.Bytes(row.Bytes))
		for _, placement := range t.placements {
			enqueueUS := max(placement.EnqueueUS, placement.SlowestEnqueueUS)
			t.writeFigures(&text, placement.Groups[group], enqueueUS)
		}
		if t.Timestamps {
			text.WriteString("  " + time.Now().Format(time.DateTime))
		}
		text.WriteByte('\n')
	}

	t.flush(&text)
	t.placements = t.placements[:0]
}

// writeHeading writes three lines: the series, the placements, and the names of the columns.
func (t *Table) writeHeading(text *bytes.Buffer) {
	figureNames := fmt.Sprintf(" | %10s", "time")
	if t.placements[0].Overall.Iterations > 0 {
		figureNames += fmt.Sprintf(" %6s %6s", "+/-", "iters")
	}
	figureNames += fmt.Sprintf(" %8s %8s %6s", "algbw", "busbw", "spread")
	if t.CPUTime {
		figureNames += fmt.Sprintf(" %10s", "enqueue")
	}
	if len(t.placements[0].Overall.SamplesUS) > 0 {
		figureNames += fmt.Sprintf(" %10s %10s %10s", "min", "p99", "max")
	}
	figureNames += fmt.Sprintf(" %9s", "check")

	names := fmt.Sprintf("%10s", "size")
	if t.grouped {
		names = "group " + names
	}
	placements := strings.Repeat(" ", len(names))
	for _, placement := range []string{"out of place", "in place"}[:len(t.placements)] {
		placements += fmt.Sprintf("%-*s", len(figureNames), " | "+placement)
		names += figureNames
	}
	fmt.Fprintf(text, "\n%s (bandwidths in GB/s)\n%s\n%s\n", t.series, strings.TrimRight(placements, " "), names)
}

// writeFigures writes the columns of one placement.
func (t *Table) writeFigures(text *bytes.Buffer, row result.Row, enqueueUS float64) {
	var spreadPercent float64 // between the fastest rank and the slowest
	if row.SlowestUS > 0 {
		spreadPercent = 100 * (row.SlowestUS - row.FastestUS) / row.SlowestUS
	}
	fmt.Fprintf(text, " | %10s", human.Microseconds(row.TimeUS))
	if row.Iterations > 0 {
		fmt.Fprintf(text, " %5.1f%% %6d", 100*row.IntervalUS/row.TimeUS, row.Iterations)
	}
	fmt.Fprintf(text, " %8s %8s %5.0f%%", human.Figure(row.AlgBW), human.Figure(row.BusBW), spreadPercent)

	if t.CPUTime {
		fmt.Fprintf(text, " %10s", human.Microseconds(enqueueUS))
	}
	if len(row.SamplesUS) > 0 {
		s := result.SpreadOf(row.SamplesUS[t.skip:])
		for _, us := range []float64{s.Min, s.P99, s.Max} {
			fmt.Fprintf(text, " %10s", human.Microseconds(us))
		}
	}

	switch {
	case row.Wrong == nil:
		text.WriteString(" unchecked")
	case row.IsWrong():
		text.WriteString(t.paint(red, "     WRONG"))
	case !row.DidWork():
		text.WriteString("     empty")
	default:
		text.WriteString("        ok")
	}
}
