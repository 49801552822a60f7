package benchmark

import (
	"context"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// choices is how NCCL runs a series, by size. It chooses alike in and out of place.
type choices map[int64]result.Choice

// sizesHeardAtOnce covers any doubling sweep, and keeps a sweep of many small steps from waiting long for its rows.
const sizesHeardAtOnce = 64

// hearChoices runs one operation at each of the sweep's sizes from first on. It is a pass of its own, because reading
// NCCL's log just before a timed loop adds a few percent to the time of a small message.
func (r *run) hearChoices(series plan.Series, sweep plan.Sweep, first int64) (choices, error) {
	heard := choices{}
	sweep.Min = first
	for bytes := range sweep.Sizes() {
		choice, err := r.overhear(func() error { return r.meter.Rehearse(context.Background(), series.At(bytes)) })
		if err != nil {
			return nil, err
		}
		if heard[bytes] = choice; len(heard) == sizesHeardAtOnce {
			break
		}
	}
	return heard, nil
}

// overhear runs untimed work, and learns from NCCL's log on rank 0 how it was done.
func (r *run) overhear(work func() error) (result.Choice, error) {
	if r.printer.dropIn || r.Plan.Devices.Backend != plan.NCCL || r.Job.World.Rank() != 0 {
		return result.Choice{}, work()
	}
	choice, transports, err := r.Job.NCCLLog().CaptureChoice(work)
	r.Job.Update(func(report *result.Report) {
		all := slices.Concat(report.Software.Transports, transports)
		slices.Sort(all)
		report.Software.Transports = slices.Compact(all)
	})
	return choice, err
}
