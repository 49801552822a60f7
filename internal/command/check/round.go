package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// trialFailure is one rank's account of why its trial failed.
type trialFailure struct {
	// Trial is the trial's index in its round.
	Trial   int
	Message string
	// TimedOut says that the rank only waited in vain, which is usually the result of another rank's failure.
	TimedOut bool
}

// runRound runs this process's trial, if the round has one for it, and then gives the outcomes of all the trials.
func (r *runner) runRound(round []judge.Trial) ([]judge.Outcome, error) {
	ctx := context.Background()
	world := r.Job.World
	r.round++

	// One maximum over the job spreads the figures, since a rank leaves those of other trials at zero.
	figures := make([]float64, 2*len(round))
	bandwidths, latencies := figures[:len(round)], figures[len(round):]
	var failure *trialFailure
	own := slices.IndexFunc(round, func(trial judge.Trial) bool { return slices.Contains(trial.Ranks, world.Rank()) })
	if own >= 0 {
		outcome, err := r.runTrial(round[own])
		bandwidths[own] = outcome.Bandwidth
		latencies[own] = outcome.LatencyUS
		if err != nil {
			failure = newTrialFailure(own, r.Ranks[world.Rank()], r.Job.Explain(err))
		}
	}

	r.Job.EnterAligned(job.Exchanging)
	if err := world.Max(ctx, figures); err != nil {
		return nil, err
	}
	causes, err := exchange.Agree(ctx, world, failure, causeOfEachTrial)
	if err != nil {
		return nil, err
	}

	outcomes := make([]judge.Outcome, len(round))
	for i := range outcomes {
		outcomes[i] = judge.Outcome{Bandwidth: bandwidths[i], LatencyUS: latencies[i]}
	}
	if causes != nil {
		r.anyTrialFailed = true
		for i, cause := range *causes {
			outcomes[i] = judge.Outcome{Failure: cause.Message}
		}
	}
	for i, trial := range round {
		r.recordWholeJob(trial, outcomes[i])
	}
	return outcomes, nil
}

// newTrialFailure describes the error that a rank had in a trial.
func newTrialFailure(trial int, rank result.Rank, err error) *trialFailure {
	switch exit.CodeOf(err) {
	case exit.Timeout:
		return &trialFailure{Trial: trial, Message: err.Error(), TimedOut: true}
	case exit.BadVerdict: // An error of wrong data already names its ranks.
		return &trialFailure{Trial: trial, Message: err.Error()}
	default:
		return &trialFailure{Trial: trial, Message: fmt.Sprintf("%s: %v", rank, err)}
	}
}

// causeOfEachTrial picks, for each trial that failed, the failure that best explains it: that of its first rank that
// did more than time out, or else that of its first rank.
func causeOfEachTrial(failures []*trialFailure) map[int]trialFailure {
	causes := map[int]trialFailure{}
	for _, failure := range failures {
		if failure == nil {
			continue
		}
		earlier, found := causes[failure.Trial]
		if !found || earlier.TimedOut && !failure.TimedOut {
			causes[failure.Trial] = *failure
		}
	}
	return causes
}

// recordWholeJob keeps the outcome of the trial of all the ranks as a row too, to be compared with a benchmark's.
func (r *runner) recordWholeJob(trial judge.Trial, outcome judge.Outcome) {
	ranks := len(trial.Ranks)
	if trial.Stage != result.StageEveryone || ranks != len(r.Ranks) || ranks == 1 || outcome.Failure != "" {
		return
	}

	c := allReduce(ranks, r.Capacity)
	_, busGigabytes := c.Bandwidth(1) // The bus bandwidth of an operation that takes one second.
	row := result.NewRow(c, 1e6*busGigabytes/outcome.Bandwidth)
	row.FastestUS = row.TimeUS
	row.SlowestUS = row.TimeUS
	row.Wrong = new(int64(0))
	r.Job.Record(func(report *result.Report) { report.Results = append(report.Results, row) })
}
