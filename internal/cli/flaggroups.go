package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// commonHeading is over the first group of every subcommand. That group has the flags that the subcommand names as
// common, and those that are under no other heading. So a subcommand's own flags need no entry here.
const commonHeading = "Common flags"

// flagHeadings are the headings that follow it, in order. Each has the long names of its flags, or their prefix.
var flagHeadings = []struct {
	heading string
	names   []string
	prefix  string
}{
	{heading: "Lists of hosts for a scheduler", names: []string{"exclude-file", "healthy-file", "reasons-file"}},
	{heading: "Sizes and data", names: []string{
		"minbytes", "maxbytes", "stepbytes", "stepfactor", "datatype", "op", "root", "unalign",
	}},
	{heading: "Timing and verification", names: []string{
		"iters", "warmup_iters", "agg_iters", "check", "run_cycles", "average", "cudagraph", "blocking",
		"per_iter_timing", "per_iter_skip", "precision", "time-budget",
	}},
	{heading: "What passes", names: []string{
		"expect", "oversubscription", "min-busbw", "baseline", "tolerance", "allow-different",
	}},
	{heading: "Output", names: []string{
		"format", "report_cputime", "report_timestamps", "memory", "json", "csv", "prometheus", "output_file",
	}},
	{heading: "GPUs and NCCL", names: []string{
		"ngpus", "nthreads", "share-gpu", "parallel_init", "stream_null", "local_register", "cta_policy",
		"device_implementation", "device_cta_count", "backend", "nccl-lib", "plugin",
	}},
	{heading: "How the ranks meet", names: joinFlagNames()},
	{heading: "Logs and traces", names: []string{"trace", "trace-summary", "log-level", "log-format"}},
	{heading: "Settings of the communicator", prefix: "comm-"},
}

// flagGroup is the flags that the help and the manual page show under one heading.
type flagGroup struct {
	heading string
	flags   *pflag.FlagSet
}

// groupFlags puts each flag into one group, in the order of their definition. It leaves out the empty groups.
func (c subcommand) groupFlags(flags *pflag.FlagSet) []flagGroup {
	headings := []string{commonHeading}
	for _, h := range flagHeadings {
		headings = append(headings, h.heading)
	}

	var groups []flagGroup
	for _, heading := range headings {
		members := pflag.NewFlagSet(heading, pflag.ContinueOnError)
		members.SortFlags = false
		flags.VisitAll(func(flag *pflag.Flag) {
			if c.headingOf(flag.Name) == heading {
				members.AddFlag(flag)
			}
		})
		if members.HasFlags() {
			groups = append(groups, flagGroup{heading: heading, flags: members})
		}
	}
	return groups
}

func (c subcommand) headingOf(flag string) string {
	if slices.Contains(c.common, flag) {
		return commonHeading
	}
	for _, h := range flagHeadings {
		if slices.Contains(h.names, flag) || h.prefix != "" && strings.HasPrefix(flag, h.prefix) {
			return h.heading
		}
	}
	return commonHeading
}
