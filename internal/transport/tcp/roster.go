package tcp

import (
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

const addressBytes = net.IPv6len + 2

// roster is what a process learns by joining.
type roster struct {
	job           uint64
	addresses     addresses
	introductions []byte
}

func newRoster(reply *wire.JoinReply, coordinator netip.Addr) roster {
	return roster{
		job:           reply.GetJob(),
		addresses:     addresses{table: reply.GetAddresses(), coordinator: coordinator},
		introductions: reply.GetIntroductions(),
	}
}

// addresses says where each rank listens, in the form of wire.JoinReply.
type addresses struct {
	table []byte
	// coordinator is the address at which this process reached rank 0's host.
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
