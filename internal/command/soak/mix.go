package soak

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

var errNothingToRun = exit.Errorf(exit.Unsupported,
	"none of the chosen collectives can be run and verified on these ranks: choose others, or raise -e")

// mixedCase is one entry of a pass.
type mixedCase struct {
	plan.Case
	// askedBytes is the size before it was rounded to suit the ranks. Unlike the case's, it survives a shrink.
	askedBytes int64
}

// mix lists the cases of the next pass, for the ranks that are still in the job.
func (r *runner) mix() []mixedCase {
	ranks := r.Job.Team().Size()
	var mix []mixedCase
	for _, collective := range r.Plan.Collectives {
		if collective.Unfit(ranks) != "" {
			continue
		}
		cases := r.casesOf(collective, ranks)
		if len(cases) == 0 {
			r.Job.Note(fmt.Sprintf("Left out: %s, which has no size that %s can share and verify.",
				collective, human.Count(ranks, "rank")))
		}
		mix = append(mix, cases...)
	}
	return mix
}

// casesOf lists the cases of a collective that move data and can be verified.
// The root and the placement change from one pass to the next.
func (r *runner) casesOf(collective plan.Collective, ranks int) []mixedCase {
	// Refusals were reported at the start. One that first arises after a shrink is no reason to stop.
	runnable, _, _ := r.Plan.Runnable(r.Plan.Series(collective, ranks, 1), r.Backend.CheckSupported)

	var cases []mixedCase
	for _, series := range runnable {
		series.Root = r.passes % ranks
		for bytes := range r.Plan.Sweep.CutTo(r.Capacity).Sizes() {
			c := series.At(bytes)
			c.InPlace = r.passes%2 == 1
			if c.Races() {
				c.InPlace = false
			}
			if measure.Checkable(c) && c.Bytes() > 0 {
				cases = append(cases, mixedCase{Case: c, askedBytes: bytes})
			}
		}
	}
	return cases
}
