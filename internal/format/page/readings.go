package page

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// reading is a score of any stage of a check, ready to be shown.
type reading struct {
	// stage is the stage's title, and family that of all the stages of its name, such as "rails 0-7".
	stage, family string
	name          string // the stage's name in the JSON
	rail          int
	host          string
	ranks         []int
	// figure and reference are in unit, which all the readings of a family share.
	figure, reference float64
	unit              string
	shade             shade

	score      *result.Score // nil in a stage of the GPUs by themselves
	samples    []float32
	conditions *result.Conditions
}

// readingsOf gives every score of a check, family by family.
func readingsOf(check *result.Check) []reading {
	var readings []reading
	for _, group := range result.GroupStages(check.Stages) {
		family := group.Title()
		unit, factor := bandwidthUnit(group.Median())
		for _, stage := range group {
			title := stage.Title()
			for i, s := range stage.Scores {
				readings = append(readings, reading{
					stage: title, family: family, name: stage.Name, rail: stage.Rail, host: s.Host, ranks: s.Ranks,
					figure: factor * s.Bandwidth, reference: factor * s.Reference, unit: unit,
					shade: shadeOf(s.Grade, s.Bandwidth, s.Reference, check.Tolerance),
					score: &stage.Scores[i], samples: s.Samples,
				})
			}
		}
	}
	for _, stage := range check.GPUStages {
		readings = append(readings, readingsOfGPUStage(stage, check.Tolerance)...)
	}
	return readings
}

func readingsOfGPUStage(stage result.GPUStage, tolerance float64) []reading {
	var readings []reading
	title := stage.Title()
	for _, s := range stage.Scores {
		readings = append(readings, reading{
			stage: title, family: title, name: stage.Name, host: s.Host, ranks: []int{s.Rank},
			figure: s.Figure, reference: s.Reference, unit: stage.Unit,
			shade:   shadeOf(s.Grade, s.Figure, s.Reference, tolerance),
			samples: s.Samples, conditions: s.Conditions,
		})
	}
	return readings
}

// shadeOf shades a figure by its grade. A good one that has used up half of a tolerance is low.
func shadeOf(grade result.Grade, figure, reference, tolerance float64) shade {
	switch grade {
	case result.Broken:
		return failed
	case result.Undecided:
		return undecided
	case result.Intermittent:
		return intermittent
	case result.Unjudged:
		return unjudged
	case result.Good:
		if tolerance > 0 && figure < reference*(1-tolerance/2) {
			return low
		}
		return fine
	}
	return slow
}

// bandwidthUnit returns the unit that suits a rate in GB/s, and the factor that converts to it.
func bandwidthUnit(gbs float64) (unit string, factor float64) {
	if gbs > 0 && gbs < 1 {
		return "MB/s", 1e3
	}
	return "GB/s", 1
}

// share is the figure as a fraction of its reference, or 0 if it has none.
func (r reading) share() float64 {
	if r.reference <= 0 {
		return 0
	}
	return r.figure / r.reference
}

// compareReadings orders readings from worst to best. Unjudged ones say nothing against a host, so they come last.
func compareReadings(a, b reading) int {
	order := func(r reading) int {
		if r.shade == unjudged {
			return len(shadesWorstFirst)
		}
		return r.shade.order()
	}
	return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(a.share(), b.share()), cmp.Compare(a.figure, b.figure))
}

func worstOf(readings []reading) reading { return slices.MinFunc(readings, compareReadings) }

func (r reading) cell() cell {
	if r.shade == failed && r.figure == 0 {
		return shaded(failed, "failed")
	}
	return shaded(r.shade, human.Figure(r.figure))
}

// isOfRail reports whether the reading is of one port of the network.
func (r reading) isOfRail() bool { return r.name == result.StageRail || r.name == result.StageNIC }

// route says what NCCL used.
func (r reading) route() string {
	if r.score == nil {
		return ""
	}
	return strings.TrimSpace(r.score.Network + " " + strings.Join(r.score.NICs, ", "))
}

// describeSamples gives the range of the timed loops, as in "12 from 20.10 to 24.00".
func (r reading) describeSamples() string {
	if len(r.samples) == 0 {
		return ""
	}
	format := human.Figure
	if r.score != nil {
		format = human.Bandwidth
	}
	return human.Count(len(r.samples), "loop") + ", " + format(float64(slices.Min(r.samples))) +
		" to " + format(float64(slices.Max(r.samples)))
}
