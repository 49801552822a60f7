package gpujudge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

var throttled = faultKind{
	name:     "throttled",
	headline: "has a GPU that throttles under load",
	fix:      "look at its fans, heat sink and power supply",
	action:   result.Inspect,
}

// Load judges the products that each GPU ran while collectives did. Those take a share of it that varies, so a GPU is
// slow only by twice the tolerance, or by the tolerance if it also throttled.
func (j *Judge) Load(readings map[int]Reading) {
	stage := result.GPUStage{Name: result.StageLoad, Unit: result.UnitTFLOPS}
	entries := j.begin(stage.Title(), readings)
	j.rate(entries)
	j.judgeWrong(wrongProduct, entries, func(e *entry) string { return e.wrongProducts(stage) })

	timed := filter(entries, func(e *entry) bool { return len(e.Rates) > 0 })
	j.compareRates(stage, timed, 2)
	for _, e := range filter(timed, (*entry).throttled) {
		switch {
		case e.score.Grade.IsFault():
		case j.isSlow(e, 1):
			j.blameSlow(stage, e)
		default:
			j.blame(result.Warning, throttled, e, e.NameGPU()+describe(e.Conditions))
		}
	}
	j.finish(stage, entries)
}

func (e *entry) throttled() bool {
	return e.Conditions != nil && result.IsThrottled(e.Conditions.Throttling)
}

// describe gives the conditions as the end of a sentence, or "".
func describe(c *result.Conditions) string {
	if c == nil {
		return ""
	}
	text := fmt.Sprintf(", at up to %d C and %d W", c.MaxTemperatureC, c.MaxPowerW)
	if len(c.Throttling) > 0 {
		text += ", held back by " + strings.Join(c.Throttling, " and ")
	}
	return text
}

// Add gives the reading of a load that ran in two parts.
func (r Reading) Add(later Reading) Reading {
	r.Library = cmp.Or(r.Library, later.Library)
	r.Unchecked = cmp.Or(r.Unchecked, later.Unchecked)
	r.NoLibrary = r.NoLibrary || later.NoLibrary
	r.Wrong += later.Wrong
	r.Rates = slices.Concat(r.Rates, later.Rates)
	if len(r.Rates) > 0 || r.Wrong > 0 { // Some part has run.
		r.Unchecked = ""
	}
	r.Conditions = worseOf(r.Conditions, later.Conditions)
	return r
}

// AddSample enters what NVML shows now into the reading's conditions.
func (r *Reading) AddSample(sample health.Sample) {
	now := &result.Conditions{Throttling: sample.Throttles}
	if sample.TemperatureC != nil {
		now.MaxTemperatureC = int(*sample.TemperatureC)
	}
	if sample.PowerW != nil {
		now.MaxPowerW = int(*sample.PowerW)
	}
	r.Conditions = worseOf(r.Conditions, now)
}

func worseOf(a, b *result.Conditions) *result.Conditions {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	reasons := slices.Concat(a.Throttling, b.Throttling)
	slices.Sort(reasons)
	return &result.Conditions{
		MaxTemperatureC: max(a.MaxTemperatureC, b.MaxTemperatureC),
		MaxPowerW:       max(a.MaxPowerW, b.MaxPowerW),
		Throttling:      slices.Compact(reasons),
	}
}
