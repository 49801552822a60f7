package pace

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// shownChannels is how many slow channels the evidence describes.
const shownChannels = 3

// slowTransfer gives one cause for all the slow channels.
func (j *job) slowTransfer(slow []slowChannel) result.Cause {
	var ends []*process
	for _, s := range slow {
		ends = append(ends, s.ends...)
	}
	worst := slow[0].worst
	where := worst.channel.title()
	if len(slow) > 1 {
		where += fmt.Sprintf(" and %d more", len(slow)-1)
	}
	cause := result.Cause{
		Severity: result.Error,
		Kind:     SlowTransfer,
		Summary:  fmt.Sprintf("transfers take %.1f times as long as they should %s", worst.lately/worst.usual(), where),
		Ranks:    []int{},
		RanOn:    []string{},
		Fix:      "Run ncclrun check on the job's hosts, and look for other traffic on their network.",
	}
	for _, s := range slow[:min(len(slow), shownChannels)] {
		cause.Evidence = append(cause.Evidence, s.worst.describe())
	}
	if !slices.ContainsFunc(slow, slowChannel.isComplete) {
		cause.Evidence = append(cause.Evidence,
			"Some members left no record, and waiting for them would look the same.")
	}

	if !slices.ContainsFunc(slow, slowChannel.isOutdoneByOthers) {
		cause.Severity = result.Warning
		cause.Evidence = append(cause.Evidence, "No other ranks do the same transfers faster, so the program may be "+
			"the cause, as by overlapping them with computation or by a communicator's settings.")
	} else if host := j.commonHost(slow); host != "" {
		onHost := slices.DeleteFunc(slices.Clone(ends), func(p *process) bool { return p.Host != host })
		cause.Summary += ", which points to " + human.Line(host)
		cause.Ranks = ranksOf(onHost)
		cause.RanOn = []string{host}
		cause.Parts = []result.Part{{Kind: result.PartHost, Name: host, Hosts: []string{host}}}
		cause.Evidence = append(cause.Evidence,
			fmt.Sprintf("Of all the hosts, only %s explains every slow transfer.", human.Line(host)))
		cause.Fix = "Run ncclrun check on that host, with a few good ones."
		cause.Action = result.Inspect
	}
	cause.Waiting = grouping.Without(ranksOf(ends), cause.Ranks)
	return cause
}

// goodPeers gives the like series that are clearly faster. Where all are slower than they were, there is none.
func (s slowChannel) goodPeers() []*timing {
	return slices.DeleteFunc(slices.Clone(s.worst.like), func(t *timing) bool {
		return t.isSlow() || t.lately*leastSlowdown > s.worst.lately
	})
}

// isOutdoneByOthers reports whether like channels have a good speed, and none of them has this one's ranks.
func (s slowChannel) isOutdoneByOthers() bool {
	ranks, good := ranksOf(s.ends), s.goodPeers()
	hasSameRanks := func(t *timing) bool {
		return slices.Contains(t.channel.ends, s.ends[0]) && slices.Equal(ranksOf(t.channel.ends), ranks)
	}
	return len(good) > 0 && !slices.ContainsFunc(good, hasSameRanks)
}

// isOutdoneWithout reports whether a like channel of good speed has no rank on the host.
func (s slowChannel) isOutdoneWithout(host string) bool {
	return slices.ContainsFunc(s.goodPeers(), func(t *timing) bool {
		return !slices.ContainsFunc(t.channel.ends, func(p *process) bool { return p.Host == host })
	})
}

// title says where a channel's operations go.
func (c *channel) title() string {
	if c.isLink {
		return "between " + human.Ranks(ranksOf(c.ends))
	}
	return "in " + c.group.title()
}

func (t *timing) describe() string {
	against := "in like communicators"
	if t.usual() == t.earlier {
		against = "earlier in the job"
	}
	return fmt.Sprintf("The %s of %s %s takes %s even for the rank that comes last, against %s %s.",
		t.name, human.Bytes(t.bytes), t.channel.title(), formatSeconds(t.lately), formatSeconds(t.usual()), against)
}

// commonHost gives the only host that can explain all the slow channels, and without which others do better, or "".
func (j *job) commonHost(slow []slowChannel) string {
	complete := slices.IndexFunc(slow, slowChannel.isComplete)
	if complete < 0 || slices.ContainsFunc(slow, func(s slowChannel) bool { return s.worst.reach == unknownReach }) {
		return ""
	}
	recorded := map[string]int{}
	fullest := 0
	for _, p := range j.processes {
		recorded[p.Host]++
		fullest = max(fullest, recorded[p.Host])
	}

	suspects := hostsOf(slow[complete].ends)
	for _, s := range slow {
		hosts := hostsOf(s.ends)
		suspects = slices.DeleteFunc(suspects, func(host string) bool {
			_, isIn := slices.BinarySearch(hosts, host)
			mayBeAbsent := !s.isComplete() && recorded[host] < fullest
			return !isIn && !mayBeAbsent
		})
	}
	if len(suspects) > 1 {
		unproven := unprovenHosts(slow)
		suspects = slices.DeleteFunc(suspects, func(host string) bool { return !unproven[host] })
	}
	othersDoBetter := func(s slowChannel) bool { return s.isOutdoneWithout(suspects[0]) }
	if len(suspects) != 1 || !slices.ContainsFunc(slow, othersDoBetter) {
		return ""
	}
	return suspects[0]
}

// unprovenHosts are those with a rank in a slow channel that is in no channel of the same kind and of good speed.
func unprovenHosts(slow []slowChannel) map[string]bool {
	proven := map[*process]bool{}
	visited := map[*timing]bool{}
	for _, s := range slow {
		like := s.worst.like
		if len(like) == 0 || visited[like[0]] {
			continue
		}
		visited[like[0]] = true
		for _, t := range s.goodPeers() {
			for _, p := range t.channel.ends {
				proven[p] = true
			}
		}
	}
	unproven := map[string]bool{}
	for _, s := range slow {
		for _, p := range s.ends {
			if !proven[p] {
				unproven[p.Host] = true
			}
		}
	}
	return unproven
}
