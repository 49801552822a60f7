// Package prometheus writes a report as a file for node-exporter's textfile collector.
package prometheus

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Write writes a report as gauges in base units.
// Each has the command and the back end as labels, so that the files of several runs can share one folder.
func Write(out io.Writer, run *result.Report) error {
	g := &gauges{
		commonPairs: labelPairs([]any{"command", run.Command, "backend", run.Backend}),
		samples:     map[metric][]string{},
		seen:        map[string]bool{},
	}
	g.addOutcome(run)
	g.addFindings(run)
	g.addParts(run)
	g.addRows(run.Results)
	if run.Check != nil {
		g.addCheck(run.Check)
	}
	if run.Soak != nil {
		g.addSoak(run.Soak)
	}
	if run.Explain != nil {
		g.addExplanation(run.Explain)
	}
	return g.write(out)
}

// namePrefix starts the name of every metric.
const namePrefix = "ncclrun_"

type metric struct{ name, help string }

// gauges collects samples by metric, since the format needs all the lines of a metric together.
type gauges struct {
	commonPairs []string
	metrics     []metric            // in the order of their first samples
	samples     map[metric][]string // each is a line of the file
	seen        map[string]bool     // the series, which are names with labels, that have a sample
}

// set adds a sample. Labels are alternating names and values.
// Only the first sample of a series is kept, since a second one would fail the whole scrape.
func (g *gauges) set(m metric, value float64, labels ...any) {
	series := namePrefix + m.name + "{" + strings.Join(append(labelPairs(labels), g.commonPairs...), ",") + "}"
	if g.seen[series] {
		return
	}
	g.seen[series] = true

	if g.samples[m] == nil {
		g.metrics = append(g.metrics, m)
	}
	g.samples[m] = append(g.samples[m], series+" "+strconv.FormatFloat(value, 'g', -1, 64))
}

// labelPairs gives name="value" for each of some alternating names and values.
func labelPairs(labels []any) []string {
	pairs := make([]string, 0, len(labels))
	for label := range slices.Chunk(labels, 2) {
		name, _ := label[0].(string) // Names are constants.
		pairs = append(pairs, name+`="`+escapeLabel(label[1])+`"`)
	}
	return pairs
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func escapeLabel(value any) string {
	return labelEscaper.Replace(strings.ToValidUTF8(fmt.Sprint(value), "\uFFFD"))
}

func (g *gauges) write(out io.Writer) error {
	buffer := bufio.NewWriter(out)
	for _, m := range g.metrics {
		fmt.Fprintf(buffer, "# HELP %s%s %s\n", namePrefix, m.name, m.help)
		fmt.Fprintf(buffer, "# TYPE %s%s gauge\n", namePrefix, m.name)
		fmt.Fprintln(buffer, strings.Join(g.samples[m], "\n"))
	}
	return buffer.Flush()
}
