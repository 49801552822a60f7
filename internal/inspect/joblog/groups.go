package joblog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// operations has our names for PyTorch's collectives. A batch of sends and receives is COALESCED, and is not here.
var operations = map[string]string{
	"ALLREDUCE":            activity.AllReduce,
	"ALLGATHER":            activity.AllGather,
	"_ALLGATHER_BASE":      activity.AllGather,
	"REDUCE_SCATTER":       activity.ReduceScatter,
	"_REDUCE_SCATTER_BASE": activity.ReduceScatter,
	"BROADCAST":            activity.Broadcast,
	"REDUCE":               activity.Reduce,
	"ALLTOALL":             activity.AllToAll,
	"ALLTOALL_BASE":        activity.AllToAll,
	"GATHER":               activity.Gather,
	"SCATTER":              activity.Scatter,
	"BARRIER":              activity.Barrier,
}

func isCollective(operation string) bool { return operations[operation] != "" }

func operationName(operation string) string {
	if operation == "COALESCED" {
		return "batch"
	}
	return cmp.Or(operations[operation], strings.ToLower(operation))
}

// group is a process group in which some rank's operation failed.
type group struct {
	name string
	// named is false for the failures whose group no line gives, and where two ranks claim one place in it.
	named bool
	// failures has one event for each rank. counts has each rank's progress, whether it failed there or not.
	failures []*event
	counts   map[int]*event
}

// groupsOf gives each failed operation of a known rank to the group whose line has the same rank and number.
func (f *failure) groupsOf(failures []*event) []*group {
	type failedWork struct{ rank, sequence int }
	var names agreed[failedWork, string]
	counts := map[string]map[int]*event{}
	for _, e := range ofKind(f.events, progress) {
		if e.rank == unknown {
			continue
		}
		names.add(failedWork{e.rank, e.work.sequence}, e.work.group)
		if counts[e.work.group] == nil {
			counts[e.work.group] = map[int]*event{}
		}
		counts[e.work.group][e.rank] = e
	}

	nameOf := func(e *event) string { return names.values[failedWork{e.rank, e.work.sequence}] }
	failures = where(failures, func(e *event) bool { return e.work != nil && e.rank != unknown && e.work.sequence > 0 })
	var groups []*group
	for _, events := range grouping.By(failures, nameOf) {
		g := &group{name: nameOf(events[0])}
		g.counts = counts[g.name]
		for _, ofRank := range grouping.By(events, func(e *event) int { return e.rank }) {
			g.failures = append(g.failures, ofRank[0])
		}
		// Older releases print a number that each process gives its groups, which several groups share.
		g.named = g.name != "" && g.hasDistinctPlaces() && (g.counts[events[0].rank].work.shared || g.isInOrder())
		groups = append(groups, g)
	}
	return groups
}

func (g *group) hasDistinctPlaces() bool {
	return len(grouping.By(g.failures, g.placeOf)) == len(g.failures)
}

// placeOf is for a failure in a group that has a name.
func (g *group) placeOf(e *event) int { return g.counts[e.rank].work.place }

// isInOrder reports whether every rank's place in the group is its rank in the job, as in a group of all ranks.
func (g *group) isInOrder() bool {
	return !slices.ContainsFunc(g.failures, func(e *event) bool { return g.placeOf(e) != e.rank })
}

func (g *group) title() string {
	switch {
	case !g.named:
		return "their groups"
	case g.name == defaultGroup:
		return "the default group"
	}
	if description := g.counts[g.failures[0].rank].work.description; description != "" && description != "undefined" {
		return fmt.Sprintf("group %s (%s)", g.name, description)
	}
	return "group " + g.name
}

// behind gives the ranks that say they had not launched the first operation in which another timed out. It leaves out
// those that are known to have waited, which are sorted.
func (g *group) behind(waited []int) []int {
	if !g.named || slices.ContainsFunc(g.failures, func(e *event) bool { return !isCollective(e.work.operation) }) {
		return nil
	}
	first := slices.MinFunc(g.failures, func(a, b *event) int { return a.work.sequence - b.work.sequence })
	var ranks []int
	for _, rank := range slices.Sorted(maps.Keys(g.counts)) {
		if w := g.counts[rank].work; w.enqueued < first.work.sequence && w.enqueued == w.completed {
			ranks = append(ranks, rank)
		}
	}
	return grouping.Without(ranks, waited)
}

// describe says in a few sentences who waited in what.
func (g *group) describe(waited []int) []string {
	const maxSteps = 2
	var sentences []string
	steps := grouping.By(g.failures, func(e *event) int { return e.work.sequence })
	for _, step := range steps[:min(len(steps), maxSteps)] {
		sentences = append(sentences, sentence(fmt.Sprintf("%s waited in %s %d of %s",
			human.Ranks(ranksOf(step)), operationName(step[0].work.operation), step[0].work.sequence, g.title())))
	}
	if behind := g.behind(waited); len(behind) > 0 {
		sentences = append(sentences, sentence(fmt.Sprintf("%s had not launched that far (%s)",
			human.Ranks(behind), g.counts[behind[0]].position())))
	}
	return sentences
}
