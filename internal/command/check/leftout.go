package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/check/worker"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// rankFailure is why a rank was left out.
type rankFailure = worker.Failure

// leaveOut has the check go on without a rank's device. Only the first failure of a rank counts.
func (r *runner) leaveOut(rank int, failure rankFailure) {
	if _, known := r.failed[rank]; !known {
		failure.Message = r.peers.Name(failure.Message)
		r.failed[rank] = failure
	}
}

func (r *runner) isLeftOut(rank int) bool {
	_, hasFailed := r.failed[rank]
	return hasFailed || r.IsLost(rank)
}

// working lists, in order, the ranks that still take part.
func (r *runner) working() []int { return slices.DeleteFunc(r.Live(), r.isLeftOut) }

func (r *runner) leftOut() map[int]bool {
	leftOut := map[int]bool{}
	for rank := range r.ranks {
		if r.isLeftOut(rank) {
			leftOut[rank] = true
		}
	}
	return leftOut
}

func (r *runner) ranksNumbered(numbers []int) (ranks []result.Rank) {
	for _, number := range numbers {
		ranks = append(ranks, r.ranks[number])
	}
	return ranks
}

func (r *runner) hostsOf(ranks []int) map[string]bool {
	hosts := map[string]bool{}
	for _, rank := range ranks {
		hosts[r.ranks[rank].Host] = true
	}
	return hosts
}

// failIfNoneWorks ends a check that has nothing left to measure, with the exit code of the first rank's failure.
func (r *runner) failIfNoneWorks() error {
	if len(r.working()) > 0 {
		return nil
	}
	first := r.failed[r.Live()[0]]
	findings := r.failureFindings()
	for i := range findings {
		findings[i].Kind = first.Code.Kind()
	}
	r.failed = nil // The findings are the job's error, and so not to be recorded as well.
	r.record()
	return job.Failed(first.Code, findings...)
}

// failureFindings gives a finding for each different failure. One that every host has is the set-up's, and blames none.
func (r *runner) failureFindings() (findings []result.Finding) {
	var failures []rankFailure
	ranksWith := map[rankFailure][]int{}
	for _, rank := range slices.Sorted(maps.Keys(r.failed)) {
		failure := r.failed[rank]
		if ranksWith[failure] == nil {
			failures = append(failures, failure)
		}
		ranksWith[failure] = append(ranksWith[failure], rank)
	}

	live := r.Live()
	hosts := len(r.hostsOf(live))
	for _, failure := range failures {
		ranks := r.ranksNumbered(ranksWith[failure])
		who, culprits := result.NameRanks(ranks), ranks
		switch {
		case len(ranks) > 1 && len(ranks) == len(live):
			who, culprits = "every rank", nil
		case hosts > 1 && len(r.hostsOf(ranksWith[failure])) == hosts:
			culprits = nil
		}
		finding := result.Blame(culprits, "failed_rank",
			fmt.Sprintf("%s failed in phase %s: %s", who, failure.Phase, failure.Message))
		if failure.Cause != worker.Errored { // An error's message has its own advice.
			finding.Fix = "Look there for Xid errors and the out-of-memory killer (dmesg)."
		}
		if culprits != nil {
			finding.Action = result.Inspect
		}
		findings = append(findings, finding)
	}
	return findings
}
