package history

import (
	"cmp"
	"math"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// A report on a healthy fleet may name a part, or find a decline of the whole fleet, with these chances. Each is
// divided among the figures that are tested. They are well under 1%, since so far out in the tail a slight skew in
// the noise can triple the true chance.
const (
	partRisk  = 0.0016
	fleetRisk = 0.001
	dipRisk   = 0.002
)

// settlingNights is how long a step of the fleet stays a finding, before it is taken for the new level.
const settlingNights = 30

// judge holds one check to its past.
type judge struct {
	*History
	tonight   int
	tolerance float64
	// counts says which nights are tonight, or of its past.
	counts []bool
	// judged has the series that have enough of a past, and unjudged tonight's others. Neither has the whole job's.
	judged, unjudged []*Series
	// hostsIn counts the hosts that were judged by each measure.
	hostsIn map[Measure]int

	declines []decline
	// fleetDeclines and steps are those of the medians of like parts, and of the whole job.
	fleetDeclines, steps []Shift
	// dips has the depth, in deviations, of each dip that a part has recovered from, among so many figures.
	dips    []float64
	figures int
}

// decline is a part's loss, with what decides who is blamed for it.
type decline struct {
	Shift
	// alone says that tonight had too few like hosts to tell the part's loss from the fleet's.
	alone bool
	// dip is the run of outlying nights that the loss rests on. It is empty if the loss shows without them.
	dip dip
}

// Judge holds the check of one night to the nights before it.
func Judge(h *History, night int, options Options) *Judgement {
	j := &judge{
		History:   h,
		tonight:   night,
		tolerance: cmp.Or(options.Tolerance, DefaultTolerance),
		counts:    make([]bool, len(h.Nights)),
		hostsIn:   map[Measure]int{},
	}
	judgement := &Judgement{
		Run:       h.Nights[night].Name,
		Started:   h.Nights[night].Started,
		Tolerance: j.tolerance,
		NewHosts:  []string{},
		GoneHosts: []string{},
		Declines:  []Shift{},
		Steps:     []Shift{},
		Changes:   []DatedChange{},
		LeftOut:   append([]runfile.Skipped{}, h.Skipped...),
	}
	if h.Nights[night].Unsound != "" {
		judgement.Findings = append(judgement.Findings, unsoundRun(&h.Nights[night]))
		return judgement
	}

	j.choosePast(judgement)
	j.testAll()
	j.describeCoverage(judgement)
	j.blame(judgement)
	return judgement
}

// choosePast settles which nights count, and says why the others do not.
func (j *judge) choosePast(judgement *Judgement) {
	var last *Night
	for i := range j.Nights {
		night := &j.Nights[i]
		reason := cmp.Or(night.Unsound, night.conditions.unlike(j.Nights[j.tonight].conditions))
		if reason == "" && i > j.tonight {
			reason = "it ran later"
		}
		if reason != "" {
			judgement.LeftOut = append(judgement.LeftOut, runfile.Skipped{Name: night.Name, Reason: reason})
			continue
		}

		j.counts[i] = true
		if last != nil {
			judgement.Nights++
			judgement.Since = cmp.Or(judgement.Since, last.Started)
			for _, change := range changesBetween(last.SetUp, night.SetUp) {
				dated := DatedChange{Change: change, Since: night.Started, Night: i}
				judgement.Changes = append(judgement.Changes, dated)
			}
		}
		last = night
	}
}

// testAll takes one stage at a time, so that only that one's figures are copied.
func (j *judge) testAll() {
	var indexes []int
	measures := map[Measure]bool{}
	for i := range j.Series {
		series := &j.Series[i]
		indexes = append(indexes, i)
		if _, ranTonight := series.On(j.tonight); !ranTonight {
			continue
		}
		measures[series.Measure] = true
		switch {
		case series.Host == "":
		case j.pastOf(series) >= MinNights:
			j.judged = append(j.judged, series)
		default:
			j.unjudged = append(j.unjudged, series)
		}
	}

	indexes = slices.DeleteFunc(indexes, func(i int) bool { return !measures[j.Series[i].Measure] })
	for _, stage := range grouping.By(indexes, func(i int) Measure { return j.Series[i].Measure.withoutRail() }) {
		var tracks []*track
		for _, alike := range grouping.By(stage, func(i int) int { return j.Series[i].Measure.Rail }) {
			parts, fleet := j.separate(alike)
			tracks = append(tracks, parts...)
			j.testFleet(fleet, fleetRisk/float64(len(measures)))
		}
		j.testParts(tracks, partRisk/float64(len(j.judged)))
	}
}

func (m Measure) withoutRail() Measure {
	m.Rail = 0
	return m
}

// uses reports whether a figure is judged, or is of the past. A part is not held to the nights on which it was faulty,
// nor the whole job to those on which any part was.
func (j *judge) uses(series *Series, point Point) bool {
	if series.Host == "" && j.Nights[point.Night].Errors > 0 {
		return false
	}
	return j.counts[point.Night] && (!point.Faulty || int(point.Night) == j.tonight)
}

func (j *judge) pastOf(series *Series) (nights int) {
	for _, point := range series.Points {
		if j.uses(series, point) && int(point.Night) != j.tonight {
			nights++
		}
	}
	return nights
}

// testParts tests the parts of one stage, which share an estimate of their noise.
func (j *judge) testParts(tracks []*track, risk float64) {
	tracks = slices.DeleteFunc(tracks, func(t *track) bool { return !t.reaches(j.tonight) })
	estimateNoise(tracks)

	type hostMeasure struct {
		host    string
		measure Measure
	}
	counted := map[hostMeasure]bool{}
	for _, t := range tracks {
		if key := (hostMeasure{t.host, t.measure}); !counted[key] {
			counted[key] = true
			j.hostsIn[t.measure]++
		}
		if t.alone {
			t.startAt(j.lastSettledChange(t))
		}
		j.figures += len(t.logs)
		recovered, latest := t.dropOutliers()
		for _, depth := range recovered {
			if depth*t.noise.deviation >= j.tolerance {
				j.dips = append(j.dips, depth)
			}
		}

		if found, isLoss := j.findLoss(t, risk); isLoss {
			d := decline{Shift: j.describe(t, found), alone: t.alone}
			if _, showsWithout := j.findLoss(t.without(latest.nights), risk); !showsWithout {
				d.dip = latest
			}
			j.declines = append(j.declines, d)
		}
	}
}

// testFleet lists the steps of a fleet's level, and tests it for a loss since the last one that has settled.
func (j *judge) testFleet(t *track, risk float64) {
	if !t.reaches(j.tonight) {
		return
	}
	estimateNoise([]*track{t})
	recovered, latest := t.dropOutliers()
	settled := 0
	for _, step := range j.findSteps(t, risk) {
		j.steps = append(j.steps, j.describe(t, step))
		if len(t.logs)-step.start > settlingNights {
			settled = step.start
		}
	}

	t.startAt(settled)
	found, isLoss := j.findLoss(t, risk)
	if !isLoss {
		return
	}
	// Other traffic may spoil one night. Where it has before, or the figure is a single trial's, that takes a cause.
	shift := j.describe(t, found)
	mayBeChance := len(recovered) > 0 || t.measure.isOfWholeJob()
	if latest.nights > 1 || shift.Nights > 1 || !mayBeChance || len(shift.Beside) > 0 {
		j.fleetDeclines = append(j.fleetDeclines, shift)
	}
}

func (m Measure) isOfWholeJob() bool {
	return m.Stage == result.StageEveryone || m.Stage == result.StageLarge
}

// isConfirmed reports whether a loss is more than the dips that this fleet's parts are known to recover from.
func (j *judge) isConfirmed(d decline) bool {
	if d.dip.nights == 0 {
		return true
	}
	const beyondNormal = 6.5 // Any dip as deep as this shows that the noise has a long tail.
	asDeep := 0
	for _, depth := range j.dips {
		if depth >= min(d.dip.depth, beyondNormal) {
			asDeep++
		}
	}
	chance := math.Pow(float64(asDeep)/float64(j.figures), float64(d.dip.nights))
	return chance*float64(len(j.judged)) < dipRisk
}
