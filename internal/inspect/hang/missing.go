package hang

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// ranksOnAHost is the most neighbouring ranks that are inferred to have been lost together.
	ranksOnAHost = 8

	inferredFix = "Read that rank's own output, and its host's kernel log: a rank that was killed, " +
		"or whose host went down, leaves no dump. If its file was only not collected, add it: " +
		"it may have entered the operation too, and then the network or a GPU is at fault."
	tooFewFix = "Add the missing ranks' files from their hosts, or the job's log, which shows who only waited."
)

// blameMissingRanks looks at the waits that lack only ranks with no record. If a recorded rank has been blamed, it
// blames no other, since those ranks may well have waited for that one.
func (j *job) blameMissingRanks() {
	if len(j.causes) > 0 {
		return
	}
	var ends []*wait
	for _, w := range j.waits {
		if w.unrecorded > 0 && w.allArrived() && j.hasLasted(w) {
			ends = append(ends, w)
		}
	}
	if len(ends) == 0 || j.blameSkippedTransfer(ends) {
		return
	}

	j.indexMissingRanks()
	endsAt := map[int][]*wait{}
	for _, w := range ends {
		if w.unrecorded > j.size { // The record is damaged, or the size of the job is unknown.
			continue
		}
		for _, number := range j.missing.in(w.channel) {
			endsAt[number] = append(endsAt[number], w)
		}
	}
	delete(endsAt, activity.UnknownRank)
	for _, number := range j.options.Victims {
		delete(endsAt, number)
	}

	suspects := j.narrowDown(endsAt, len(ends))
	first := ends[0]
	if len(suspects) > 0 {
		first = endsAt[suspects[0]][0]
	}
	cause := j.describeMissing(suspects, first)
	j.addSpread(&cause, first)
	cause.Severity = result.Error
	cause.Waiting = explain(ends, nil)
	j.causes = append(j.causes, cause)
}

func (j *job) describeMissing(suspects []int, w *wait) result.Cause {
	cause := result.Cause{Kind: Unfinished, Evidence: []string{w.describeWaiters()}, Fix: tooFewFix}
	n := len(suspects)
	areNeighbours := n > 1 && n <= ranksOnAHost && suspects[n-1]-suspects[0] == n-1 && n <= len(j.ranks)
	switch {
	case n == 1 || areNeighbours:
		cause.Kind = NeverJoined
		cause.Summary = fmt.Sprintf("%s left no record, and the waits end there, in %s", human.Ranks(suspects), w)
		cause.Evidence = append(cause.Evidence, "This is inferred: every recorded rank had entered that operation.")
		cause.Ranks = suspects
		cause.Inferred = true
		cause.Fix = inferredFix
	case n == 0:
		cause.Summary = fmt.Sprintf("every recorded rank entered %s, and no record shows why it did not finish", w)
	default:
		cause.Summary = fmt.Sprintf("the waits end at %s, which left no record, so any of them may have stopped %s",
			human.Ranks(suspects), w)
		cause.Evidence = append(cause.Evidence,
			"If their files were only lost, all may have entered it, and then the network or a GPU is at fault.")
		cause.Suspects = suspects
	}
	return cause
}

// narrowDown chooses among the missing ranks at which waits end. Those whose files were merely lost were waiting too,
// so others waited for them in turn.
func (j *job) narrowDown(endsAt map[int][]*wait, ends int) []int {
	suspects := slices.Sorted(maps.Keys(endsAt))
	keep := func(test func(number int) bool) {
		if kept := slices.DeleteFunc(slices.Clone(suspects), func(n int) bool { return !test(n) }); len(kept) > 0 {
			suspects = kept
		}
	}

	channelsOf := j.channelsOfMissing()
	keep(func(number int) bool { return len(endsAt[number]) == ends })
	keep(func(number int) bool {
		siblings := smallestCollectives(channelsOf[number])
		return slices.ContainsFunc(endsAt[number], func(w *wait) bool {
			return w.channel == siblings || w.inside[0].rank.lagsItsSiblings()
		})
	})
	keep(func(number int) bool { return !mayWaitForAnother(number, channelsOf[number], suspects, endsAt) })
	return suspects
}

func (j *job) channelsOfMissing() map[int][]*channel {
	channels := map[int][]*channel{}
	for _, c := range j.channels {
		if c.group.size <= j.size {
			for _, number := range j.missing.in(c) {
				channels[number] = append(channels[number], c)
			}
		}
	}
	return channels
}

// smallestCollectives gives those of the smallest group that has any. Its members are siblings: they take the same
// steps together, as the ranks of a tensor-parallel group do.
func smallestCollectives(channels []*channel) (smallest *channel) {
	for _, c := range channels {
		isUsed := slices.ContainsFunc(c.lines, func(l *line) bool { return len(l.operations) > 0 })
		if c.pair == nil && c.group.size > 1 && isUsed && (smallest == nil || c.group.size < smallest.group.size) {
			smallest = c
		}
	}
	return smallest
}

// lagsItsSiblings reports whether a sibling got further than the rank, so that its wait is not one that they share.
func (r *rank) lagsItsSiblings() bool {
	var channels []*channel
	for _, l := range r.lines {
		channels = append(channels, l.channel)
	}
	siblings := smallestCollectives(channels)
	progress := func(r *rank) int64 { return r.record.Dropped + int64(r.front) }
	return siblings != nil &&
		slices.ContainsFunc(siblings.lines, func(l *line) bool { return progress(l.rank) > progress(r) })
}

// mayWaitForAnother reports whether a missing rank has a neighbour, by sends and receives, whose oldest waits lead to
// another suspect and not to it. The missing rank is then likely to have waited for that neighbour.
func mayWaitForAnother(number int, channels []*channel, suspects []int, endsAt map[int][]*wait) bool {
	for _, c := range channels {
		if c.pair == nil {
			continue
		}
		end := c.lines[0].rank.endOfOldestWaits()
		if end == nil || slices.Contains(endsAt[number], end) {
			continue
		}
		if slices.ContainsFunc(suspects, func(other int) bool { return slices.Contains(endsAt[other], end) }) {
			return true
		}
	}
	return false
}

// endOfOldestWaits follows the rank's oldest waits to one that lacks only unrecorded ranks, or gives nil.
func (r *rank) endOfOldestWaits() *wait {
	for visited := map[*rank]bool{}; !visited[r]; {
		visited[r] = true
		i := slices.IndexFunc(r.waits, func(w *wait) bool { return w.unrecorded > 0 || !w.allArrived() })
		if i < 0 {
			return nil
		}
		w := r.waits[i]
		if w.allArrived() {
			return w
		}
		late := slices.IndexFunc(w.dependsOn(), func(l *line) bool { return len(w.absent) > 0 || !l.hasArrived() })
		r = w.dependsOn()[late].rank
	}
	return nil
}
