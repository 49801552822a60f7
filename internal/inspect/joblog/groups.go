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
	return cmp.Or(operations[operation], strings.ToLower(operation))
}

// group is a process group in which some rank timed out.
type group struct {
	name string
	// named is false for the timeouts whose group no line gives, and where two ranks claim one place in it.
	named bool
	// timeouts has one event for each rank. counts has each rank's progress, whether it timed out or not.
	timeouts []*event
	counts   map[int]*event
}

// groups gives each timeout of a known rank to the group whose line has the same rank, place and operation.
func (f *failure) groups() []*group {
	type failedWork struct{ rank, place, sequence int }
	var names agreed[failedWork, string]
	counts := map[string]map[int]*event{}
	for _, e := range ofKind(f.events, progress) {
		if e.rank == unknown {
			continue
		}
		names.add(failedWork{e.rank, e.work.place, e.work.sequence}, e.work.group)
		if counts[e.work.group] == nil {
			counts[e.work.group] = map[int]*event{}
		}
		counts[e.work.group][e.rank] = e
	}

	nameOf := func(e *event) string { return names.values[failedWork{e.rank, e.work.place, e.work.sequence}] }
	timeouts := where(ofKind(f.events, timedOut), func(e *event) bool {
		return e.work != nil && e.rank != unknown && e.work.sequence > 0
	})
	var groups []*group
	for _, events := range grouping.By(timeouts, nameOf) {
		g := &group{name: nameOf(events[0])}
		g.counts = counts[g.name]
		var holders agreed[int, int]
		for _, ofRank := range grouping.By(events, func(e *event) int { return e.rank }) {
			g.timeouts = append(g.timeouts, ofRank[0])
			holders.add(ofRank[0].work.place, ofRank[0].rank)
		}
		// Older releases print a number that each process gives its groups, which several groups share.
		g.named = g.name != "" && len(holders.disputed) == 0 && (g.counts[events[0].rank].work.shared || g.isInOrder())
		groups = append(groups, g)
	}
	return groups
}

// isInOrder reports whether every rank's place in the group is its rank in the job, as in a group of all ranks.
func (g *group) isInOrder() bool {
	return !slices.ContainsFunc(g.timeouts, func(e *event) bool { return e.work.place != e.rank })
}

func (g *group) title() string {
	switch {
	case !g.named:
		return "their groups"
	case g.name == defaultGroup:
		return "the default group"
	}
	return "group " + g.name
}

// behind gives the ranks that say they had not launched the first operation in which another timed out.
func (g *group) behind() []int {
	if !g.named || slices.ContainsFunc(g.timeouts, func(e *event) bool { return !isCollective(e.work.operation) }) {
		return nil
	}
	first := slices.MinFunc(g.timeouts, func(a, b *event) int { return a.work.sequence - b.work.sequence })
	var ranks []int
	for _, rank := range slices.Sorted(maps.Keys(g.counts)) {
		if w := g.counts[rank].work; w.enqueued < first.work.sequence && w.enqueued == w.completed {
			ranks = append(ranks, rank)
		}
	}
	return without(ranks, ranksOf(g.timeouts))
}

// describe says in a few sentences who waited in what.
func (g *group) describe() []string {
	const maxSteps = 2
	var sentences []string
	steps := grouping.By(g.timeouts, func(e *event) int { return e.work.sequence })
	for _, step := range steps[:min(len(steps), maxSteps)] {
		sentences = append(sentences, sentence(fmt.Sprintf("%s waited in operation %d of %s (%s)",
			human.Ranks(ranksOf(step)), step[0].work.sequence, g.title(), operationName(step[0].work.operation))))
	}
	if behind := g.behind(); len(behind) > 0 {
		sentences = append(sentences, sentence(fmt.Sprintf("%s had not launched that far (%s)",
			human.Ranks(behind), g.counts[behind[0]].position())))
	}
	return sentences
}
