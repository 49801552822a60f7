package comparison

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// String says how much was compared, as in "compared 2 of the baseline's 6 cases, and 2 of the run's 2".
func (c Coverage) String() string {
	return fmt.Sprintf("compared %d of the baseline's %s, and %d of the run's %d",
		c.Compared, human.Count(c.Before, "case"), c.Compared, c.After)
}

// Summary counts the verdicts, states the rules that gave them, and says how much they cover.
func (c *Comparison) Summary() string {
	if len(c.Lines) == 0 {
		return fmt.Sprintf("no case was held to %s: %s", c.Before, c.Coverage)
	}

	var counts []string
	for _, verdict := range []Verdict{Slower, Faster, Noisy, Same} {
		if n := len(c.With(verdict)); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, verdict))
		}
	}

	var rules []string
	for _, line := range c.Lines {
		if rule := line.rule(); !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return fmt.Sprintf("%s against %s: %s (%s); %s", human.Count(len(c.Lines), "case"), c.Before,
		strings.Join(counts, ", "), strings.Join(rules, "; others "), c.Coverage)
}

// rule says how a line got its verdict.
func (l *Line) rule() string {
	tolerance := human.Percent(l.Tolerance)
	if l.Tested {
		return "tested against noise, corrected for the number of cases, with a tolerance of " + tolerance
	}
	return "too few samples to measure noise, so by a tolerance of " + tolerance
}

// Print writes a table for each series, what differed in the set-up, and the summary.
func (c *Comparison) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "A: %s\nB: %s\n", human.Line(c.Before), human.Line(c.After))
	for i, line := range c.Lines {
		if i == 0 || line.Series != c.Lines[i-1].Series {
			fmt.Fprintf(table, "\n%s\n", human.Line(line.Series))
			fmt.Fprintln(table, "size\tA time\tB time\tA busbw\tB busbw\tsamples\tspeed\t")
		}
		line.write(table)
	}

	if len(c.Differences) > 0 {
		fmt.Fprintln(table, "\nThe set-up differs:")
	} else {
		fmt.Fprintln(table, "\nThe set-up is the same, as far as both files record it.")
	}
	for _, d := range c.Differences {
		fmt.Fprintf(table, "  %s\n", human.Line(d.What+": "+d.Before+" -> "+d.After))
	}

	fmt.Fprintf(table, "\n%s\n", human.Line(c.Summary()))
	return table.Flush()
}

func (l *Line) write(table io.Writer) {
	fmt.Fprintf(table, "%s\t", human.Bytes(l.Bytes))
	fmt.Fprintf(table, "%s\t%s\t", l.Before.formatTime(), l.After.formatTime())
	fmt.Fprintf(table, "%s\t%s\t", l.Before.formatBusBW(), l.After.formatBusBW())
	fmt.Fprintf(table, "%d+%d\t%s\t", l.Before.Samples, l.After.Samples, formatChange(l.Change))
	if l.Verdict != Same {
		fmt.Fprintf(table, "  %s", l.Verdict)
	}
	fmt.Fprintln(table)
}

func (s Side) formatTime() string {
	if s.Samples == 1 {
		return human.Microseconds(s.TimeUS)
	}
	return fmt.Sprintf("%s ±%2.0f%%", human.Microseconds(s.TimeUS), 100*s.Spread)
}

func (s Side) formatBusBW() string {
	if s.BusBW == 0 {
		return "-"
	}
	return human.Bandwidth(s.BusBW)
}

func formatChange(fraction float64) string { return fmt.Sprintf("%+.1f%%", 100*fraction) }
