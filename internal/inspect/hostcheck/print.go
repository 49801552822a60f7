package hostcheck

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// fewHosts is how many are shown in full unasked.
const fewHosts = 4

// Print writes the exam for a person. Of many hosts it shows the first, and a line for each topic, unless all is set.
func (e *Exam) Print(out io.Writer, all bool) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	shown := e.Hosts
	if !all && len(shown) > fewHosts {
		shown = shown[:1]
	}
	for _, host := range shown {
		printHost(table, host)
	}
	if len(shown) < len(e.Hosts) {
		e.printTopics(table)
	}
	_ = table.Flush() // to memory
	counts := map[result.Severity]int{}
	for _, f := range e.Findings {
		counts[f.Severity]++
		fmt.Fprintf(&text, "%s: %s\n  fix: %s\n\n", f.Severity, f.Message, f.Fix)
	}
	for _, sentence := range e.Unchecked {
		fmt.Fprintln(&text, sentence)
	}
	fmt.Fprintf(&text, "%s and %s on %s.\n", human.Count(counts[result.Error], "error"), human.Count(counts[result.Warning], "warning"), human.Count(len(e.Hosts), "host"))
	_, err := text.WriteTo(out)
	return err
}

func printHost(table io.Writer, host result.ExaminedHost) {
	fmt.Fprintf(table, "%s (%s)\n", host.Name, human.Ranks(host.Ranks))
	for _, check := range host.Checks {
		if check.Ranks != nil {
			check.Text = human.Ranks(check.Ranks) + ": " + check.Text
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", check.Outcome, check.Topic, check.Text)
	}
	if len(host.Settings) > 0 {
		fmt.Fprintf(table, "\n  NCCL's settings on rank %d\n", host.Ranks[0])
	}
	for _, setting := range host.Settings {
		if strings.ContainsFunc(setting.Value, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			setting.Value = strconv.Quote(setting.Value)
		}
		fmt.Fprintf(table, "    %s=%s\t%s\n", setting.Name, setting.Value, setting.Source)
	}
	fmt.Fprintln(table)
}

func (e *Exam) printTopics(table io.Writer) {
	fmt.Fprintf(table, "All %d hosts (--all shows each)\n", len(e.Hosts))
	for _, topic := range topics {
		hosts := map[result.Outcome][]string{}
		for _, host := range e.Hosts {
			var outcome result.Outcome
			for _, check := range host.Checks {
				if check.Topic == topic {
					outcome = worse(outcome, check.Outcome)
				}
			}
			hosts[outcome] = append(hosts[outcome], host.Name)
		}
		var parts []string
		for _, outcome := range outcomes {
			if names := hosts[outcome]; 2*len(names) > len(e.Hosts) {
				parts = append(parts, fmt.Sprintf("%s on %d", outcome, len(names)))
			} else if len(names) > 0 {
				parts = append(parts, fmt.Sprintf("%s on %s", outcome, human.List(names)))
			}
		}
		fmt.Fprintf(table, "  %s\t%s\n", topic, strings.Join(parts, "; "))
	}
	fmt.Fprintln(table)
}
