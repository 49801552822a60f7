package tcp

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"

	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

const addressBytes = net.IPv6len + 2

// roster is what a process learns by joining.
type roster struct {
	rank, size    int
	job           uint64
	addresses     addresses
	introductions []byte
	absences      []transport.Absence
	// absent holds the ranks of the absences.
	absent map[int]bool
}

func newRoster(reply *wire.JoinReply, coordinator netip.Addr) (roster, error) {
	r := roster{
		rank:          int(reply.GetRank()),
		size:          int(reply.GetSize()),
		job:           reply.GetJob(),
		addresses:     addresses{table: reply.GetAddresses(), coordinator: coordinator},
		introductions: reply.GetIntroductions(),
		absent:        map[int]bool{},
	}
	if r.rank < 0 || r.rank >= r.size || len(r.addresses.table) != r.size*addressBytes {
		return roster{}, errors.New("the coordinator sent a list of addresses that does not fit the job's size")
	}
	for _, sent := range reply.GetAbsences() {
		absence := transport.Absence{Host: sent.GetHost(), TooFew: sent.GetTooFew(), Text: sent.GetText()}
		for _, rank := range sent.GetRanks() {
			absence.Ranks = append(absence.Ranks, int(rank))
			r.absent[int(rank)] = true
		}
		r.absences = append(r.absences, absence)
	}
	return r, nil
}

// addresses says where each rank listens, in the form of wire.JoinReply.
type addresses struct {
	table []byte
	// coordinator is the address at which this process reached the coordinator's host.
	coordinator netip.Addr
}

func appendAddress(table []byte, address netip.AddrPort) []byte {
	ip := address.Addr().As16()
	return binary.BigEndian.AppendUint16(append(table, ip[:]...), address.Port())
}

// of gives a rank's address. One that the coordinator saw as a loopback address means the coordinator's host.
func (a addresses) of(rank int) netip.AddrPort {
	entry := a.table[rank*addressBytes:]
	ip := netip.AddrFrom16([net.IPv6len]byte(entry)).Unmap()
	if ip.IsLoopback() {
		ip = a.coordinator
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(entry[net.IPv6len:]))
}

func addressOf(address net.Addr) netip.AddrPort { return address.(*net.TCPAddr).AddrPort() }
