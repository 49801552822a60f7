package ras

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Status looks at the job twice, prints how it is, and records that in report.
// With watch it goes on, until the job or ctx ends; the report then holds the last look.
func Status(ctx context.Context, c *Client, interval time.Duration, watch bool, out io.Writer, report *result.Report) error {
	before, err := c.Look(ctx)
	if err != nil {
		return err
	}
	for judged := false; !judged || watch; judged = true {
		since := time.Now()
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
		now, err := c.Look(ctx)
		if err != nil && !judged {
			report.RAS = &before.RAS
			write(out, before, nil)
		}
		switch {
		case errors.Is(err, ErrNoJob), err != nil && ctx.Err() == nil && c.ended(ctx):
			report.Note("The job ended while it was watched.")
			_, err = fmt.Fprintln(out, "The job has ended.")
			return err
		case err != nil && judged && ctx.Err() != nil:
			return nil //nolint:nilerr // being told to stop is how a watch ends
		case err != nil:
			return err
		}
		report.RAS, report.Findings = &now.RAS, append(report.Findings[:0], Judge(before, now, time.Since(since))...)
		write(out, now, report.Findings)
		before = now
	}
	return nil
}

// ended tells a reply that the job's end cut off from one that is bad.
func (c *Client) ended(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	time.Sleep(4 * retryEvery)
	s, err := c.connect(ctx)
	if err == nil {
		_ = s.Close()
	}
	return errors.Is(err, ErrNoJob)
}

var verdicts = map[result.Movement]string{
	result.Moving:  "MOVING: collectives were launched between two looks. Differing counts are normal in a live job.",
	result.Stuck:   "STUCK: ranks wait for others, and two looks show no movement.",
	result.Idle:    "IDLE: no rank is behind, and no collective was launched between two looks. The ranks compute, use only sends or graphs, or all wait in one operation.",
	result.Unknown: "Movement is unknown: there were no counts to compare. In text, RAS gives them only where they differ.",
}

const mostLines = 20

func write(out io.Writer, look *Look, findings []result.Finding) {
	fmt.Fprintf(out, "%s  job at %s: NCCL %s, %s, %s, %s\n\n", time.Now().Format(time.TimeOnly), look.Address, printable(look.NCCL),
		human.Count(look.Nodes, "node"), processes(look.Processes), human.Count(look.GPUs, "GPU"))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Communicators\tRanks each\tNodes each\tState\tErrors")
	for _, g := range look.Groups {
		fmt.Fprintf(table, "%d\t%d\t%d\t%s\t%s\n", g.Count, g.Ranks, g.Nodes, g.State, g.Errors)
	}
	_ = table.Flush()
	lines := []string{""}
	for _, problem := range look.Problems[:min(len(look.Problems), mostLines)] {
		lines = append(lines, describe(problem))
	}
	if more := len(look.Problems) - mostLines; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, which --json lists", more))
	}
	if len(look.Problems) > 0 {
		lines = append(lines, "")
	}
	lines = append(lines, verdicts[look.Movement])
	said := map[string]bool{"": true}
	for _, f := range findings {
		if !said[f.Fix] {
			said[f.Fix], lines = true, append(lines, f.Fix)
		}
	}
	fmt.Fprintln(out, strings.Join(lines, "\n")+"\n")
}
