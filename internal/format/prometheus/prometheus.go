// Package prometheus writes a report as a file for node-exporter's textfile collector.
package prometheus

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Write gives gauges in base units. Each has the command and back end as labels, so that several files can sit in one folder.
func Write(out io.Writer, run *result.Report) error {
	g := &gauges{common: []any{"command", run.Command, "backend", run.Backend}, samples: map[metric][]string{}, seen: map[string]bool{}}
	g.outcome(run)
	g.results(run.Results)
	if run.Check != nil {
		g.check(run.Check)
	}
	if run.Soak != nil {
		g.soak(run.Soak)
	}
	buffer := bufio.NewWriter(out)
	for _, m := range g.order {
		fmt.Fprintf(buffer, "# HELP ncclrun_%s %s\n# TYPE ncclrun_%[1]s gauge\n%[3]s\n", m.name, m.help, strings.Join(g.samples[m], "\n"))
	}
	return buffer.Flush()
}

type metric struct{ name, help string }

type gauges struct {
	common  []any
	order   []metric
	samples map[metric][]string
	seen    map[string]bool
}

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// set takes labels as names and values in turn. The first value of a series stands, since a second would fail the scrape.
func (g *gauges) set(m metric, value float64, labels ...any) {
	labels = append(labels, g.common...)
	var pairs []string
	for i := 0; i < len(labels); i += 2 {
		pairs = append(pairs, labels[i].(string)+`="`+escape.Replace(strings.ToValidUTF8(fmt.Sprint(labels[i+1]), "\uFFFD"))+`"`)
	}
	series := fmt.Sprintf("ncclrun_%s{%s}", m.name, strings.Join(pairs, ","))
	if g.seen[series] {
		return
	}
	if g.samples[m] == nil {
		g.order = append(g.order, m)
	}
	g.seen[series], g.samples[m] = true, append(g.samples[m], series+" "+strconv.FormatFloat(value, 'g', -1, 64))
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
