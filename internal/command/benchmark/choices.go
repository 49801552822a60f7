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

// warmUp runs the series untimed at every doubling of the size, unless learning the choices will do the same.
func (r *runner) warmUp(series plan.Series, sweep plan.Sweep) error {
	if r.recordsChoices() && sweep.Factor == 2 && r.Plan.Timing.Warmup == 1 && r.Plan.Timing.GraphLaunches == 0 {
		return nil
	}
	_, err := r.captureChoice(func() error { return r.meter.WarmUp(context.Background(), series, sweep) })
	return err
}

// lacksChoice reports whether the choice at a size is still to be learnt.
func (r *runner) lacksChoice(bytes int64) bool {
	_, known := r.choices[bytes]
	return !known && r.recordsChoices()
}

// learnChoicesAhead runs one operation at each of the sweep's sizes, from first until largeBytes. It is a pass of its
// own, because reading NCCL's log just before a timed loop adds a few percent to the time of a small message.
func (r *runner) learnChoicesAhead(series plan.Series, sweep plan.Sweep, first int64) error {
	if len(r.choices) >= choicesAtOnce {
		clear(r.choices)
	}
	sweep.Min = first
	for bytes := range sweep.Sizes() {
		if len(r.choices) == choicesAtOnce || largestSize(r.caseOfEachGroup(series, bytes, false)) >= largeBytes {
			break
		}
		runOnce := func() error { return r.meter.RunUntimed(context.Background(), series.At(bytes)) }
		if err := r.learnChoiceFrom(bytes, runOnce); err != nil {
			return err
		}
	}
	return nil
}

// learnChoiceFrom runs untimed work of one size, and learns the choice from it if that is not yet known.
func (r *runner) learnChoiceFrom(bytes int64, work func() error) (err error) {
	if !r.lacksChoice(bytes) {
		return work()
	}
	r.choices[bytes], err = r.captureChoice(work)
	return err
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
