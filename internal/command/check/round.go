package check

import (
	"context"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/command/check/worker"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// runRound is the judge's Measure. leftOutAtStart counts the ranks that the judge knows to be left out.
func (r *runner) runRound(ctx context.Context, round []judge.Trial, leftOutAtStart int) ([]judge.Outcome, error) {
	if err := r.save(ctx); err != nil {
		return nil, err
	}
	pending := slices.DeleteFunc(slices.Clone(round), r.trials.hasUnusedOutcome)
	slowToConnect, err := r.runTrials(ctx, pending, false)
	if err == nil {
		_, err = r.runTrials(ctx, slowToConnect, true)
	}
	if err != nil {
		return nil, err
	}
	if len(r.leftOut()) > leftOutAtStart {
		return nil, errRanksChanged
	}

	outcomes := make([]judge.Outcome, len(round))
	for i, trial := range round {
		outcomes[i] = r.trials.useOutcome(trial)
		r.recordWholeJob(trial, outcomes[i])
	}
	return outcomes, nil
}

// runTrials runs trials at once, and keeps their outcomes. Of a trial that has lost a rank it keeps only wrong data.
// It keeps nothing of one that could not connect in time at its first try: it gives those.
func (r *runner) runTrials(ctx context.Context, round []judge.Trial, isRetry bool) ([]judge.Trial, error) {
	hasLostARank := func(trial judge.Trial) bool { return slices.ContainsFunc(trial.Ranks, r.isLeftOut) }
	if round = slices.DeleteFunc(round, hasLostARank); len(round) == 0 {
		return nil, nil
	}
	groups := make([][]int, len(round))
	for i, trial := range round {
		groups[i] = trial.Ranks
	}
	replies, err := r.CallGroups(ctx, r.ordersFor(round, isRetry), groups, failedByItself)
	if err != nil {
		return nil, err
	}

	var slowToConnect []judge.Trial
	for _, trial := range round {
		r.noteFailures(trial, replies)
		hasWrongData := slices.ContainsFunc(trial.Ranks, func(rank int) bool { return replies[rank].Wrong != nil })
		if hasLostARank(trial) && !hasWrongData {
			continue
		}
		if stalledConnecting(trial, replies) {
			if !isRetry && !slices.ContainsFunc(trial.Ranks, r.trials.wasRetriedInVain) {
				slowToConnect = append(slowToConnect, trial)
				continue
			}
			for _, rank := range trial.Ranks {
				r.trials.retriedInVain[rank] = true
			}
		}

		outcome := outcomeOf(r.ranksNumbered(trial.Ranks), replies, r.capacity)
		outcome.Failure = r.peers.Name(outcome.Failure)
		if isRetry && outcome.Failure == "" {
			r.trials.ConnectedLate = append(r.trials.ConnectedLate, trial.Ranks...)
		}
		r.trials.add(trial, outcome, hasWrongData)
		r.verdict.unsaved = r.verdict.unsaved || outcome.Failure != ""
	}
	return slowToConnect, nil
}

func (r *runner) ordersFor(round []judge.Trial, isRetry bool) map[int]order {
	r.trials.rounds++
	orders := map[int]order{}
	for _, trial := range round {
		work := worker.Order{
			Step:       worker.RunTrial,
			StallLimit: stallLimit(r.job.Timeout(), len(trial.Ranks), isRetry),
			Trial: worker.Trial{
				Stage:       trial.Stage,
				Ranks:       trial.Ranks,
				Coordinator: r.job.World.Rank(),
				Round:       r.trials.rounds,
			},
		}
		for _, rank := range trial.Ranks {
			orders[rank] = order{Work: work}
		}
	}
	return orders
}

// stallLimit is how long a trial may stand still: a quarter of the job's timeout, or all of it at a second try, and
// more for many ranks.
func stallLimit(timeout time.Duration, ranks int, isRetry bool) time.Duration {
	if !isRetry {
		timeout /= 4
	}
	return timeout + job.ConnectAllowance(timeout, ranks)
}

// noteFailures leaves out the ranks whose own failure is beyond doubt, and notes what a trial shows of the job.
func (r *runner) noteFailures(trial judge.Trial, replies map[int]worker.Reply) {
	anyLost := slices.ContainsFunc(trial.Ranks, r.IsLost)
	for _, rank := range ranksAtFault(trial.Ranks, replies, anyLost) {
		r.leaveOut(rank, *replies[rank].Failure)
	}
	for _, rank := range trial.Ranks {
		if replies[rank].Failure != nil {
			r.MayHaveUnfinishedCalls()
		}
		if replies[rank].Blocking {
			measure.RecordMode(r.job, false)
		}
	}
}

// lateConnections warns of the trials that needed a second try.
func (r *runner) lateConnections() []result.Finding {
	if len(r.trials.ConnectedLate) == 0 {
		return nil
	}
	ranks := slices.Compact(slices.Sorted(slices.Values(r.trials.ConnectedLate)))
	return []result.Finding{{
		Severity: result.Warning,
		Kind:     "slow_connection",
		Message:  result.NameRanks(r.ranksNumbered(ranks)) + " connected only at the second try, with more time",
		Fix:      "If that is usual for a first start on these hosts, raise --timeout. Otherwise check them again.",
		Action:   result.Retry,
	}}
}

// recordWholeJob keeps the outcome of the trial of all the ranks as a row too, to be compared with a benchmark's.
func (r *runner) recordWholeJob(trial judge.Trial, outcome judge.Outcome) {
	ranks := len(trial.Ranks)
	if trial.Stage != result.StageEveryone || ranks != len(r.ranks) || ranks == 1 || outcome.Failure != "" {
		return
	}

	c := worker.AllReduce(ranks, r.capacity)
	_, busGigabytes := c.Bandwidth(1) // The bus bandwidth of an operation that takes one second.
	row := result.NewRow(c, 1e6*busGigabytes/outcome.Bandwidth)
	row.FastestUS = row.TimeUS
	row.SlowestUS = row.TimeUS
	row.Wrong = new(int64(0))
	r.job.Record(func(report *result.Report) { report.Results = append(report.Results, row) })
}
