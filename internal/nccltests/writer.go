package nccltests

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Writer prints a benchmark as nccl-tests does, row by row, and keeps what its JSON needs.
//
// Set the exported fields before the first call. Begun, Judge and WriteJSON may then be called from any goroutine,
// even while another method is blocked in a write to Out. Only Judge changes the report that it is given.
type Writer struct {
	Out       io.Writer
	Plan      plan.Plan
	Variables Variables
	Rewording Rewording

	Program    string   // the name in the first and last lines
	Args       []string // the whole command line
	CPUTime    bool     // show the time that queueing took, in place of the operation's
	Timestamps bool     // end each row with the time of day

	JSONPath   string // where WriteJSON's output will go, if anywhere
	JSONNotice string // why there will be no JSON, although it was asked for

	// LastError returns NCCL's last warning.
	LastError func() string

	// mu guards the fields below. It is never held during a write, which a stalled pipe can block for ever.
	mu         sync.Mutex
	begun      bool
	outOfPlace result.Measurement // the first half of the next row
	rows       []rowPair          // kept only for the JSON
	rowValues  int                // how many numbers those hold
	totals     totals
	err        error // the first error of a write to Out
}

// rowPair is one row of nccl-tests, which shows both placements of a size.
type rowPair struct {
	outOfPlace, inPlace result.Measurement
}

// values is about how many numbers the row holds.
func (p rowPair) values() int {
	const perRow = 16
	m := p.inPlace
	return 2 * (perRow*(1+len(m.Groups)) + len(m.Overall.SamplesUS)*(1+len(m.Groups)+len(m.ProcessSamplesUS)))
}

// totals sums up the measurements so far, for the footer.
type totals struct {
	measurements  int
	busBWSum      float64
	failedThreads int
}

func (t totals) meanBusBW() float64 { return t.busBWSum / float64(max(t.measurements, 1)) }

// Begin prints all that comes before the first row. Capacity is the largest size that the buffers can hold.
func (w *Writer) Begin(report *result.Report, capacity int64) {
	w.mu.Lock()
	w.begun = true
	w.mu.Unlock()

	var text bytes.Buffer
	w.writeHeader(&text, report, capacity)
	w.flush(&text)
}

// Begun reports whether this process printed the run, and so has its rows.
func (w *Writer) Begun() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.begun
}

// Print takes each size's measurements, out of place and then in place. It prints their row once it has both.
func (w *Writer) Print(m result.Measurement) {
	row, complete := w.record(m)
	if !complete {
		return
	}

	var text bytes.Buffer
	w.writeRow(&text, row)
	w.flush(&text)
}

// Keep is Print for a process that prints nothing.
func (w *Writer) Keep(m result.Measurement) { w.record(m) }

// record adds a measurement to the totals, and returns the row that it completes, if any.
func (w *Writer) record(m result.Measurement) (row rowPair, complete bool) {
	w.mu.Lock()
	defer w.mu.Unlock()

	w.totals.measurements++
	w.totals.busBWSum += m.Overall.BusBW
	w.totals.failedThreads += m.FailedThreads
	if !m.Case.InPlace {
		w.outOfPlace = m
		return rowPair{}, false
	}

	row = rowPair{outOfPlace: w.outOfPlace, inPlace: m}
	if w.JSONPath != "" {
		w.keepRow(row)
	}
	return row, true
}

// maxRowValues is about the most numbers that the JSON of an endless run holds.
const maxRowValues = 1 << 20

// keepRow keeps a row for the JSON. An endless run drops its older rows to make room. The caller holds w.mu.
func (w *Writer) keepRow(row rowPair) {
	if w.Plan.Cycles == 0 && w.rowValues > maxRowValues {
		rows := w.rows
		for w.rowValues > maxRowValues/2 {
			w.rowValues -= rows[0].values()
			rows = rows[1:]
		}
		w.rows = slices.Clone(rows)
	}
	w.rows = append(w.rows, row)
	w.rowValues += row.values()
}

// snapshot returns the rows and totals so far. No row is ever overwritten, so the slice needs no copy.
func (w *Writer) snapshot() ([]rowPair, totals) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rows, w.totals
}

// Judge adds a finding to the report if the run was too slow for NCCL_TESTS_MIN_BW.
func (w *Writer) Judge(report *result.Report) {
	_, totals := w.snapshot()
	if !w.tooSlow(totals) {
		return
	}
	message := fmt.Sprintf("the mean bus bandwidth, %s, is below 90%% of NCCL_TESTS_MIN_BW (%g GB/s)",
		human.Bandwidth(totals.meanBusBW()), *w.Variables.MinBW)
	report.Findings = append(report.Findings, result.Blame(nil, "too_slow", message))
}

// tooSlow applies the rule of nccl-tests, which passes a run that reaches 90% of the minimum.
func (w *Writer) tooSlow(t totals) bool {
	minimum := w.Variables.MinBW
	return minimum != nil && t.meanBusBW() < 0.9*(*minimum)
}

// Conclude prints the footer of a run that reached its end, and then the errors that made it fail.
// It returns the first error of any write of the header, the rows or the footer.
func (w *Writer) Conclude(report *result.Report) error {
	if w.Begun() && ranToEnd(report) {
		var text bytes.Buffer
		w.writeFooter(&text, report)
		w.flush(&text)

		for _, finding := range report.Findings {
			if finding.Severity == result.Error {
				w.Announce(finding)
			}
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// ranToEnd reports whether every case was measured, whatever the verdict.
func ranToEnd(report *result.Report) bool {
	return report.ExitCode == int(exit.OK) || report.ExitCode == int(exit.BadVerdict)
}

// flush sends text to Out in one write, so that other processes' logs do not cut into it.
func (w *Writer) flush(text *bytes.Buffer) {
	_, err := text.WriteTo(w.Out)

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = err
	}
}
