package hang

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const mismatchFix = "Mend the program: the ranks of a group must launch the same collectives in the same order, " +
	"with the same sizes and types. Look for a shape or a branch that depends on the data."

// call is one rank's operation at some point of a channel.
type call struct {
	rank      *rank
	operation *activity.Operation
}

// difference names the first thing in which two operations that must meet differ, or is "". What either leaves unknown
// is no difference.
func difference(a, b *activity.Operation) string {
	switch {
	case a.IsPointToPoint() && a.Bytes == b.Bytes:
		return ""
	case !a.IsPointToPoint() && a.Name != b.Name && a.Name != "" && b.Name != "":
		return "collective"
	case a.Type != b.Type && a.Type != "" && b.Type != "":
		return "type"
	case a.Bytes != b.Bytes && a.Bytes >= 0 && b.Bytes >= 0:
		return "size"
	case !a.IsPointToPoint() && a.Peer != b.Peer && a.Peer >= 0 && b.Peer >= 0:
		return "root"
	}
	return ""
}

// kindsOf puts alike calls together, with the most common first.
func kindsOf(calls []call) [][]call {
	type kind struct {
		name, elements string
		bytes          int64
		peer           int32
	}
	kinds := grouping.By(calls, func(c call) kind {
		o := c.operation
		return kind{name: o.Name, elements: o.Type, bytes: o.Bytes, peer: o.Peer}
	})
	slices.SortStableFunc(kinds, func(a, b []call) int { return len(b) - len(a) })
	return kinds
}

// split gives the most common kind of call from which some differ, and those that do. Both are nil if all agree.
func split(calls []call) (usual, odd []call) {
	for _, kind := range kindsOf(calls) {
		agrees := func(c call) bool { return difference(kind[0].operation, c.operation) == "" }
		if odd = slices.DeleteFunc(slices.Clone(calls), agrees); len(odd) > 0 {
			return kind, odd
		}
	}
	return nil, nil
}

func disagree(calls []call) bool {
	_, odd := split(calls)
	return odd != nil
}

// callsAt gives the operations with a sequence number, of the ranks whose records hold one.
func (c *channel) callsAt(sequence int64) []call {
	var calls []call
	for _, l := range c.lines {
		if o := l.numbered(sequence); o != nil {
			calls = append(calls, call{rank: l.rank, operation: o})
		}
	}
	return calls
}

// firstDisagreement gives the calls at the first sequence number in which the recorded operations differ, or nil.
func (c *channel) firstDisagreement() []call {
	if !c.isNumbered() {
		return nil
	}
	var first int64
	seen := map[int64]*activity.Operation{}
	for _, l := range c.lines {
		for position := range l.operations {
			o := l.operation(position)
			if other := seen[o.Sequence]; other == nil {
				seen[o.Sequence] = o
			} else if difference(other, o) != "" && (first == 0 || o.Sequence < first) {
				first = o.Sequence
			}
		}
	}
	if calls := c.callsAt(first); disagree(calls) {
		return calls
	}
	return nil
}

// blameMismatches blames the ranks whose part in a wait differs from the others'.
func (j *job) blameMismatches() {
	for _, w := range j.waits {
		calls := w.channel.callsAt(w.sequence)
		if w.sequence == 0 && w.allArrived() && j.hasLasted(w) {
			for _, l := range w.inside {
				calls = append(calls, call{rank: l.rank, operation: l.pending()})
			}
		}
		if w.explained || !disagree(calls) {
			continue
		}

		cause, odd := w.channel.mismatch(calls)
		j.addSpread(&cause, w)
		j.blame(cause, odd, []*wait{w})
		// Those that got through the operation may have crashed on what it left them.
		explain(nil, ranksOf(w.channel.lines))
	}
	j.blameUnnoticedMismatch()
}

// blameUnnoticedMismatch is for the records that show only launches, in which an operation that all launched is not
// known to be unfinished. It counts as the cause if its ranks stand still.
func (j *job) blameUnnoticedMismatch() {
	for _, g := range j.groups {
		first := g.collectives.lines[0].rank
		if !first.record.LaunchesOnly || first.explained || first.record.Life == activity.Exited {
			continue
		}
		calls := g.collectives.firstDisagreement()
		if len(calls) > 0 && (j.options.Stopped || j.standsStill(first)) {
			cause, odd := g.collectives.mismatch(calls)
			j.blame(cause, odd, nil)
			last := &j.causes[len(j.causes)-1]
			others := slices.DeleteFunc(ranksOf(g.collectives.lines), func(r *rank) bool { return r.explained })
			last.Waiting = slices.Concat(last.Waiting, numbersOf(others), explain(nil, others))
			slices.Sort(last.Waiting)
		}
	}
}

// warnOfFinishedMismatch reports, where nothing else is wrong, a collective that ended though its ranks disagreed.
func (j *job) warnOfFinishedMismatch() {
	for _, g := range j.groups {
		if len(j.causes) > 0 {
			return
		}
		if calls := g.collectives.firstDisagreement(); len(calls) > 0 {
			cause, odd := g.collectives.mismatch(calls)
			cause.Severity = result.Warning
			cause.Evidence = append(cause.Evidence, "It did not hang, but its result cannot be trusted.")
			j.causes = append(j.causes, withCulprits(cause, odd))
		}
	}
}

// mismatch describes calls that disagree, and gives the ranks that are the odd ones out.
func (c *channel) mismatch(calls []call) (result.Cause, []*rank) {
	majority, odd := split(calls)
	usual := majority[0].operation
	what := difference(usual, odd[0].operation)
	culprits := callers(odd)
	if len(kindsOf(odd)[0]) == len(majority) {
		culprits = breakTie(calls)
	}

	where := c.group.String()
	if usual.Sequence > 0 && c.pair == nil {
		where = fmt.Sprintf("collective %d of %s", usual.Sequence, c.group)
	}
	cause := result.Cause{
		Kind:    Mismatch,
		Summary: fmt.Sprintf("%s launched another %s than the others in %s", nameRanks(culprits), what, where),
		Fix:     mismatchFix,
	}
	if len(culprits) == len(calls) {
		cause.Summary = fmt.Sprintf("%s disagree on the %s in %s", nameRanks(culprits), what, where)
	}
	kinds := kindsOf(calls)
	for _, kind := range kinds[:min(len(kinds), maxEvidence)] {
		cause.Evidence = append(cause.Evidence, fmt.Sprintf("%s launched %s.",
			capitalise(human.Ranks(numbersOf(callers(kind)))), describe(kind[0].operation)))
	}
	blamed := slices.IndexFunc(calls, func(c call) bool { return c.rank == culprits[0] })
	cause.Frames = framesOf(calls[blamed].operation)
	return cause, culprits
}

// breakTie blames, where there is no majority, the ranks whose call is new to them, or else those out of rhythm.
func breakTie(calls []call) []*rank {
	isFamiliar := func(c call) bool {
		return slices.ContainsFunc(c.rank.record.Operations, func(earlier activity.Operation) bool {
			return earlier.Group == c.operation.Group && earlier.Sequence < c.operation.Sequence &&
				earlier.Name == c.operation.Name && difference(&earlier, c.operation) == ""
		})
	}
	unfamiliar := slices.DeleteFunc(slices.Clone(calls), isFamiliar)
	if len(unfamiliar) > 0 && len(unfamiliar) < len(calls) {
		return callers(unfamiliar)
	}
	return outOfRhythm(callers(calls))
}

func callers(calls []call) []*rank {
	var ranks []*rank
	for _, c := range calls {
		ranks = append(ranks, c.rank)
	}
	return distinctRanks(ranks)
}
