package ras

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxPrintedLines keeps each list about a large job to about a screen.
const maxPrintedLines = 20

// Print writes a look for a person: the job's size, its communicators, its problems, and the verdict.
func Print(out io.Writer, look *Look, findings []result.Finding) {
	fmt.Fprintf(out, "%s  job at %s: NCCL %s, %s, %s, %s\n\n",
		time.Now().Format(time.TimeOnly), look.Address, printable(look.NCCL),
		human.Count(look.Nodes, "node"), processes(look.Processes), human.Count(look.GPUs, "GPU"))

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Communicators\tRanks each\tNodes each\tState\tErrors")
	for _, g := range look.Groups {
		fmt.Fprintf(table, "%d\t%d\t%d\t%s\t%s\n", g.Count, g.Ranks, g.Nodes, g.State, g.Errors)
	}
	_ = table.Flush()

	lines := slices.Concat(problemLines(look.Problems), verdictLines(look, findings))
	fmt.Fprintf(out, "\n%s\n\n", strings.Join(lines, "\n"))
}

// problemLines gives a line for each of the first problems, and an empty line after the last.
func problemLines(problems []result.RASProblem) []string {
	if len(problems) == 0 {
		return nil
	}

	var lines []string
	for _, problem := range problems {
		lines = append(lines, describe(problem))
	}
	return append(abridge(lines), "")
}

func explainMovement(look *Look) string {
	switch {
	case look.Movement == result.Moving && look.Basis == result.ByRecordings:
		return "MOVING: the recorder saw operations launched or finished between two looks, which RAS does not count."
	case look.Movement == result.Moving:
		return "MOVING: collectives were launched between two looks. Differing counts are normal in a live job."
	case look.Movement == result.Stuck:
		return "STUCK: ranks wait for others, and two looks show no movement."
	case look.Movement == result.Idle:
		return "IDLE: by the recorder, no rank launched anything between two looks, and nothing is unfinished."
	case look.Basis == result.ByRecordings:
		return "UNKNOWN: ranks wait, but by the recorder not much longer than is usual in this job."
	case look.Format == formatText:
		return "UNKNOWN: no count grew between two looks, but in text RAS gives them only where they differ."
	}
	return "UNKNOWN: no count grew between two looks. RAS counts no sends, graph replays or completions, " +
		"so the job may be at work, idle or hung."
}

// verdictLines says how the job moves, who holds it up, and what to do.
func verdictLines(look *Look, findings []result.Finding) []string {
	var waits []string
	for _, f := range findings {
		if f.Kind == KindStuck || f.Kind == KindBehind {
			waits = append(waits, "  "+printable(f.Message))
		}
	}

	advice := fixes(findings)
	if look.Movement == result.Unknown && look.Basis == result.ByCounts && !slices.Contains(advice, unseenFix) {
		advice = append(advice, unseenFix)
	}
	return slices.Concat([]string{explainMovement(look)}, abridge(waits), advice)
}

// abridge keeps the first lines, and says how many more there are.
func abridge(lines []string) []string {
	if more := len(lines) - maxPrintedLines; more > 0 {
		return append(lines[:maxPrintedLines], fmt.Sprintf("and %d more, which --json lists", more))
	}
	return lines
}

// fixes gives each different fix of the findings once.
func fixes(findings []result.Finding) []string {
	var all []string
	for _, f := range findings {
		if f.Fix != "" && !slices.Contains(all, f.Fix) {
			all = append(all, f.Fix)
		}
	}
	return all
}
