package pace

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// mostAbsent is the most members without a record among which a group's straggler is sought.
const mostAbsent = 8

// load is what one group's collectives take of a step, for the last of its recorded members.
type load struct {
	group   *group
	bytes   int64
	seconds float64
}

// delayedGroup is a group all of whose recorded members wait longer than those of like groups.
type delayedGroup struct {
	*group
	excess, length float64
	// isClear says that the excess alone would make a straggler.
	isClear bool
	// stride is the distance between the ranks of its members, or 0 if that is unknown.
	stride int
}

// absentStraggler names the one rank without a record that is in all the groups that are clearly delayed. It must
// delay two groups, since one alone may as well have a slow link.
func (j *job) absentStraggler(sets [][]*process) []result.Cause {
	var delayed []delayedGroup
	for _, set := range sets {
		delayed = append(delayed, j.delayedGroups(set)...)
	}
	clearly := slices.DeleteFunc(slices.Clone(delayed), func(d delayedGroup) bool { return !d.isClear })
	if len(clearly) == 0 {
		return nil
	}
	holding := func(groups []delayedGroup, rank int) []delayedGroup {
		return slices.DeleteFunc(slices.Clone(groups), func(d delayedGroup) bool { return !d.holds(rank) })
	}
	fullest := slices.MinFunc(clearly, func(a, b delayedGroup) int { return a.absent() - b.absent() })
	unrecorded := grouping.Without(fullest.ranks(), ranksOf(j.processes))
	suspects := slices.DeleteFunc(unrecorded, func(rank int) bool {
		return len(holding(clearly, rank)) < len(clearly) || len(holding(delayed, rank)) < 2
	})
	if len(suspects) != 1 {
		return nil
	}

	delayed = holding(delayed, suspects[0])
	lost := quantile(figuresOf(delayed, func(d delayedGroup) float64 { return d.excess }), 0)
	cause := j.blameLateness(suspects, []string{}, fullest.length, lost)
	cause.Inferred = true
	for _, d := range delayed[:2] {
		cause.Evidence = append(cause.Evidence, fmt.Sprintf(
			"In %s even the last recorded rank spends %s more of a step than in like communicators.",
			d.title(), formatSeconds(d.excess)))
	}
	cause.Evidence = append(cause.Evidence, fmt.Sprintf(
		"Rank %d left no record, and is the only such rank in both. A slow link of its own would look the same.",
		suspects[0]))
	return []result.Cause{cause}
}

func (j *job) delayedGroups(set []*process) (delayed []delayedGroup) {
	type likeness struct {
		size  int
		bytes int64
	}
	var loads []load
	seen := map[*group]bool{}
	for _, p := range set {
		loads = append(loads, j.loads(p, seen)...)
	}
	habits := wholeRecord.habits(set)
	length := usualHabit(habits).length
	least := leastExcess(length, j.noise(habits), len(set[0].steps))

	for _, like := range grouping.By(loads, func(l load) likeness { return likeness{l.group.size, l.bytes} }) {
		usual := medianOf(like, func(l load) float64 { return l.seconds })
		usualStride := 0
		for _, l := range like {
			usualStride = max(usualStride, l.group.stride())
		}
		for _, l := range like {
			excess := l.seconds - usual
			if l.group.isComplete() || excess < leastCost*length {
				continue
			}
			d := delayedGroup{l.group, excess, length, excess >= least, l.group.stride()}
			if len(l.group.members) == 1 {
				d.stride = usualStride
			}
			delayed = append(delayed, d)
		}
	}
	return delayed
}

// loads gives those of the process's groups that have not been seen, and that move data in each step.
func (j *job) loads(p *process, seen map[*group]bool) (loads []load) {
	largest := make([]int64, len(p.groups))
	for _, k := range p.kinds {
		if k.isLarge() && !k.isPointToPoint() && k.count >= len(p.steps) && !seen[p.groups[k.group]] {
			largest[k.group] = max(largest[k.group], k.bytes)
		}
	}
	times := make([][]float64, len(p.groups))
	for n, s := range p.steps {
		for i := s.from; i < s.to; i++ {
			if op := &p.Operations[i]; largest[op.Group] > 0 && !op.IsPointToPoint() {
				if times[op.Group] == nil {
					times[op.Group] = make([]float64, len(p.steps))
				}
				times[op.Group][n] += j.shortest(p, i).Seconds()
			}
		}
	}
	for at, g := range p.groups {
		if times[at] != nil {
			seen[g] = true
			loads = append(loads, load{group: g, bytes: largest[at], seconds: quantile(times[at], 0.5)})
		}
	}
	return loads
}

func (g *group) absent() int { return g.size - len(g.members) }

// stride gives the distance between the ranks of neighbouring places, or 0 unless the members show an even one.
func (g *group) stride() int {
	first, last := g.members[0], g.members[len(g.members)-1]
	if last.place-first.place <= 0 {
		return 0
	}
	stride := (last.Rank - first.Rank) / (last.place - first.place)
	for _, m := range g.members {
		if m.Rank != first.Rank+(m.place-first.place)*stride {
			return 0
		}
	}
	return stride
}

// listed gives the group's ranks as its first recorded member lists them, or nil.
func (g *group) listed() []int {
	p := g.members[0]
	return p.Groups[slices.Index(p.groups, g)].Members
}

func (d delayedGroup) firstRank() int { return d.members[0].Rank - d.members[0].place*d.stride }

// ranks gives nil if the members are unknown, or too many of them are absent.
func (d delayedGroup) ranks() (ranks []int) {
	switch listed := d.listed(); {
	case d.absent() > mostAbsent:
	case listed != nil && len(listed) == d.size:
		ranks = slices.Clone(listed)
	case d.stride > 0 && d.firstRank() >= 0:
		for place := range d.size {
			ranks = append(ranks, d.firstRank()+place*d.stride)
		}
	}
	return ranks
}

func (d delayedGroup) holds(rank int) bool {
	if listed := d.listed(); listed != nil {
		return slices.Contains(listed, rank)
	}
	distance := rank - d.firstRank()
	return d.stride > 0 && distance >= 0 && distance%d.stride == 0 && distance/d.stride < d.size
}
