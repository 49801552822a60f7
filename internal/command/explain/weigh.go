package explain

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/inspect/hang"
	"github.com/ncclrun/ncclrun/internal/inspect/joblog"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// weigh joins what the waits show with what the log does, so that one fault is reported once.
func weigh(waits []result.Cause, account joblog.Account) []result.Cause {
	logged := slices.Clone(account.Causes)
	if account.Conclusive && firmness(waits) == onlyWarns && waits[0].Kind == hang.Ended {
		waits = waits[1:] // The log has the reason for that end.
	}
	if len(logged) == 0 || firmness(waits) < namesNoOne {
		return slices.Concat(logged, waits)
	}

	fromWaits, fromLog := waits[0], logged[0]
	isProgramFault := fromWaits.Kind == hang.Mismatch || fromWaits.Kind == hang.Cycle
	sharesACulprit := slices.ContainsFunc(fromWaits.Ranks, func(rank int) bool {
		return slices.Contains(fromLog.Ranks, rank)
	})
	switch {
	case fromWaits.Kind == hang.Extra && account.Conclusive:
		// Ranks that fail with an exception leave through exit too, and so seem to have finished.
		return slices.Concat(logged, waits[1:])
	case isProgramFault && len(fromLog.Parts) == 0:
		// Calls that disagree can crash any of their ranks, so the log's error is an effect.
		return slices.Concat([]result.Cause{supported(fromWaits, fromLog)}, waits[1:], logged[1:])
	case fromLog.Kind == joblog.Mismatch:
		// The rank that notices a mismatch fails first, and so seems to be the one that the others wait for.
		return slices.Concat([]result.Cause{supported(fromLog, fromWaits)}, logged[1:])
	case !account.Conclusive && firmness(waits) >= firmness(logged):
		return slices.Concat([]result.Cause{supported(fromWaits, fromLog)}, waits[1:])
	case sharesACulprit || firmness(waits) < names || !account.Conclusive:
		// The log says why the rank was lost, and the waits only that it was.
		logged[0] = supported(fromLog, fromWaits)
		return slices.Concat(logged, waits[1:])
	}
	return slices.Concat(logged, waits)
}

// supported adds to a cause what another account of the same fault has.
func supported(cause, other result.Cause) result.Cause {
	const mostAdded = 2
	if len(cause.Evidence) == 0 {
		cause.Evidence = other.Evidence
	} else {
		cause.Evidence = slices.Concat(cause.Evidence, other.Evidence[:min(len(other.Evidence), mostAdded)])
	}
	if len(cause.Frames) == 0 && sameCulprits(cause, other) {
		cause.Frames = other.Frames
	}
	cause.Waiting = othersAmong(cause.Ranks, cause.Waiting, other.Waiting)
	return cause
}

// othersAmong gives the ranks of some lists, sorted, without the culprits, which are sorted.
func othersAmong(culprits []int, lists ...[]int) []int {
	ranks := slices.Concat(lists...)
	slices.Sort(ranks)
	return grouping.Without(slices.Compact(ranks), culprits)
}
