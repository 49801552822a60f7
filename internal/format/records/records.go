// Package records writes a report for other programs to read.
package records

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// JSON writes the whole report.
func JSON(out io.Writer, report *result.Report) error {
	encoder := json.NewEncoder(out)
	if len(report.Ranks) <= 1024 { // no one reads a larger one by eye, and indenting triples its cost
		encoder.SetIndent("", " ")
	}
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

// CSV writes a line for each row or, of a check, for each score.
func CSV(out io.Writer, report *result.Report) error {
	w := csv.NewWriter(out)
	line := func(cells ...any) {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			text, isText := cell.(string)
			if !isText {
				text = fmt.Sprint(cell)
			} else if text != "" && strings.ContainsAny(text[:1], "=+-@\t\r") {
				text = "'" + text // or a spreadsheet would take it for a formula
			}
			texts[i] = text
		}
		_ = w.Write(texts) // Error has it
	}
	if report.Check != nil {
		line("backend", "stage", "rail", "host", "ranks", "bandwidth", "latency_us", "reference", "grade")
		for _, stage := range report.Check.Stages {
			for _, s := range stage.Scores {
				line(report.Backend, stage.Name, stage.Rail, s.Host, strings.Trim(fmt.Sprint(s.Ranks), "[]"), s.Bandwidth, s.LatencyUS, s.Reference, s.Grade)
			}
		}
		w.Flush()
		return w.Error()
	}
	line("backend", "shared_gpu", "collective", "bytes", "count", "type", "op", "root", "group", "cycle", "in_place",
		"time_us", "fastest_rank_us", "slowest_rank_us", "algbw", "busbw", "wrong", "algorithm", "protocol", "channels")
	for _, r := range report.Results {
		var wrong, channels any = "", ""
		if r.Wrong != nil {
			wrong = *r.Wrong
		}
		if r.Channels > 0 {
			channels = r.Channels
		}
		line(report.Backend, report.SharedGPU, r.Collective, r.Bytes, r.Count, r.Type, r.Op, r.Root, r.Group, r.Cycle, r.InPlace,
			r.TimeUS, r.FastestUS, r.SlowestUS, r.AlgBW, r.BusBW, wrong, r.Algorithm, r.Protocol, channels)
	}
	w.Flush()
	return w.Error()
}

// A name that a shell or SLURM's host lists would read as something else is left out.
var plainHost = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// Exclude writes the hosts at fault as sbatch --exclude takes them.
func Exclude(out io.Writer, report *result.Report) error {
	var hosts, odd []string
	for _, host := range report.Culprits() {
		if plainHost.MatchString(host) {
			hosts = append(hosts, host)
		} else {
			odd = append(odd, fmt.Sprintf("%q", host))
		}
	}
	if len(odd) > 0 {
		report.Note("The exclude file leaves out " + human.List(odd) + ", which SLURM would not read as a name.")
	}
	if len(hosts) == 0 {
		return nil
	}
	_, err := fmt.Fprintln(out, strings.Join(hosts, ","))
	return err
}
