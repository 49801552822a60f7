// Package table prints results as text for a person to read.
package table

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Table prints a run: its set-up, a benchmark's rows as they come, and a summary.
// It is not safe for concurrent use, and it never changes a report.
type Table struct {
	Out        io.Writer
	Colour     bool // use a terminal's colours
	CPUTime    bool // show the time that queueing took
	Timestamps bool // end each row with the time of day

	begun         bool
	grouped       bool                 // the job is split into groups, so each row names its own
	skip          int                  // how many of a row's first samples are left out of its summary
	series        string               // that of the last heading
	placements    []result.Measurement // those of the next row that have come so far
	findingsShown int
	err           error // the first error of a write to Out
}

// Printf prints a command's own lines.
func (t *Table) Printf(format string, args ...any) {
	var text bytes.Buffer
	fmt.Fprintf(&text, format, args...)
	t.flush(&text)
}

// flush sends text to Out in one write, so that other processes' logs do not cut into it.
func (t *Table) flush(text *bytes.Buffer) {
	_, err := text.WriteTo(t.Out)
	if t.err == nil {
		t.err = err
	}
}

// colour is an ANSI terminal's code for a colour of text.
type colour int

const (
	red    colour = 31
	green  colour = 32
	yellow colour = 33
)

func (t *Table) paint(c colour, text string) string {
	if !t.Colour {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, text)
}

// newColumns returns a writer that aligns tab-separated cells. They reach text when it is flushed.
func newColumns(text *bytes.Buffer) *tabwriter.Writer {
	return tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
}

// writeCells writes one line of cells to a writer from newColumns.
func writeCells(columns io.Writer, cells ...string) {
	fmt.Fprintln(columns, strings.Join(cells, "\t"))
}

// orDash formats a value, or returns a dash for 0, which stands for one that was not measured.
func orDash(value float64, format func(float64) string) string {
	if value == 0 {
		return "-"
	}
	return format(value)
}
