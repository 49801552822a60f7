package joblog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// ranksOf gives the events' known ranks, sorted.
func ranksOf(events []*event) []int {
	var ranks []int
	for _, e := range events {
		if e.rank != unknown {
			ranks = append(ranks, e.rank)
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// hostsOf gives the events' known hosts, sorted.
func hostsOf(events []*event) []string {
	return grouping.Names(events, func(e *event) string { return e.host })
}

// who names the processes of some events as well as the logs allow, as in "rank 3 on node2".
func who(events []*event) string {
	name := "a process"
	switch ranks, first := ranksOf(events), events[0]; {
	case len(ranks) > 0:
		name = human.Ranks(ranks)
	case first.repeated && first.local == unknown:
		name = "several processes"
	case first.local != unknown:
		name = fmt.Sprint("local rank ", first.local)
	case first.label.task != unknown:
		name = fmt.Sprint("task ", first.label.task)
	}
	if hosts := hostsOf(events); len(hosts) > 0 {
		name += " on " + human.List(hosts)
	}
	return name
}

// causeBy starts the cause that some processes are the origin of. It quotes the first.
func causeBy(events []*event, kind, summary string) result.Cause {
	return result.Cause{
		Severity: result.Error,
		Kind:     kind,
		Summary:  strings.TrimRight(summary, ". "),
		Ranks:    ranksOf(events),
		RanOn:    hostsOf(events),
		Evidence: []string{events[0].quote()},
	}
}

// sentence begins a text with a capital and ends it with a full stop.
func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }
