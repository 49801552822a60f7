package tcp

import (
	"fmt"
	"net/netip"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

// seat is a process's place in a job. Unlike its rank, it does not depend on how many ranks the other hosts start.
// Where a launcher starts the processes, each counts as a host.
type seat struct{ host, local int }

func seatOf(rank, perHost int) seat {
	perHost = max(1, perHost)
	return seat{host: rank / perHost, local: rank % perHost}
}

// member is a process that has come to a coordinator.
type member struct {
	request *wire.JoinRequest
	address netip.AddrPort
}

func (m *member) seat() seat { return seatOf(int(m.request.GetRank()), m.perHost()) }

func (m *member) perHost() int { return max(1, int(m.request.GetPerHost())) }

func (m *member) hosts() int { return int(m.request.GetSize()) / m.perHost() }

func (m *member) hostName() string { return human.Line(m.request.GetHost()) }

// hostMembers are those of one host, by local rank. It has an entry for each rank that the host starts, which is nil
// until that rank comes. It is empty if none has.
type hostMembers []*member

// first gives the lowest of the members that have come, or nil.
func (h hostMembers) first() *member {
	for _, m := range h {
		if m != nil {
			return m
		}
	}
	return nil
}

func (h hostMembers) count() (count int) {
	for _, m := range h {
		if m != nil {
			count++
		}
	}
	return count
}

func (h hostMembers) complete() bool { return len(h) > 0 && h.count() == len(h) }

// hasMostRanks reports whether the host counts toward a majority: over half of its ranks are here, or half with the
// first. So a host whose ranks have gone to two coordinators counts for one at most.
func (h hostMembers) hasMostRanks() bool {
	twice := 2 * h.count()
	return twice > len(h) || twice > 0 && twice == len(h) && h[0] != nil
}

// attendance is a set of members.
type attendance struct {
	hosts []hostMembers
	// completeHosts and countingHosts are the numbers of hosts that are complete, and that count.
	completeHosts, countingHosts int
}

func newAttendance(hosts int) *attendance { return &attendance{hosts: make([]hostMembers, hosts)} }

func (a *attendance) complete() bool    { return a.completeHosts == len(a.hosts) }
func (a *attendance) hasMajority() bool { return 2*a.countingHosts > len(a.hosts) }

// at gives the member in a seat, or nil.
func (a *attendance) at(s seat) *member {
	if s.host < 0 || s.host >= len(a.hosts) || s.local < 0 || s.local >= len(a.hosts[s.host]) {
		return nil
	}
	return a.hosts[s.host][s.local]
}

// add puts a member in its seat, in place of any that is there.
func (a *attendance) add(m *member) {
	s := m.seat()
	if a.hosts[s.host] == nil {
		a.hosts[s.host] = make(hostMembers, m.perHost())
	}
	a.set(s, m)
}

// remove takes a member out, unless another has its seat by now.
func (a *attendance) remove(m *member) {
	s := m.seat()
	if a.at(s) != m {
		return
	}
	a.set(s, nil)
	if a.hosts[s.host].count() == 0 { // The host may come again with another number of ranks.
		a.hosts[s.host] = nil
	}
}

func (a *attendance) set(s seat, m *member) {
	host := a.hosts[s.host]
	a.tally(host, -1)
	host[s.local] = m
	a.tally(host, +1)
}

func (a *attendance) tally(host hostMembers, step int) {
	if host.complete() {
		a.completeHosts += step
	}
	if host.hasMostRanks() {
		a.countingHosts += step
	}
}

// conflict says why a member does not fit the job of own, the coordinator, which is in the set.
func (a *attendance) conflict(m, own *member) error {
	request, want := m.request, own.request
	const advice = "give every host the same options"
	mayDiffer := want.GetPartial() && want.GetPerHost() > 0 && request.GetPerHost() > 0
	switch {
	case request.GetVersion() != want.GetVersion():
		return fmt.Errorf("%s has version %q of ncclrun, but %s has %q: install the same on every host",
			m.hostName(), request.GetVersion(), own.hostName(), want.GetVersion())
	case request.GetPartial() != want.GetPartial():
		return fmt.Errorf("%s and %s run different commands: %s", m.hostName(), own.hostName(), advice)
	case request.GetPerHost() != want.GetPerHost() && !mayDiffer:
		return fmt.Errorf("%s starts %s, but %s starts %d: look for a missing GPU, or give all the same --per-host",
			m.hostName(), human.Count(int(request.GetPerHost()), "rank"), own.hostName(), want.GetPerHost())
	case request.GetSize() != int64(own.hosts()*m.perHost()) ||
		request.GetRank() < 0 || request.GetRank() >= request.GetSize():
		return fmt.Errorf("%s joins as rank %d of %d, but %s expects %d ranks: %s",
			m.hostName(), request.GetRank(), request.GetSize(), own.hostName(), own.hosts()*m.perHost(), advice)
	}

	rival := a.at(m.seat())
	if siblings := a.hosts[m.seat().host]; len(siblings) > 0 && len(siblings) != m.perHost() {
		rival = siblings.first()
	}
	if rival != nil && rival.request.GetProcess() != request.GetProcess() {
		return fmt.Errorf("processes on %s and %s both claim rank %d: start each once, with an index of its own, "+
			"and give each job its own secret", rival.hostName(), m.hostName(), request.GetRank())
	}
	return nil
}
