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

// maxPrintedProblems keeps the problems of a large job to about a screen.
const maxPrintedProblems = 20

// Print writes a look for a person: the job's size, its communicators, its problems, and the fixes of the findings.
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

	lines := slices.Concat(problemLines(look.Problems), []string{explainMovement(look.Movement)}, fixes(findings))
	fmt.Fprintf(out, "\n%s\n\n", strings.Join(lines, "\n"))
}

// problemLines gives a line for each of the first problems, and an empty line after the last.
func problemLines(problems []result.RASProblem) []string {
	if len(problems) == 0 {
		return nil
	}

	var lines []string
	for _, problem := range problems[:min(len(problems), maxPrintedProblems)] {
		lines = append(lines, describe(problem))
	}
	if more := len(problems) - maxPrintedProblems; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, which --json lists", more))
	}
	return append(lines, "")
}

func explainMovement(movement result.Movement) string {
	switch movement {
	case result.Moving:
		return "MOVING: collectives were launched between two looks. Differing counts are normal in a live job."
	case result.Stuck:
		return "STUCK: ranks wait for others, and two looks show no movement."
	case result.Idle:
		return "IDLE: no rank is behind, and no collective was launched between two looks. " +
			"The ranks compute, use only sends or graphs, or all wait in one operation."
	}
	return "Movement is unknown: there were no counts to compare. In text, RAS gives them only where they differ."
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
