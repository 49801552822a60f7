package records

import (
	"encoding/csv"
	"fmt"
	"io"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// CSV writes a line for each score of a check, or for each row of any other report.
func CSV(out io.Writer, report *result.Report) error {
	w := csv.NewWriter(out)
	if report.Check != nil {
		writeScores(w, report)
	} else {
		writeRows(w, report)
	}
	w.Flush()
	return w.Error()
}

func writeScores(w *csv.Writer, report *result.Report) {
	writeLine(w,
		"backend", "stage", "rail", "host", "ranks",
		"bandwidth", "latency_us", "reference", "grade", "network", "nics")

	for _, stage := range report.Check.Stages {
		for _, score := range stage.Scores {
			ranks := strings.Trim(fmt.Sprint(score.Ranks), "[]")
			writeLine(w,
				report.Backend, stage.Name, stage.Rail, score.Host, ranks,
				score.Bandwidth, score.LatencyUS, score.Reference, score.Grade,
				score.Network, strings.Join(score.NICs, " "))
		}
	}
}

func writeRows(w *csv.Writer, report *result.Report) {
	isAuto := report.Settings != nil && report.Settings.IsAuto()
	heading := []any{
		"backend", "shared_gpu",
		"collective", "bytes", "count", "type", "op", "root", "group", "cycle", "in_place",
		"time_us", "fastest_rank_us", "slowest_rank_us", "algbw", "busbw",
		"wrong", "algorithm", "protocol", "channels",
	}
	if isAuto {
		heading = append(heading, "iterations", "interval_us")
	}
	writeLine(w, heading...)

	for _, r := range report.Results {
		// A cell is empty where the value is not known.
		var wrong, channels any = "", ""
		if r.Wrong != nil {
			wrong = *r.Wrong
		}
		if r.Channels > 0 {
			channels = r.Channels
		}

		cells := []any{
			report.Backend, report.SharedGPU,
			r.Collective, r.Bytes, r.Count, r.Type, r.Op, r.Root, r.Group, r.Cycle, r.InPlace,
			r.TimeUS, r.FastestUS, r.SlowestUS, r.AlgBW, r.BusBW,
			wrong, r.Algorithm, r.Protocol, channels,
		}
		if isAuto {
			cells = append(cells, r.Iterations, r.IntervalUS)
		}
		writeLine(w, cells...)
	}
}

func writeLine(w *csv.Writer, cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = formatCell(cell)
	}
	_ = w.Write(texts) // The writer keeps the error, and CSV returns it at the end.
}

// formatCell puts an apostrophe before text that a spreadsheet would take for a formula.
func formatCell(cell any) string {
	text, isText := cell.(string)
	if !isText {
		return fmt.Sprint(cell)
	}
	if text != "" && strings.ContainsAny(text[:1], "=+-@\t\r") {
		return "'" + text
	}
	return text
}
