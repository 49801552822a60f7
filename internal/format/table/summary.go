package table

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Conclude prints each section that the report has, then the notes, the findings and the verdict.
// If nothing was run, it prints only the findings. It returns the first error of any write so far.
func (t *Table) Conclude(report *result.Report) error {
	if !t.begun && len(report.Results) == 0 && report.Check == nil && report.Soak == nil {
		var text bytes.Buffer
		t.writeFindingsOf(&text, report, screenRows)
		t.flush(&text)
		return t.err
	}

	var text bytes.Buffer
	text.WriteByte('\n')
	if keepsToOneScreen(report) {
		t.writeScreen(&text, report)
	} else {
		writeSections(&text, report)
		t.writeRemarks(&text, report)
		fmt.Fprintln(&text, t.verdict(report))
	}
	t.flush(&text)
	return t.err
}

// Remarks prints only the notes and findings. It returns the first error of any write so far.
func (t *Table) Remarks(report *result.Report) error {
	var text bytes.Buffer
	t.writeRemarks(&text, report)
	t.flush(&text)
	return t.err
}

// Retract says that the run has failed after all, although Conclude printed that it passed.
func (t *Table) Retract() {
	if t.begun {
		t.Printf("%s after the measurements: see the error\n", t.paint(red, "FAILED"))
	}
}

func writeSections(text *bytes.Buffer, report *result.Report) {
	columns := newColumns(text)
	if report.Check != nil {
		writeCheck(columns, report.Check)
	} else {
		writePeaks(columns, report.Results)
	}
	if report.Soak != nil {
		writeSoak(columns, report.Soak)
	}
	if report.Loop != nil {
		writeLoop(columns, report.Loop)
	}
	if report.CommOps != nil {
		writeCommOps(columns, report.CommOps)
	}
	if report.Tune != nil {
		writeTune(columns, report.Tune)
	}
	_ = columns.Flush() // A write to memory cannot fail.

	if m := report.Memory; m != nil {
		fmt.Fprintf(text, "Memory: %s for the communicator, %s for the buffers, %s for the collectives.\n",
			human.Bytes(m.Init), human.Bytes(m.Buffers), human.Bytes(m.Collectives))
	}
}

func (t *Table) writeRemarks(text *bytes.Buffer, report *result.Report) {
	for _, note := range report.Notes {
		fmt.Fprintln(text, "note:", human.Line(note))
	}
	t.writeNewFindings(text, report.Findings)
}

// writeFindingsOf writes the report's new findings. A check's take at most the given rows.
func (t *Table) writeFindingsOf(text *bytes.Buffer, report *result.Report, rows int) {
	if keepsToOneScreen(report) {
		t.writeLines(text, foldFindings(t.takeNew(report.Findings), rows))
	} else {
		t.writeNewFindings(text, report.Findings)
	}
}

// writeNewFindings writes in full the findings that have not been shown yet.
func (t *Table) writeNewFindings(text *bytes.Buffer, findings []result.Finding) {
	for _, f := range t.takeNew(findings) {
		t.writeLines(text, []line{newLine(string(f.Severity), f.Message)})
		if f.Fix != "" {
			t.writeLines(text, []line{newLine(fixLabel, f.Fix)})
		}
	}
}

// takeNew returns the findings that were added to the report since the last call.
func (t *Table) takeNew(findings []result.Finding) []result.Finding {
	added := findings[t.findingsShown:]
	t.findingsShown = len(findings)
	return added
}

// verdict returns the last line of the output.
func (t *Table) verdict(report *result.Report) string {
	if slices.ContainsFunc(report.Findings, func(f result.Finding) bool { return f.Kind == result.RanAlone }) {
		return t.outcome(report) + " (ran alone, without the job's other processes or nodes)"
	}
	return t.outcome(report)
}

func (t *Table) outcome(report *result.Report) string {
	if report.Check != nil && report.Check.Coverage != nil {
		return t.checkOutcome(report)
	}
	culprits := report.Culprits()
	verified := countVerified(report.Results)

	switch {
	case report.Status == result.Failed && len(culprits) > 0:
		return t.paint(red, "FAILED") + ": see " + human.Line(human.List(culprits))
	case report.Status == result.Failed:
		return t.paint(red, "FAILED")
	case report.Status == result.Interrupted:
		return t.paint(yellow, "INTERRUPTED")
	case len(report.Results) == 0 || report.Check != nil:
		return t.paint(green, "PASSED")
	case verified == 0:
		return t.paint(yellow, "UNCHECKED") + ": it ran, but no result was verified"
	}
	results := human.Count(len(report.Results), "result")
	return fmt.Sprintf("%s: %d of %s verified", t.paint(green, "PASSED"), verified, results)
}

func countVerified(rows []result.Row) int {
	verified := 0
	for _, row := range rows {
		if row.Wrong != nil && row.DidWork() {
			verified++
		}
	}
	return verified
}
