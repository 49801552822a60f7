package joblog

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/nccllog/hint"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// link is a host's complaint about another. from is "" if the complaining host is unknown.
type link struct{ from, to string }

// linksOf gives each different complaint once. One about the host's own processes tells nothing of hosts.
func (f *failure) linksOf(events []*event) []link {
	var links []link
	seen := map[link]bool{}
	accused := map[string]bool{}
	for _, e := range events {
		l := link{from: e.host, to: f.hostOf(e.subject)}
		if l.to != "" && l.to != l.from && !seen[l] {
			seen[l] = true
			links = append(links, l)
			accused[l.to] = accused[l.to] || l.from != ""
		}
	}
	// PyTorch repeats an error without its rank.
	return slices.DeleteFunc(links, func(l link) bool { return l.from == "" && accused[l.to] })
}

// commonEnd gives the one host that is at an end of all the links, if they have at least two other ends.
func commonEnd(links []link) string {
	if len(endsOf(links)) <= 2 {
		return ""
	}
	for _, host := range []string{links[0].to, links[0].from} {
		missesOne := slices.ContainsFunc(links, func(l link) bool { return l.from != host && l.to != host })
		if host != "" && !missesOne {
			return host
		}
	}
	return ""
}

// silentPeers gives the hosts that others complain of, and that complain of no one. A failure spreads from host to
// host, so the chain of complaints ends where it began.
func silentPeers(links []link) []string {
	complains := map[string]bool{}
	for _, l := range links {
		complains[l.from] = true
	}
	var silent []string
	for _, l := range links {
		if !complains[l.to] {
			silent = append(silent, l.to)
		}
	}
	slices.Sort(silent)
	return slices.Compact(silent)
}

// pointAt makes a cause name a peer, which may be known only by its address.
func (f *failure) pointAt(cause *result.Cause, peer string, events []*event) {
	if _, err := netip.ParseAddr(peer); err == nil {
		f.note("The log does not show which host has the address %s. With NCCL_DEBUG=INFO it would.", peer)
		return
	}
	cause.RanOn = []string{peer}
	at := slices.IndexFunc(events, func(e *event) bool { return f.hostOf(e.subject) == peer })
	if at >= 0 {
		cause.Evidence = []string{events[at].quote()}
		if events[at].subject != peer {
			cause.Evidence = append(cause.Evidence, fmt.Sprintf("%s is an address of %s.", events[at].subject, peer))
		}
	}
}

// symptom starts a cause that blames no rank. It quotes the first event.
func symptom(events []*event, kind, summary string) result.Cause {
	return result.Cause{Severity: result.Error, Kind: kind, Summary: summary, Evidence: []string{events[0].quote()}}
}

// networkCause describes failed RDMA transfers. They blame no hardware alone, since a peer that ends causes them too.
func (f *failure) networkCause() result.Cause {
	failures := ofKind(f.origins, transferFailed)
	links := f.linksOf(failures)
	if cause, found := f.portCause(failures, links); found {
		return cause
	}

	cause := symptom(failures, Network, "RDMA transfers failed")
	hub, silent := commonEnd(links), silentPeers(links)
	switch hosts := endsOf(links); {
	case hub != "":
		cause.Summary = fmt.Sprintf("RDMA transfers failed between %s and %d other hosts", hub, len(hosts)-1)
		f.pointAt(&cause, hub, failures)
	case len(links) == 1 && links[0].from == "":
		cause.Summary = "RDMA transfers to " + silent[0] + " failed"
		f.pointAt(&cause, silent[0], failures)
	case len(hosts) == 2 && links[0].from != "":
		cause.Summary = fmt.Sprintf("RDMA transfers failed between %s and %s", hosts[0], hosts[1])
	case len(hosts) > 1 && links[0].from == "":
		cause.Summary = "RDMA transfers to " + human.List(hosts) + " failed"
	case len(hosts) > 2:
		cause.Summary = "RDMA transfers failed among " + human.List(hosts) + ", with no host common to all"
	}
	cause.Fix = cmp.Or(hint.For(failures[0].text), "Run ncclrun doctor on both hosts, and ncclrun check on all") + "."
	cause.Action = result.Inspect
	return cause
}

// endsOf gives the hosts of some links, sorted.
func endsOf(links []link) []string {
	var hosts []string
	for _, l := range links {
		hosts = append(hosts, l.from, l.to)
	}
	slices.Sort(hosts)
	return slices.DeleteFunc(slices.Compact(hosts), func(host string) bool { return host == "" })
}

// portCause blames the ports that went down on hosts whose transfers failed. A job may not use a port that goes down,
// or may outlast the loss, so one that came back counts only if that was about when transfers failed.
func (f *failure) portCause(failures []*event, links []link) (result.Cause, bool) {
	involved := slices.Concat(endsOf(links), hostsOf(failures))
	slices.Sort(involved)
	downs := where(f.portsDown(failures[0]), func(e *event) bool {
		_, found := slices.BinarySearch(involved, e.host)
		return found
	})
	if len(downs) == 0 {
		return result.Cause{}, false
	}

	var parts []result.Part
	var names []string
	for _, e := range downs {
		part := result.Part{Kind: result.PartHost, Name: e.host, Hosts: []string{e.host}}
		name := "an RDMA port of " + e.host
		if e.subject != "" {
			part.Kind = result.PartNIC
			part.Name = strings.TrimSuffix(e.subject, ":1")
			name = part.Name + " of " + e.host
		}
		parts = append(parts, part)
		names = append(names, name)
	}
	cause := causeBy(downs, Hardware, human.List(names)+" went down, and transfers failed")
	cause.Evidence = append(cause.Evidence, failures[0].quote())
	cause.Fix = "Check that port, its cable and its switch port: ncclrun doctor on the host shows its counters."
	cause.Action = result.Inspect
	f.blame(&cause, parts)
	return cause, true
}

// portsDown gives each port's last loss, unless the port came back and the job went on.
func (f *failure) portsDown(failed *event) []*event {
	changes := where(f.events, func(e *event) bool { return (e.kind == portDown || e.kind == portUp) && e.host != "" })
	var downs []*event
	for _, port := range grouping.By(changes, func(e *event) link { return link{e.host, e.subject} }) {
		losses := ofKind(port, portDown)
		if len(losses) == 0 {
			continue
		}
		last, loss := port[len(port)-1], losses[len(losses)-1]
		if last == loss || last.log == failed.log && failed.line-last.line <= nearLines {
			downs = append(downs, loss)
		}
	}
	return downs
}

// peerCause describes a failure of which the logs have only lost connections and exits.
func (f *failure) peerCause() result.Cause {
	failed := where(f.events, (*event).failed)
	losses := ofKind(f.events, peerLost)
	cause := symptom(failed, PeerLost, "the job failed, and the log does not show where it began")
	cause.Waiting = ranksOf(where(failed, func(e *event) bool { return e.kind.isVictims() }))
	cause.Fix = "Give the logs of all the job's hosts. " + dumpAdvice
	if len(losses) == 0 {
		return cause
	}

	cause.Summary = "ranks lost their connections, and the log does not show which ended first"
	cause.Evidence = []string{losses[0].quote()}
	if silent := silentPeers(f.linksOf(losses)); len(silent) == 1 {
		peer := silent[0]
		cause.Summary = fmt.Sprintf("ranks lost their connections to %s, and the log does not show why", peer)
		cause.Fix = "Look at the job's output on " + peer + ", and at its dmesg for a kill, an Xid or a reboot."
		f.pointAt(&cause, peer, losses)
	}
	unreachable := where(losses, func(e *event) bool {
		return containsAny(e.text, "No route", "unreachable", "timed out")
	})
	if len(unreachable) > 0 {
		if advice := hint.For(unreachable[0].text); advice != "" {
			cause.Fix = advice + "."
		}
	}
	if signals := ofKind(f.events, signalled); len(signals) > 0 {
		cause.Evidence = append(cause.Evidence, signals[0].quote())
	}
	return cause
}
