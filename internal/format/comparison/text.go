package comparison

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// Summary counts the verdicts, and states the rule that gave them.
func (c *Comparison) Summary() string {
	var counts, rules []string
	for _, verdict := range []Verdict{Slower, Faster, Noisy, Same} {
		if n := len(c.With(verdict)); n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", verdict))
		}
	}
	seen := map[bool]bool{}
	for _, l := range c.Lines {
		if seen[l.Tested] {
			continue
		}
		seen[l.Tested] = true
		rule := "too few samples to measure noise, so by a tolerance of "
		if l.Tested {
			rule = "tested against noise, corrected for the number of cases, with a tolerance of "
		}
		rules = append(rules, rule+human.Percent(l.Tolerance))
	}
	return fmt.Sprintf("%s against %s: %s (%s)", human.Count(len(c.Lines), "case"), c.Before, strings.Join(counts, ", "), strings.Join(rules, "; others "))
}

// Print writes a table for each series, what differed in the set-up, and the summary.
func (c *Comparison) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "A: %s\nB: %s\n", human.Line(c.Before), human.Line(c.After))
	for i, l := range c.Lines {
		if i == 0 || l.Series != c.Lines[i-1].Series {
			fmt.Fprintf(table, "\n%s\nsize\tA time\tB time\tA busbw\tB busbw\tsamples\tspeed\t\n", human.Line(l.Series))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d+%d\t%s\t", human.Bytes(l.Bytes), l.Before.time(), l.After.time(),
			l.Before.rate(), l.After.rate(), l.Before.Samples, l.After.Samples, change(l.Change))
		if l.Verdict != Same {
			fmt.Fprint(table, "  ", l.Verdict)
		}
		fmt.Fprintln(table)
	}
	if len(c.Differences) > 0 {
		fmt.Fprintln(table, "\nThe set-up differs:")
	} else {
		fmt.Fprintln(table, "\nThe set-up is the same, as far as both files record it.")
	}
	for _, d := range c.Differences {
		fmt.Fprintln(table, " ", human.Line(d.What+": "+d.Before+" -> "+d.After))
	}
	fmt.Fprintf(table, "\n%s\n", human.Line(c.Summary()))
	return table.Flush()
}

func (s Side) time() string {
	if s.Samples == 1 {
		return human.Microseconds(s.TimeUS)
	}
	return fmt.Sprintf("%s ±%2.0f%%", human.Microseconds(s.TimeUS), 100*s.Spread)
}

func (s Side) rate() string {
	if s.BusBW == 0 {
		return "-"
	}
	return human.Bandwidth(s.BusBW)
}
