package hang

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// heartbeat is how often the recorder shows that its process lives.
	heartbeat = 50 * time.Millisecond
	// leastLeadOnAHost is how much sooner than the rest of its host a rank must have died to be the cause. One signal
	// to them all ends them within less, while a launcher must first see that the rank has gone.
	leastLeadOnAHost = 250 * time.Millisecond
)

// findUncleanEnd is for processes that died in the middle of the job's work, too close together for the waits to show
// which did it.
func (j *job) findUncleanEnd() (result.Cause, bool) {
	dead := j.ranksThat(diedAtWork)
	running := j.ranksThat(func(r *activity.Record) bool { return r.Life == activity.Running })
	if len(dead) == 0 || j.options.Cancelled || len(running) == 0 && len(j.waits) == 0 {
		return result.Cause{}, false
	}

	cause := result.Cause{
		Kind:    Ended,
		Summary: human.Ranks(numbersOf(dead)) + " died in the middle of the job's work",
		Fix:     "Add the job's log, which tells a rank's failure from a cancellation.",
	}
	if len(running) > 0 {
		cause.Evidence = []string{capitalise(human.Ranks(numbersOf(running))) + " still ran."}
		return withCulprits(cause, dead), true
	}

	death, found := j.findFirstDeath()
	if !found {
		return cause, true
	}
	culprits := []*rank{death.rank}
	cause.Summary = nameRanks(culprits) + " died first, in the middle of the job's work"
	cause.Evidence = []string{fmt.Sprintf("Rank %d (pid %d) was last seen %s before any other rank of its host.",
		death.rank.number, death.rank.record.PID, seconds(death.lead))}
	if w := death.missed; w != nil {
		cause.Evidence = append(cause.Evidence, fmt.Sprintf("%s launched %s, which it never did.",
			capitalise(human.Ranks(numbersOf(ranksOf(w.inside)))), w))
	}
	if death.isCertain() {
		cause.Severity = result.Error
		cause.Evidence = append(cause.Evidence, "The rest of its host then ended together, as a launcher ends them.")
		cause.Waiting = explain(nil, culprits)
		cause.Fix = endedFix
	}
	return withCulprits(cause, culprits), true
}

func diedAtWork(r *activity.Record) bool {
	return r.Life == activity.Died && slices.ContainsFunc(r.Groups, func(g activity.Group) bool { return !g.Closed })
}

// firstDeath is a rank that died before the others of its host, with which it shares a clock.
type firstDeath struct {
	rank *rank
	lead time.Duration
	// endedTogether says that there are several others, and that they all ended at one moment.
	endedTogether bool
	// missed is an operation that the others launched and the rank did not, or nil.
	missed *wait
}

func (d firstDeath) isCertain() bool {
	return d.lead >= leastLeadOnAHost && d.endedTogether && d.missed != nil
}

// findFirstDeath takes less evidence from a job of one host. Among many hosts, some rank leads by chance.
func (j *job) findFirstDeath() (firstDeath, bool) {
	hosts := grouping.By(j.ranks, func(r *rank) string { return r.record.Host })
	var deaths []firstDeath
	for _, ranks := range hosts {
		slices.SortStableFunc(ranks, func(a, b *rank) int { return cmp.Compare(a.record.Seen, b.record.Seen) })
		if len(ranks) < 2 || !diedAtWork(ranks[0].record) {
			continue
		}
		first, second, last := ranks[0], ranks[1].record, ranks[len(ranks)-1].record
		d := firstDeath{
			rank:          first,
			lead:          time.Duration(second.Seen - first.record.Seen),
			endedTogether: len(ranks) > 2 && time.Duration(last.Seen-second.Seen) <= sameMoment,
			missed:        first.missedAlone(),
		}
		standsOut := d.lead > sameMoment || d.lead > heartbeat && d.missed != nil
		if d.isCertain() || standsOut && len(hosts) == 1 {
			deaths = append(deaths, d)
		}
	}
	if len(deaths) != 1 {
		return firstDeath{}, false
	}
	return deaths[0], true
}

// missedAlone gives a wait that the rank did not launch, and that lacks no other rank but for those held up elsewhere.
func (r *rank) missedAlone() *wait {
	isIdleToo := func(l *line) bool { return l.rank != r && len(l.rank.waits) == 0 }
	for _, w := range r.awaitedBy {
		if len(w.absent) > 0 && !slices.ContainsFunc(w.absent, isIdleToo) {
			return w
		}
	}
	return nil
}
