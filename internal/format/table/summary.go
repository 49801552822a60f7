package table

import (
	"bytes"
	"fmt"
	"text/tabwriter"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// smallMessage is the largest size whose time is called a latency.
const smallMessage = 4 << 10

// Conclude prints each section that the report has, the notes, the findings and the verdict. It gives the first error of any write.
func (t *Table) Conclude(report *result.Report) error {
	if !t.begun && len(report.Results) == 0 && report.Check == nil && report.Soak == nil {
		return t.Remarks(&result.Report{Findings: report.Findings})
	}
	t.write(func(text *bytes.Buffer) {
		text.WriteByte('\n')
		table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
		if report.Check == nil {
			writePeaks(table, report)
		}
		writeCheck(table, report.Check)
		writeSoak(table, report.Soak)
		writeLoop(table, report.Loop)
		writeTune(table, report.Tune)
		_ = table.Flush() // to memory
		if m := report.Memory; m != nil {
			fmt.Fprintf(text, "Memory: %s for the communicator, %s for the buffers, %s for the collectives.\n",
				human.Bytes(m.Init), human.Bytes(m.Buffers), human.Bytes(m.Collectives))
		}
		t.writeRemarks(text, report)
		fmt.Fprintln(text, t.verdict(report))
	})
	return t.err
}

// Retract takes back a verdict.
func (t *Table) Retract() {
	if t.begun {
		t.Printf("%s after the measurements: see the error\n", t.paint(red, "FAILED"))
	}
}

// Remarks prints only the notes and findings.
func (t *Table) Remarks(report *result.Report) error {
	t.write(func(text *bytes.Buffer) { t.writeRemarks(text, report) })
	return t.err
}

func (t *Table) writeRemarks(text *bytes.Buffer, report *result.Report) {
	for _, note := range report.Notes {
		fmt.Fprintln(text, "note:", human.Line(note))
	}
	t.writeFindings(text, report)
}

func (t *Table) writeFindings(text *bytes.Buffer, report *result.Report) {
	for _, f := range report.Findings[t.findingsShown:] {
		colour := red
		if f.Severity == result.Warning {
			colour = yellow
		}
		fmt.Fprintf(text, "%s: %s\n", t.paint(colour, string(f.Severity)), human.Line(f.Message))
		if f.Fix != "" {
			fmt.Fprintf(text, "  fix: %s\n", human.Line(f.Fix))
		}
	}
	t.findingsShown = len(report.Findings)
}

func (t *Table) verdict(report *result.Report) string {
	if culprits := report.Culprits(); report.Status == result.Failed && len(culprits) > 0 {
		return t.paint(red, "FAILED") + ": see " + human.Line(human.List(culprits))
	} else if report.Status == result.Failed {
		return t.paint(red, "FAILED")
	} else if report.Status == result.Interrupted {
		return t.paint(yellow, "INTERRUPTED")
	}
	checked := 0
	for _, row := range report.Results {
		if row.Wrong != nil && !movesNothing(row) {
			checked++
		}
	}
	switch {
	case len(report.Results) == 0 || report.Check != nil:
		return t.paint(green, "PASSED")
	case checked == 0:
		return t.paint(yellow, "UNCHECKED") + ": it ran, but no result was verified"
	}
	return fmt.Sprintf("%s: %d of %s verified", t.paint(green, "PASSED"), checked, human.Count(len(report.Results), "result"))
}

// movesNothing is true of a size that was too small to share among the ranks.
func movesNothing(row result.Row) bool {
	return row.Bytes == 0 && row.Collective != plan.SignalBarrier.String()
}

// writePeaks gives each collective's best bandwidth and small-message latency, out of place.
func writePeaks(table *tabwriter.Writer, report *result.Report) {
	var names []string
	peaks, smallest := map[string]result.Row{}, map[string]result.Row{}
	for _, curve := range result.Curves(report.Results) {
		name := result.Series{Collective: curve.Collective, Root: result.NoRoot, Group: curve.Group}.String()
		for _, point := range curve.Points {
			row := point.Typical()
			if movesNothing(row) {
				continue
			}
			peak, seen := peaks[name]
			if !seen {
				names = append(names, name)
			}
			if !seen || !row.InPlace && row.AlgBW > peak.AlgBW {
				peaks[name] = row
			}
			if least, seen := smallest[name]; row.Bytes <= smallMessage && (!seen || row.Bytes < least.Bytes) {
				smallest[name] = row
			}
		}
	}
	for _, name := range names {
		fmt.Fprintf(table, "%s:", name)
		if peak := peaks[name]; peak.BusBW > 0 {
			fmt.Fprintf(table, "\tpeak busbw %s at %s", human.Bandwidth(peak.BusBW), human.Bytes(peak.Bytes))
		} else if peak.AlgBW > 0 {
			fmt.Fprintf(table, "\tpeak algbw %s at %s", human.Bandwidth(peak.AlgBW), human.Bytes(peak.Bytes))
		}
		if row, found := smallest[name]; found {
			fmt.Fprintf(table, "\tlatency %s at %s", human.Microseconds(row.TimeUS), human.Bytes(row.Bytes))
		}
		fmt.Fprintln(table)
	}
}
