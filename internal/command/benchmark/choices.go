package benchmark

import (
	"context"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// choicesBySize has the algorithm, protocol and channels that NCCL chooses for a series.
// It chooses the same in place and out of place.
type choicesBySize map[int64]result.Choice

// choicesAtOnce is the most sizes whose choices are learnt in one pass. That covers any doubling sweep, and keeps a
// sweep of many small steps from waiting long for its first rows.
const choicesAtOnce = 64

// recordsChoices is false in a drop-in run, which makes only the calls that nccl-tests makes.
func (r *runner) recordsChoices() bool { return !r.printer.dropIn }

// learnChoices runs one operation at each of the sweep's sizes, starting from first. It is a pass of its own, because
// reading NCCL's log just before a timed loop adds a few percent to the time of a small message.
func (r *runner) learnChoices(series plan.Series, sweep plan.Sweep, first int64) (choicesBySize, error) {
	choices := choicesBySize{}
	sweep.Min = first
	for bytes := range sweep.Sizes() {
		runOnce := func() error { return r.meter.RunUntimed(context.Background(), series.At(bytes)) }
		choice, err := r.captureChoice(runOnce)
		if err != nil {
			return nil, err
		}
		choices[bytes] = choice
		if len(choices) == choicesAtOnce {
			break
		}
	}
	return choices, nil
}

// captureChoice runs untimed work. On rank 0 it also reads from NCCL's log how the work was done, and records the
// transports that the log names.
func (r *runner) captureChoice(work func() error) (result.Choice, error) {
	if !r.recordsChoices() || r.Plan.Devices.Backend != plan.NCCL || r.Job.World.Rank() != 0 {
		return result.Choice{}, work()
	}

	choice, transports, err := r.Job.NCCLLog().CaptureChoice(work)
	r.Job.Record(func(report *result.Report) {
		all := slices.Concat(report.Software.Transports, transports)
		slices.Sort(all)
		report.Software.Transports = slices.Compact(all)
	})
	return choice, err
}
