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

// fewHosts is the most hosts that are all shown in full without being asked for.
const fewHosts = 4

// Print writes the exam for a person. Of many hosts it shows only the first, and then a line for each topic that sums
// up the rest, unless all is set.
func (e *Exam) Print(out io.Writer, all bool) error {
	var text bytes.Buffer

	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if all || len(e.Hosts) <= fewHosts {
		for _, host := range e.Hosts {
			printHost(table, host)
		}
	} else {
		printHost(table, e.Hosts[0])
		printTopics(table, e.Hosts)
	}
	_ = table.Flush() // Writing to memory cannot fail.
	e.printFindings(&text)

	_, err := text.WriteTo(out)
	return err
}

func (e *Exam) printFindings(out io.Writer) {
	counts := map[result.Severity]int{}
	for _, f := range e.Findings {
		counts[f.Severity]++
		fmt.Fprintf(out, "%s: %s\n  fix: %s\n\n", f.Severity, f.Message, f.Fix)
	}
	for _, sentence := range e.Unchecked {
		fmt.Fprintln(out, sentence)
	}

	errors := human.Count(counts[result.Error], "error")
	warnings := human.Count(counts[result.Warning], "warning")
	fmt.Fprintf(out, "%s and %s on %s.\n", errors, warnings, human.Count(len(e.Hosts), "host"))
}

func printHost(table io.Writer, host result.ExaminedHost) {
	fmt.Fprintf(table, "%s (%s)\n", host.Name, human.Ranks(host.Ranks))
	for _, check := range host.Checks {
		text := check.Text
		if check.Ranks != nil {
			text = human.Ranks(check.Ranks) + ": " + text
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", check.Outcome, check.Topic, text)
	}

	if len(host.Settings) > 0 {
		fmt.Fprintf(table, "\n  NCCL's settings on rank %d\n", host.Ranks[0])
	}
	for _, setting := range host.Settings {
		fmt.Fprintf(table, "    %s=%s\t%s\n", setting.Name, quoteIfUnclear(setting.Value), setting.Source)
	}
	fmt.Fprintln(table)
}

// quoteIfUnclear quotes a value with a space or control character in it, which a reader would otherwise miss.
func quoteIfUnclear(value string) string {
	if strings.ContainsFunc(value, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return strconv.Quote(value)
	}
	return value
}

func printTopics(table io.Writer, hosts []result.ExaminedHost) {
	fmt.Fprintf(table, "All %d hosts (--all shows each)\n", len(hosts))
	for _, topic := range topics {
		fmt.Fprintf(table, "  %s\t%s\n", topic, summarizeTopic(topic, hosts))
	}
	fmt.Fprintln(table)
}

// summarizeTopic says which hosts had each outcome of a topic. It only counts those of an outcome that most had.
func summarizeTopic(topic string, hosts []result.ExaminedHost) string {
	hostsWith := map[result.Outcome][]string{}
	for _, host := range hosts {
		outcome := worstOutcome(host, topic)
		hostsWith[outcome] = append(hostsWith[outcome], host.Name)
	}

	var parts []string
	for _, outcome := range outcomes {
		names := hostsWith[outcome]
		switch {
		case 2*len(names) > len(hosts):
			parts = append(parts, fmt.Sprintf("%s on %d", outcome, len(names)))
		case len(names) > 0:
			parts = append(parts, fmt.Sprintf("%s on %s", outcome, human.List(names)))
		}
	}
	return strings.Join(parts, "; ")
}

// worstOutcome gives the worst that any rank of a host had for a topic.
func worstOutcome(host result.ExaminedHost, topic string) result.Outcome {
	var worst result.Outcome
	for _, check := range host.Checks {
		if check.Topic == topic {
			worst = worse(worst, check.Outcome)
		}
	}
	return worst
}
