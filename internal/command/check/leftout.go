package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/check/worker"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// leaveOut has the check go on without a rank's device. Only the first failure of a rank counts.
func (r *runner) leaveOut(rank int, failure worker.Failure) {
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

// failureFindings gives a finding for each different failure. One that most hosts have is more likely their software's
// or their set-up's, and blames none.
func (r *runner) failureFindings() (findings []result.Finding) {
	var messages []string
	ranksWith := map[string][]int{}
	for _, rank := range slices.Sorted(maps.Keys(r.failed)) {
		message := r.failed[rank].Message
		if ranksWith[message] == nil {
			messages = append(messages, message)
		}
		ranksWith[message] = append(ranksWith[message], rank)
	}

	live := r.Live()
	liveHosts := len(r.hostsOf(live))
	for _, message := range messages {
		numbers := ranksWith[message]
		first, hosts := r.failed[numbers[0]], len(r.hostsOf(numbers))
		culprits := r.ranksNumbered(numbers)
		who := result.NameRanks(culprits)
		switch {
		case len(numbers) > 1 && slices.Equal(numbers, live):
			who, culprits = "every rank", nil
		case hosts > 1 && 2*hosts > liveHosts:
			culprits = nil
		}

		text := fmt.Sprintf("%s failed in phase %s: %s", who, first.Phase, message)
		finding := result.Blame(culprits, "failed_rank", text)
		if culprits != nil {
			finding.Action = result.Inspect
		}
		switch {
		case first.Cause == worker.Errored: // An error's message has its own advice.
		case culprits == nil:
			finding.Fix = "Look for what they share: NCCL, its plugins, the driver and their settings."
		default:
			finding.Fix = "Look there for Xid errors and the out-of-memory killer (dmesg)."
		}
		findings = append(findings, finding)
	}
	return findings
}
