package history

import (
	"maps"
	"math"
	"slices"
)

// A track is tested for a drift over the last month, which gets most of its risk, and for these other shapes.
// Lengths that double are close enough to find any in between.
const (
	month      = 30
	monthShare = 0.75
)

var (
	driftLengths = []int{8, 15, 60, 120, 240, 480}
	stepLengths  = []int{1, 2, 4, 8, 16, 32, 64, 128, 256}
)

// fewestBefore is the fewest figures that a step is measured from.
const fewestBefore = 4

// findLoss reports whether a track has lost more than the tolerance, and more than noise gives with the given risk.
// It then gives the shape that fits best, of any length.
func (j *judge) findLoss(t *track, risk float64) (fit, bool) {
	n := len(t.logs)
	if n <= fewestBefore {
		return fit{}, false
	}
	fitter := newFitter(t)
	var others []fit
	for _, length := range driftLengths {
		if length < 2*n {
			others = append(others, fitter.fit(Drift, 0, max(1, n-length), n))
		}
	}
	for _, length := range stepLengths {
		if n-length >= fewestBefore {
			others = append(others, fitter.fit(Step, 0, n-length, n))
		}
	}

	isSure := func(f fit, risk float64) bool { return j.isLoss(fitter, f) && t.noise.chance(f.sigmas) < risk }
	isOtherSure := func(f fit) bool { return isSure(f, risk*(1-monthShare)/float64(len(others))) }
	overMonth := fitter.fit(Drift, 0, max(1, n-month), n)
	if !isSure(overMonth, risk*monthShare) && !slices.ContainsFunc(others, isOtherSure) {
		return fit{}, false
	}

	var best fit
	bestScore := 0.0
	for start := 1; start < n; start++ {
		for _, shape := range []Shape{Step, Drift} {
			f := fitter.fit(shape, 0, start, n)
			if !j.isLoss(fitter, f) {
				continue
			}
			if score := j.score(t, f); score > bestScore {
				best, bestScore = f, score
			}
		}
	}
	if t.noise.mayWander && best.end-best.start > 1 {
		return best, t.noise.chance(best.sigmas/wanderAround(t, best)) < risk/2
	}
	return best, true
}

// isLoss reports whether a fit loses more than the tolerance, and the latest nights bear that out. Those of a part
// that has been mended do not.
func (j *judge) isLoss(fitter fitter, f fit) bool {
	if f.change() > -j.tolerance {
		return false
	}
	expected := f.before + min(math.Log1p(-j.tolerance), f.move/2)
	for _, latest := range []int{1, 3, 8} {
		if latest > 1 && latest > (f.end-f.start)/2 {
			break
		}
		if fitter.mean(f.end-latest, f.end) > expected+2*fitter.deviation/math.Sqrt(float64(latest)) {
			return false
		}
	}
	return true
}

// score ranks fits by twice their log likelihood. Noise blurs the night of a step, so one that falls on a change of
// set-up is preferred to any other that is not 20 times as likely. A step also wins a tie with a drift.
func (j *judge) score(t *track, f fit) float64 {
	score := f.sigmas * f.sigmas
	if f.shape == Step {
		score++
		if len(j.changesAt(t, f.start)) > 0 {
			score += 2 * math.Log(20)
		}
	}
	return score
}

// findSteps gives the steps of a track, up or down, in time order. It splits the track where that fits best, again and
// again, and keeps the splits at which the figures move at once.
func (j *judge) findSteps(t *track, risk float64) []fit {
	fitter := newFitter(t)
	bounds := slices.Concat([]int{0}, j.split(t, fitter, 0, len(t.logs), risk/float64(len(t.logs))), []int{len(t.logs)})

	var steps []fit
	for i := 1; i+1 < len(bounds); i++ {
		first, start, end := bounds[i-1], bounds[i], bounds[i+1]
		step := fitter.fit(Step, first, start, end)
		least := j.tolerance
		if len(j.changesAt(t, start)) > 0 {
			least /= 4
		}
		const near = 5
		atOnce := fitter.fit(Step, max(first, start-near), start, min(end, start+near))
		if math.Abs(step.change()) >= least && atOnce.move/step.move > 0.5 {
			steps = append(steps, step)
		}
	}
	return steps
}

func (j *judge) split(t *track, fitter fitter, first, end int, risk float64) []int {
	var best fit
	bestScore := 0.0
	for start := first + 1; start < end; start++ {
		f := fitter.fit(Step, first, start, end)
		if score := j.score(t, f); score > bestScore {
			best, bestScore = f, score
		}
	}
	if bestScore == 0 || t.noise.chance(best.sigmas) >= risk {
		return nil
	}
	before := j.split(t, fitter, first, best.start, risk)
	after := j.split(t, fitter, best.start, end, risk)
	return slices.Concat(before, []int{best.start}, after)
}

// changesAt gives what changed in the set-up between a track's figure and the one before it.
func (j *judge) changesAt(t *track, i int) []Change {
	return changesBetween(j.Nights[t.nights[i-1]].setUpOf(t.host), j.Nights[t.nights[i]].setUpOf(t.host))
}

// setUpOf gives the night's set-up with a host's own driver, since those are often renewed a few hosts at a time.
func (n *Night) setUpOf(host string) map[string]string {
	own, isPresent := n.Host(host)
	if !isPresent || own.Driver == "" || own.Driver == n.SetUp[driver] {
		return n.SetUp
	}
	setUp := maps.Clone(n.SetUp)
	setUp[driver] = own.Driver
	return setUp
}

// lastSettledChange gives the index of the latest figure that came with a change of set-up and has settled, or 0.
func (j *judge) lastSettledChange(t *track) int {
	for i := len(t.logs) - settlingNights - 1; i > 0; i-- {
		if len(j.changesAt(t, i)) == 0 {
			continue
		}
		step := newFitter(t).fit(Step, max(0, i-MinNights), i, i+MinNights)
		if math.Abs(step.change()) >= j.tolerance/2 && step.sigmas > 2 {
			return i
		}
	}
	return 0
}

func (j *judge) describe(t *track, f fit) Shift {
	// A fleet's step begins with the change that it came with, even if that night's figure was left out.
	night := int(t.nights[f.start])
	if t.series < 0 && f.shape == Step && len(j.changesAt(t, f.start)) > 0 {
		for i := night - 1; i > int(t.nights[f.start-1]); i-- {
			if j.counts[i] && len(changesBetween(j.Nights[i].SetUp, j.Nights[night].SetUp)) == 0 {
				night = i
			}
		}
	}

	shift := Shift{
		Host:    t.host,
		Series:  t.series,
		Stage:   t.measure.Stage,
		Rail:    t.measure.Rail,
		Title:   t.measure.Title(),
		Unit:    t.measure.Unit(),
		Before:  math.Exp(f.before),
		After:   math.Exp(f.before + f.move),
		Change:  f.change(),
		Shape:   f.shape,
		Since:   j.Nights[night].Started,
		Night:   night,
		Nights:  f.end - f.start,
		Sigmas:  f.sigmas,
		measure: t.measure,
	}
	if t.series >= 0 {
		shift.Part = &j.Series[t.series].Part
	}
	if f.shape == Step {
		shift.Beside = j.changesAt(t, f.start)
	}
	return shift
}
