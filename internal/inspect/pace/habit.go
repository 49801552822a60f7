package pace

import (
	"fmt"
	"math"
	"slices"
)

// falseAlarms is the share of healthy jobs in which noise alone may make some rank seem late.
const falseAlarms = 0.001

// window is a way to look at a process's steps: the last of so many parts, with so many steps taken as one.
type window struct {
	parts, block int
	// onlyFirstWaits looks at how late a process comes to the first of each row of collectives. Where it pauses before
	// a row, the longer waits for others later in the row can hide that.
	onlyFirstWaits bool
	// onlyIrregular looks at the steps that have more operations than most. A host that runs ahead of its GPU waits for
	// it there, so its own pauses hold up the job only then.
	onlyIrregular bool
}

var wholeRecord = window{parts: 1, block: 1}

// windows also find a rank that turned slow part of the way through its record, or that is late in every few steps.
var windows = []window{
	wholeRecord,
	{parts: 2, block: 1},
	{parts: 4, block: 1},
	{parts: 1, block: 12},
	{parts: 1, block: 1, onlyFirstWaits: true},
	{parts: 2, block: 1, onlyFirstWaits: true},
	{parts: 1, block: 1, onlyIrregular: true},
	{parts: 1, block: 1, onlyIrregular: true, onlyFirstWaits: true},
}

func (w window) unit() string {
	if w.onlyIrregular {
		return "steps with an extra collective, as for a log or a checkpoint"
	}
	if w.block == 1 {
		return "steps"
	}
	return fmt.Sprintf("runs of %d steps", w.block)
}

// view gives the process's steps as the window counts them, or nil if it does not apply.
func (w window) view(p *process, usualLength float64) []step {
	// Launches come in bursts, so a few of them do not time a step.
	if !p.hasStarts && (w.parts > 1 || w.onlyFirstWaits || w.onlyIrregular) {
		return nil
	}
	steps := slices.Clone(p.steps)
	if w.onlyIrregular {
		usual := medianOf(steps, operationsOf)
		steps = slices.DeleteFunc(steps, func(s step) bool { return operationsOf(s) <= usual })
	}
	if !w.onlyFirstWaits {
		return w.blocks(steps)
	}
	for i := range steps {
		s := &steps[i]
		// In a pipeline the waits that are left out reach a process through its receives.
		if s.transfers > 0 {
			return nil
		}
		// The step's true length would only add the noise of those waits.
		s.length = usualLength
		s.waits = s.firstWaits
	}
	return w.blocks(steps)
}

// blocks gives the mean step of each block.
func (w window) blocks(steps []step) []step {
	if w.block == 1 {
		return steps
	}
	means := make([]step, len(steps)/w.block)
	share := 1 / float64(w.block)
	for i, s := range steps[len(steps)%w.block:] {
		mean := &means[i/w.block]
		mean.length += share * s.length
		mean.collectives += share * s.collectives
		mean.transfers += share * s.transfers
		mean.waits += share * s.waits
		mean.shortest += share * s.shortest
		mean.unseenTurns += share * s.unseenTurns
	}
	return means
}

// habit is the usual figures of a process's latest steps, or of a set of replicas.
type habit struct {
	*process
	all, latest                   []step
	length, own, awaited, outside float64
}

// habits leaves out the processes that have too few steps for the window.
func (w window) habits(set []*process) (habits []habit) {
	usualLength := medianOf(set, func(p *process) float64 { return middleMean(p.steps, lengthOf) })
	for _, p := range set {
		all := w.view(p, usualLength)
		if len(all) < leastSteps {
			continue
		}
		latest := all[len(all)-max(len(all)/w.parts, leastSteps):]
		habits = append(habits, habit{
			process: p,
			all:     all,
			latest:  latest,
			length:  middleMean(latest, lengthOf),
			own:     middleMean(latest, step.own),
			awaited: middleMean(latest, step.awaited),
			outside: middleMean(latest, step.outside),
		})
	}
	return habits
}

func usualHabit(habits []habit) habit {
	return habit{
		length:  medianOf(habits, func(h habit) float64 { return h.length }),
		own:     medianOf(habits, func(h habit) float64 { return h.own }),
		awaited: medianOf(habits, func(h habit) float64 { return h.awaited }),
		outside: medianOf(habits, func(h habit) float64 { return h.outside }),
	}
}

func (h habit) lateness(usual habit) float64 { return h.own - usual.own }

// cost is the part of the lateness that the replicas wait for. A pipeline's idle time may take up the rest.
func (h habit) cost(usual habit) float64 { return min(h.lateness(usual), h.awaited-usual.awaited) }

// perStep gives the length of a step and the cost, which for the irregular steps it spreads over all.
func (h habit) perStep(usual habit, w window) (length, lost float64) {
	if !w.onlyIrregular {
		return usual.length, h.cost(usual)
	}
	share := float64(len(h.all)) / float64(len(h.steps))
	return share*usual.length + (1-share)*medianOf(h.steps, lengthOf), share * h.cost(usual)
}

// lateSteps counts those in which the process was late by at least half of what makes a straggler.
func (h habit) lateSteps(usual habit) (count int) {
	for _, s := range h.latest {
		if s.own()-usual.own >= leastLateness/2*usual.length {
			count++
		}
	}
	return count
}

// noise is a lateness that chance gives none of the job's ranks in one step. It shrinks with the root of the steps.
func (j *job) noise(habits []habit) float64 {
	const (
		// changeToDeviation relates the median change between two samples of normal noise to their standard deviation.
		changeToDeviation = 1.05
		// middleError is how much more the mean of the middle half errs than that of all, for evenly spread noise.
		middleError = 1.4
	)
	var changes []float64
	for _, h := range habits {
		for i := 1; i < len(h.all); i++ {
			changes = append(changes, math.Abs(h.all[i].own()-h.all[i-1].own()))
		}
	}
	deviations := math.Sqrt(2 * math.Log(float64(len(j.processes))/falseAlarms))
	withStandard := math.Sqrt(1 + 1/float64(max(len(habits)-1, 1)))
	return deviations * withStandard * middleError * changeToDeviation * quantile(changes, 0.5)
}

// leastExcess is the lateness that makes a straggler, over so many steps of this length.
func leastExcess(length, noise float64, steps int) float64 {
	return max(leastLateness*length, noise/math.Sqrt(float64(steps)))
}
