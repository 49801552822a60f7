package tcp

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
)

const portBytes = 2

// addresses says where each rank listens, in the form of wire.Roster.
type addresses struct {
	table []byte
	ranks int
	// coordinator is the address at which this process reached the coordinator's host.
	coordinator netip.Addr
}

// addressTable encodes the address of each rank. That of an absent rank is the zero value.
func addressTable(all []netip.AddrPort) (table []byte) {
	ipBytes := net.IPv4len
	if slices.ContainsFunc(all, func(address netip.AddrPort) bool { return address.Addr().Unmap().Is6() }) {
		ipBytes = net.IPv6len
	}
	for _, address := range all {
		ip := address.Addr().As16() // An IPv4 address is in the last four bytes.
		table = append(table, ip[len(ip)-ipBytes:]...)
		table = binary.BigEndian.AppendUint16(table, address.Port())
	}
	return table
}

func (a addresses) valid() bool {
	return len(a.table) == a.ranks*(net.IPv4len+portBytes) || len(a.table) == a.ranks*(net.IPv6len+portBytes)
}

// of gives a rank's address. One that the coordinator saw as a loopback address means the coordinator's host.
func (a addresses) of(rank int) netip.AddrPort {
	entryBytes := len(a.table) / a.ranks
	entry := a.table[rank*entryBytes:]
	ipBytes := entryBytes - portBytes
	ip, _ := netip.AddrFromSlice(entry[:ipBytes])
	ip = ip.Unmap()
	if ip.IsLoopback() {
		ip = a.coordinator
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(entry[ipBytes:]))
}

func addressOf(address net.Addr) netip.AddrPort { return address.(*net.TCPAddr).AddrPort() }
