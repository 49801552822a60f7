package pace

import (
	"cmp"
	"fmt"
	"math"
	"slices"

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
	// sameLateness is how near to the latest rank another must be, to be named with it.
	sameLateness = 0.03
)

// falseAlarms is the share of healthy jobs in which noise alone may make some rank seem late.
const falseAlarms = 0.001

// outside is the time that a process spends in no operation. Waiting for any other rank does not add to it, so it is
// high only where the waits end. It overstates a delay that collectives beside the computation show several times.
func (s step) outside() float64 { return s.length - s.collectives - s.transfers }

// unheld counts such a delay once, but is also raised by slow collectives.
func (s step) unheld() float64 { return s.length - s.waits - s.transfers }

// awaited is higher than that of its replicas by as much as they wait for the process, whatever made it late.
func (s step) awaited() float64 { return s.length - s.waits }

// habit is the usual figures of a process's latest steps, or of a set of replicas.
type habit struct {
	*process
	latest                           []step
	length, outside, unheld, awaited float64
}

// habitOf takes one part in so many of the steps.
func habitOf(p *process, parts int) habit {
	latest := p.steps[len(p.steps)-max(len(p.steps)/parts, leastSteps):]
	return habit{
		process: p,
		latest:  latest,
		length:  middleMean(latest, func(s step) float64 { return s.length }),
		outside: middleMean(latest, step.outside),
		unheld:  middleMean(latest, step.unheld),
		awaited: middleMean(latest, step.awaited),
	}
}

func usualHabit(habits []habit) habit {
	return habit{
		length:  medianOf(habits, func(h habit) float64 { return h.length }),
		outside: medianOf(habits, func(h habit) float64 { return h.outside }),
		unheld:  medianOf(habits, func(h habit) float64 { return h.unheld }),
		awaited: medianOf(habits, func(h habit) float64 { return h.awaited }),
	}
}

func (h habit) lateness(usual habit) float64 {
	return min(h.outside-usual.outside, h.unheld-usual.unheld)
}

func (h habit) cost(usual habit) float64 { return min(h.lateness(usual), h.awaited-usual.awaited) }

// lateSteps counts those in which the process was late by at least half of what makes a straggler.
func (h habit) lateSteps(usual habit) (count int) {
	for _, s := range h.latest {
		if s.unheld()-usual.unheld >= leastLateness/2*usual.length {
			count++
		}
	}
	return count
}

// stragglers gives a cause for each set of replicas that has any, the costliest first.
func (j *job) stragglers(sets [][]*process) (causes []result.Cause) {
	for _, set := range sets {
		noise := j.noise(set)
		// A rank may have turned slow part of the way through its record.
		for _, parts := range []int{1, 2, 4} {
			habits := make([]habit, len(set))
			for i, p := range set {
				habits[i] = habitOf(p, parts)
			}
			usual := usualHabit(habits)
			if late := latestOf(habits, usual, noise); len(late) > 0 {
				causes = append(causes, j.stragglerCause(late, usual, len(set)))
				break
			}
		}
	}
	slices.SortStableFunc(causes, func(a, b result.Cause) int { return cmp.Compare(b.LostSeconds, a.LostSeconds) })
	return causes
}

// noise is a lateness that chance gives none of the job's ranks in one step. It shrinks with the root of the steps.
func (j *job) noise(set []*process) float64 {
	const (
		// changeToDeviation relates the median change between two samples of normal noise to their standard deviation.
		changeToDeviation = 1.05
		// middleError is how much more the mean of the middle half errs than that of all, for evenly spread noise.
		middleError = 1.4
	)
	var changes []float64
	for _, p := range set {
		for i := 1; i < len(p.steps); i++ {
			changes = append(changes, math.Abs(p.steps[i].unheld()-p.steps[i-1].unheld()))
		}
	}
	deviations := math.Sqrt(2 * math.Log(float64(len(j.processes))/falseAlarms))
	withStandard := math.Sqrt(1 + 1/float64(max(len(set)-1, 1)))
	return deviations * withStandard * middleError * changeToDeviation * quantile(changes, 0.5)
}

// leastExcess is the lateness that makes a straggler, over so many steps of this length.
func leastExcess(length, noise float64, steps int) float64 {
	return max(leastLateness*length, noise/math.Sqrt(float64(steps)))
}

// latestOf gives the stragglers of a set, the latest first. A rank that is late by less waits for them too.
func latestOf(habits []habit, usual habit, noise float64) []habit {
	late := slices.DeleteFunc(habits, func(h habit) bool {
		return h.lateness(usual) < leastExcess(usual.length, noise, len(h.latest)) ||
			h.cost(usual) < leastCost*usual.length ||
			4*h.lateSteps(usual) < 3*len(h.latest)
	})
	if len(late) == 0 {
		return nil
	}
	slices.SortStableFunc(late, func(a, b habit) int { return cmp.Compare(b.outside, a.outside) })
	least := late[0].outside - sameLateness*usual.length
	return slices.DeleteFunc(late, func(h habit) bool { return h.outside < least })
}

func (j *job) stragglerCause(late []habit, usual habit, replicas int) result.Cause {
	var culprits []*process
	for _, h := range late {
		culprits = append(culprits, h.process)
	}
	worst := late[0]
	cause := j.blameLateness(ranksOf(culprits), hostsOf(culprits), usual.length, worst.cost(usual))
	cause.Evidence = []string{
		fmt.Sprintf("Rank %d's own work takes %s longer in a step than is usual for the %d ranks that do the same work.",
			worst.Rank, formatSeconds(worst.lateness(usual)), replicas),
		fmt.Sprintf("It spends %s of a step in NCCL's kernels, where they spend %s, so it is not waiting for another rank.",
			formatSeconds(max(0, usual.length-worst.outside)), formatSeconds(max(0, usual.length-usual.outside))),
		fmt.Sprintf("It was late in %d of its last %d steps.", worst.lateSteps(usual), len(worst.latest)),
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
		Summary: fmt.Sprintf("the job keeps waiting for %s, which costs about %s of each %s step (%s)",
			who, formatSeconds(lost), formatSeconds(length), human.Percent(lost/length)),
		Ranks:       ranks,
		RanOn:       hosts,
		Waiting:     without(ranksOf(j.processes), ranks),
		StepSeconds: length,
		LostSeconds: lost,
		Fix: "look there for slow data loading, extra work or a busy CPU; " +
			"if the lateness stays with the host when the ranks move, run ncclrun check on it",
	}
}
