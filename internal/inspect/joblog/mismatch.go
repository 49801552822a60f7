package joblog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/nccllog/hint"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const mismatchAdvice = "Make every rank call the same collectives in the same order, with the same sizes. " +
	"PyTorch's dumps show the code that made each call (docs/flight-recorder.md)."

// mismatchCause finds ranks that failed in the same step of a group, but in different collectives or sizes.
func (f *failure) mismatchCause(groups []*group) (result.Cause, bool) {
	for _, g := range groups {
		collectives := where(g.failures, func(e *event) bool { return isCollective(e.work.operation) })
		for _, step := range grouping.By(collectives, func(e *event) int { return e.work.sequence }) {
			calls := grouping.By(step, func(e *event) string { return e.work.call() })
			if len(calls) > 1 && g.named {
				return f.describeMismatch(g, step, calls), true
			}
		}
	}
	return result.Cause{}, false
}

func (f *failure) describeMismatch(g *group, step []*event, calls [][]*event) result.Cause {
	usual := grouping.Largest(calls)
	odd := where(step, func(e *event) bool { return e.work.call() != usual[0].work.call() })
	at := fmt.Sprintf("operation %d of %s", step[0].work.sequence, g.title())

	cause := causeBy(odd, Mismatch, fmt.Sprintf("%s called %s where %s called %s, as %s",
		who(odd), odd[0].work.call(), human.Ranks(ranksOf(usual)), usual[0].work.call(), at))
	if len(odd) >= len(usual) {
		cause = symptom(odd, Mismatch, "the ranks called different collectives as "+at+", and no call has a majority")
	}
	cause.Evidence = append(cause.Evidence, usual[0].quote())
	cause.Waiting = f.sufferers(cause.Ranks)
	cause.Fix = mismatchAdvice
	return cause
}

// call describes an operation by what must be the same on all its ranks.
func (w *work) call() string {
	if w.hasCommonSize() {
		return fmt.Sprintf("%s of %s", operationName(w.operation), human.Count(w.elements, "element"))
	}
	return operationName(w.operation)
}

// hasCommonSize reports whether the number of elements is known, and must be the same on all ranks.
func (w *work) hasCommonSize() bool {
	sameOnAll := strings.HasSuffix(w.operation, "_BASE") && !strings.HasPrefix(w.operation, "ALLTOALL") ||
		w.operation == "ALLREDUCE" || w.operation == "BROADCAST" || w.operation == "REDUCE"
	return sameOnAll && w.elements != unknown
}

// disagreementCause describes NCCL's word that two ends differ. The rank that reports it is only the one that noticed,
// so a rank is named only by the calls that the watchdogs print.
func (f *failure) disagreementCause(first *event) result.Cause {
	groups := f.groupsOf(where(f.events, (*event).failed))
	if cause, found := f.mismatchCause(groups); found {
		return cause
	}

	reporter := who([]*event{first})
	peer := "a peer"
	if host := f.hostOf(first.subject); host != "" {
		peer += " on " + host
	}
	cause := symptom([]*event{first}, Mismatch,
		fmt.Sprintf("%s and %s disagree, and the log does not show which is wrong", reporter, peer))
	cause.Fix = cmp.Or(hint.For(first.text), "Start every rank with the same program and settings") + ". " + dumpAdvice
	for _, g := range groups {
		if sender, alike := f.oversizedSender(first, g); sender != unknown {
			cause.Summary = fmt.Sprintf("rank %d sent more than the others' call holds, in operation %d of %s",
				sender, first.work.sequence, g.title())
			cause.Evidence = append(cause.Evidence,
				sentence(fmt.Sprintf("%s called %s, which is too small to send that",
					human.Ranks(alike), first.work.call())),
				fmt.Sprintf("This is inferred: rank %d printed no size, and is the only other rank.", sender))
			cause.Ranks = []int{sender}
			cause.Inferred = true
			cause.Fix = mismatchAdvice
			if host := f.hosts[sender]; host != "" {
				cause.RanOn = []string{host}
			}
		}
	}
	return cause
}

var receivedBytes = lazily(`message truncated : receiving (\d+) bytes`)

// oversizedSender gives the one rank that can have sent a truncated message, or unknown. alike are the ranks whose
// calls are the receiver's, and too small for it. Ranks with the same calls can differ in NCCL's settings instead.
func (f *failure) oversizedSender(truncation *event, g *group) (sender int, alike []int) {
	// An element has up to 16 bytes, the LL protocol doubles them, and a message may be padded.
	const mostBytesPerElement, padding = 32, 4096
	own, match := truncation.work, receivedBytes().FindStringSubmatch(truncation.text)
	if g.name != defaultGroup || !slices.Contains(g.failures, truncation) || match == nil || !own.hasCommonSize() ||
		(number(match[1])-padding)/mostBytesPerElement <= own.elements {
		return unknown, nil
	}
	alike = ranksOf(where(g.failures, func(e *event) bool {
		return e.work.sequence == own.sequence && e.work.call() == own.call()
	}))
	// A log that does not state the job's size may lack other hosts' ranks, which a peer at loopback is not one of.
	isLocal := truncation.subject == "" && peerName().MatchString(truncation.text)
	others := f.ranksOtherThan(alike)
	if len(others) != 1 || len(alike) < 2 || !f.sizeStated && !isLocal {
		return unknown, nil
	}
	return others[0], alike
}
