package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/hang"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// hostLost is the kind of a cause whose ranks stopped together with the watch's own process on their host.
const hostLost = "host_lost"

// lostHost is one whose process of the watch no longer answers.
type lostHost struct {
	name string
	at   time.Time
	// ranks are the job's there, and host and node are what their records called it.
	ranks      []int
	host, node string
	// isInnocent says that the host is known to have worked when the job stopped.
	isInnocent bool
	// blamed says that the job stopped at those ranks soon after the loss.
	blamed bool
}

type lostHosts []*lostHost

// add notes a host once. held are the last records from there, and watched those of the job.
func (l *lostHosts) add(name string, held, watched []*activity.Record, isInnocent bool) {
	if slices.ContainsFunc(*l, func(known *lostHost) bool { return known.name == name }) {
		return
	}
	lost := &lostHost{name: name, at: time.Now(), isInnocent: isInnocent}
	for _, r := range held {
		if slices.ContainsFunc(watched, func(w *activity.Record) bool { return processOf(w) == processOf(r) }) {
			lost.ranks = append(lost.ranks, r.Rank)
			lost.host, lost.node = r.Host, r.Node
		}
	}
	slices.Sort(lost.ranks)
	*l = append(*l, lost)
}

// account adds the losses to an outcome. Two programs that fall silent together are evidence against their host.
// A watch that was lost long before the job stopped, or after it, is none.
func (l lostHosts) account(o *outcome, options Options) {
	for _, lost := range l {
		o.notes = append(o.notes, fmt.Sprintf("The watch lost %s at %s, and has not seen its ranks since.",
			lost.name, lost.at.Format(time.TimeOnly)))
		if lost.node != "" {
			o.nodes[lost.host] = lost.node
		}

		for i := range o.explanation.Causes {
			cause := &o.explanation.Causes[i]
			isRecent := !lost.isInnocent && time.Since(lost.at) < 2*(options.Stall+options.Interval)
			if (lost.blamed || isRecent) && lost.holdsUp(*cause) {
				lost.blamed = true
				lost.blame(cause)
			}
		}
	}
}

// holdsUp reports whether the waits end at ranks with no record, all of which ran on the host.
func (h *lostHost) holdsUp(cause result.Cause) bool {
	ends := slices.Concat(cause.Ranks, cause.Suspects)
	isElsewhere := func(rank int) bool { return !slices.Contains(h.ranks, rank) }
	endsAtUnrecorded := cause.Inferred && cause.Kind == hang.NeverJoined || len(cause.Suspects) > 0
	return endsAtUnrecorded && len(ends) > 0 && !slices.ContainsFunc(ends, isElsewhere)
}

func (h *lostHost) blame(cause *result.Cause) {
	cause.Kind = hostLost
	cause.Summary = fmt.Sprintf("%s stopped answering, and the job waits for its %s", h.host, human.Ranks(h.ranks))
	cause.Evidence = append(cause.Evidence, "The watch's own process on that host was lost at about the same time.")
	cause.Ranks, cause.Suspects = h.ranks, nil
	cause.RanOn = []string{h.host}
	cause.Inferred = true
	cause.Parts = []result.Part{{Kind: result.PartHost, Name: h.host, Hosts: cause.RanOn}}
	cause.Fix = "See whether the host is up, and read its kernel log and its network link's state."
	cause.Action = result.Inspect
}

// failIfUnseen keeps a watch that lost hosts, and found no fault in the rest, from passing.
func (l lostHosts) failIfUnseen(report *result.Report) error {
	if len(l) == 0 || report.HasErrors() {
		return nil
	}
	var names []string
	for _, lost := range l {
		names = append(names, lost.name)
	}
	return job.Failed(exit.Timeout, result.Finding{
		Severity: result.Error,
		Kind:     exit.Timeout.Kind(),
		Message:  "the watch lost " + human.List(names) + ", so it did not see the whole job",
		Action:   result.Retry,
	})
}
