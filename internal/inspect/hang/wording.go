package hang

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxEvidence is the most lines of one sort that a cause has.
const maxEvidence = 4

// blame adds a cause, as an error unless it has a severity, and marks what it explains.
func (j *job) blame(cause result.Cause, culprits []*rank, waits []*wait) {
	cause = withCulprits(cause, culprits)
	cause.Severity = cmp.Or(cause.Severity, result.Error)
	cause.Waiting = explain(waits, culprits)
	if len(j.causes) < maxCauses {
		j.causes = append(j.causes, cause)
	}
}

func withCulprits(cause result.Cause, culprits []*rank) result.Cause {
	cause.Ranks = numbersOf(culprits)
	cause.RanOn = hostsOf(culprits)
	return cause
}

func (j *job) notes() []string {
	var notes []string
	if len(j.outdated) > 0 && len(j.causes) > 0 {
		notes = append(notes, fmt.Sprintf("The dumps of %s were left out: they lack collectives that others had "+
			"finished, so they were written earlier, or by another job.", human.Ranks(j.outdated)))
	}
	if len(j.latecomers) > 0 {
		notes = append(notes, capitalise(human.Ranks(j.latecomers))+
			" went on only after others had given up waiting, and what was launched then is left out.")
	}
	if len(j.causes) > 0 || len(j.waits) == 0 {
		return notes
	}
	longest := slices.MaxFunc(j.waits, func(a, b *wait) int { return cmp.Compare(a.duration(), b.duration()) })
	return append(notes, fmt.Sprintf("Operations were in flight, for %s at most, which is no hang at this job's pace.",
		seconds(longest.duration())))
}

func (g *group) String() string {
	name := "communicator " + g.name
	if g.members != nil {
		name = "group " + g.name
	}
	if g.description != "" && g.description != "undefined" {
		name += " (" + g.description + ")"
	}
	return name
}

// String names the operation, as in "all_reduce 12 of group 0 (default_pg)".
func (w *wait) String() string {
	o, g := w.operation(), w.channel.group
	switch {
	case o == nil:
		return fmt.Sprintf("collective %d of %s", w.sequence, g)
	case o.Name == activity.Send:
		return fmt.Sprintf("a send by rank %d in %s", w.inside[0].rank.number, g)
	case o.Name == activity.Receive:
		return fmt.Sprintf("a receive by rank %d in %s", w.inside[0].rank.number, g)
	}
	if w.sequence == 0 {
		return fmt.Sprintf("%s in %s", cmp.Or(o.Name, "a collective"), g)
	}
	return fmt.Sprintf("%s %d of %s", cmp.Or(o.Name, "collective"), w.sequence, g)
}

func (w *wait) describeWaiters() string {
	text := capitalise(human.Ranks(numbersOf(ranksOf(w.inside)))) + " launched "
	if o := w.operation(); o != nil {
		text += describe(o)
	} else {
		text += "it"
	}
	if waited := w.duration(); waited > 0 {
		text += " and waited for " + seconds(waited)
	}
	return text + "."
}

// describe gives an operation as in "all_reduce of 4 MiB of float32".
func describe(o *activity.Operation) string {
	text := cmp.Or(o.Name, "a collective")
	if o.Bytes >= 0 {
		text += " of " + human.Bytes(o.Bytes)
	}
	if o.Bytes > 0 && !isWholeInItsUnit(o.Bytes) { // Sizes that differ must not read alike.
		text += fmt.Sprintf(" (%d bytes)", o.Bytes)
	}
	if o.Type != "" {
		text += " of " + o.Type
	}
	if o.Peer >= 0 && !o.IsPointToPoint() {
		text += fmt.Sprintf(" with root %d", o.Peer)
	}
	return text
}

func isWholeInItsUnit(bytes int64) bool {
	for bytes >= 1024 && bytes%1024 == 0 {
		bytes /= 1024
	}
	return bytes < 1024
}

func (r *rank) describeLastOperation() string {
	record := r.record
	if len(record.Operations) == 0 {
		return fmt.Sprintf("Rank %d waits in no recorded operation.", r.number)
	}
	last := &record.Operations[len(record.Operations)-1]
	text := fmt.Sprintf("The last operation of rank %d was %s", r.number, describe(last))
	if last.State == activity.Completed {
		text += ", which finished"
	}
	if quiet, known := r.quiet(); known && quiet >= leastStall {
		text += "; it then launched nothing for " + seconds(quiet)
	}
	return text + "."
}

// lastFrames passes over the operations that have none, such as DDP's, which autograd's own thread launches.
func (r *rank) lastFrames() []result.Frame {
	for i := len(r.record.Operations) - 1; i >= 0; i-- {
		if frames := framesOf(&r.record.Operations[i]); frames != nil {
			return frames
		}
	}
	return nil
}

func framesOf(o *activity.Operation) []result.Frame {
	if o == nil || o.Stack == nil {
		return nil
	}
	return *o.Stack
}

// nameRanks gives ranks with their hosts, if those are known.
func nameRanks(ranks []*rank) string {
	name := human.Ranks(numbersOf(ranks))
	if hosts := hostsOf(ranks); len(hosts) > 0 {
		name += " on " + human.List(hosts)
	}
	return name
}

func hostsOf(ranks []*rank) []string {
	return grouping.Names(ranks, func(r *rank) string { return r.record.Host })
}

func ranksOf(lines []*line) []*rank {
	var ranks []*rank
	for _, l := range lines {
		ranks = append(ranks, l.rank)
	}
	return distinctRanks(ranks)
}

// distinctRanks sorts ranks in place, and drops the repeats.
func distinctRanks(ranks []*rank) []*rank {
	slices.SortFunc(ranks, func(a, b *rank) int { return cmp.Compare(a.number, b.number) })
	return slices.Compact(ranks)
}

func numbersOf(ranks []*rank) []int {
	var numbers []int
	for _, r := range ranks {
		numbers = append(numbers, r.number)
	}
	return numbers
}

func seconds(d time.Duration) string { return human.Microseconds(float64(d.Microseconds())) }

func capitalise(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
