package pace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// These are shares of a step.
const (
	// leastLateness is by how much a straggler's own work must outlast that of its replicas. Healthy GPUs differ by a
	// few percent.
	leastLateness = 0.05
	// leastCost is how much a cause must hold the job up.
	leastCost = 0.02
	// leastMention is how much a rank that is late in only some steps must cost on average.
	leastMention = 0.01
	// sameLateness is how near to the latest rank another must be, to be named with it.
	sameLateness = 0.03
)

// wideGroup is a number of members of which one host's ranks cannot be the greater part.
const wideGroup = 16

// stragglers gives a cause for each set of replicas that has any, the costliest first.
func (j *job) stragglers(sets [][]*process) (causes []result.Cause) {
	for _, set := range sets {
		for _, w := range windows {
			habits := w.habits(set)
			if len(habits) < 2 {
				continue
			}
			usual := usualHabit(habits)
			late := latestOf(habits, usual, j.noise(habits))
			if len(late) == 0 {
				continue
			}
			if length, lost := late[0].perStep(usual, w); lost >= leastMention*length {
				causes = append(causes, j.stragglerCause(late, usual, len(habits), w))
				break
			}
		}
	}
	slices.SortStableFunc(causes, func(a, b result.Cause) int { return cmp.Compare(b.LostSeconds, a.LostSeconds) })
	return causes
}

// latestOf gives the stragglers of a set, the latest first. A rank that is late by less waits for them too.
func latestOf(habits []habit, usual habit, noise float64) (late []habit) {
	ownInGroup := ownInWideGroups(habits)
	for _, h := range habits {
		turns := middleMean(h.latest, func(s step) float64 { return s.unseenTurns })
		least := max(leastExcess(usual.length, noise, len(h.latest)), turns)
		isLate := h.lateness(usual) >= least && h.cost(usual) >= leastCost*usual.length
		// The groups of a set may differ as wholes, as by the speed of their links, with none of their members late.
		isLikeGroup := slices.ContainsFunc(h.groups, func(g *group) bool {
			own, isWide := ownInGroup[g]
			return isWide && h.own-own < least
		})
		// Its own work rests on a guess at which collectives block. A straggler also has the shorter kernels.
		waitsLess := h.outside-usual.outside >= leastCost*usual.length
		if isLate && waitsLess && !isLikeGroup && 4*h.lateSteps(usual) >= 3*len(h.latest) {
			late = append(late, h)
		}
	}
	if len(late) == 0 {
		return nil
	}
	slices.SortStableFunc(late, func(a, b habit) int { return cmp.Compare(b.outside, a.outside) })
	least := late[0].outside - sameLateness*usual.length
	return slices.DeleteFunc(late, func(h habit) bool { return h.outside < least })
}

// ownInWideGroups gives the usual time of their own work for the members of each wide group.
func ownInWideGroups(habits []habit) map[*group]float64 {
	times := map[*group][]float64{}
	for _, h := range habits {
		for _, g := range h.groups {
			if len(g.members) >= wideGroup {
				times[g] = append(times[g], h.own)
			}
		}
	}
	usual := map[*group]float64{}
	for g, own := range times {
		if len(own) >= wideGroup {
			usual[g] = quantile(own, 0.5)
		}
	}
	return usual
}

func (j *job) stragglerCause(late []habit, usual habit, replicas int, w window) result.Cause {
	var culprits []*process
	for _, h := range late {
		culprits = append(culprits, h.process)
	}
	worst := late[0]
	length, lost := worst.perStep(usual, w)
	cause := j.blameLateness(ranksOf(culprits), hostsOf(culprits), length, lost)
	// It is common for one rank to do more than the rest in such steps, as when it writes a log or a checkpoint.
	if w.onlyIrregular {
		cause.Severity = result.Warning
	}
	cause.Evidence = []string{
		fmt.Sprintf("Apart from its waits, rank %d takes %s longer over a step than is usual among %d like ranks.",
			worst.Rank, formatSeconds(worst.lateness(usual)), replicas),
		fmt.Sprintf("It was late in %d of its last %d %s.", worst.lateSteps(usual), len(worst.latest), w.unit()),
		fmt.Sprintf("Its NCCL kernels take %s of a step, and theirs %s.",
			formatSeconds(max(0, usual.length-worst.outside)), formatSeconds(usual.length-usual.outside)),
	}
	return cause
}

// blameLateness gives a straggler's cause, without its evidence.
func (j *job) blameLateness(ranks []int, hosts []string, length, lost float64) result.Cause {
	who := human.Ranks(ranks)
	if len(hosts) > 0 {
		who += " on " + human.Line(human.List(hosts))
	}
	return result.Cause{
		Severity: result.Error,
		Kind:     Straggler,
		Summary: fmt.Sprintf("the job keeps waiting for %s, which costs up to %s of each %s step (%s)",
			who, formatSeconds(lost), formatSeconds(length), human.Percent(lost/length)),
		Ranks:       ranks,
		RanOn:       hosts,
		Waiting:     grouping.Without(ranksOf(j.processes), ranks),
		StepSeconds: length,
		LostSeconds: lost,
		Fix: "Look there for slow data loading, extra work or a busy CPU. " +
			"If the lateness stays with the host when the ranks move, run ncclrun check on it.",
	}
}
