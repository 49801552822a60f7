package ncclenv

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Interface is a network interface of a host.
type Interface struct {
	Name      string         `json:"name"`
	Running   bool           `json:"running"`
	Addresses []netip.Prefix `json:"addresses"`
}

// SocketInterfaces gives the interfaces that NCCL will use for sockets, each with the one address that it will take.
// The first carries the set-up of every communicator. The host's interfaces must come in the kernel's order.
func (s *Settings) SocketInterfaces(host []Interface) []Interface {
	named := func(list string) []Interface {
		return s.usable(host, func(name string, _ netip.Prefix) bool { return selects(list, name, anyPort) })
	}
	if list := s.Get("NCCL_SOCKET_IFNAME"); len(list) > 1 {
		return named(list)
	}
	root, _ := netip.ParseAddrPort(s.Get("NCCL_COMM_ID"))
	nearRoot := s.usable(host, func(_ string, address netip.Prefix) bool { return address.Contains(root.Addr()) })
	ordinary := "^docker,lo"
	if s.version >= runningSince {
		ordinary += ",virbr"
	}
	for _, found := range [][]Interface{named("ib"), nearRoot, named(ordinary), named("docker"), named("lo"), named("virbr")} {
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// usable follows getifaddrs, which lists every IPv4 address before the first IPv6 one.
func (s *Settings) usable(host []Interface, wanted func(string, netip.Prefix) bool) []Interface {
	families := map[string][]int{"AF_INET": {32}, "AF_INET6": {128}}[s.Get("NCCL_SOCKET_FAMILY")]
	if families == nil {
		families = []int{32, 128}
	}
	var found []Interface
	taken := map[string]bool{}
	for _, bits := range families {
		for _, nic := range host {
			i := slices.IndexFunc(nic.Addresses, func(address netip.Prefix) bool {
				return address.Addr().BitLen() == bits && address.Addr() != netip.IPv6Loopback() && wanted(nic.Name, address)
			})
			if i >= 0 && !taken[nic.Name] && (nic.Running || s.version < runningSince) {
				taken[nic.Name] = true
				found = append(found, Interface{nic.Name, nic.Running, nic.Addresses[i : i+1]})
			}
		}
	}
	return found
}

// UsesRDMA reports whether the settings let NCCL use InfiniBand or RoCE at all.
func (s *Settings) UsesRDMA() bool {
	return s.Int("NCCL_IB_DISABLE", 0) == 0 && !strings.EqualFold(s.Get("NCCL_NET"), "socket")
}

// UsesRDMAPort reports whether the settings let NCCL use a port of an InfiniBand or RoCE device.
func (s *Settings) UsesRDMAPort(device string, port int) bool {
	return s.UsesRDMA() && selects(s.Get("NCCL_IB_HCA"), device, port)
}

const anyPort = -1

// selects applies a list of the form [^][=]name[:port],... Names are prefixes unless = comes first; ^ inverts the list.
func selects(list, name string, port int) bool {
	list, inverted := strings.CutPrefix(list, "^")
	list, exact := strings.CutPrefix(list, "=")
	entries, matched := 0, false
	for entry := range strings.SplitSeq(list, ",") {
		fields := append(strings.Split(entry, ":"), "")
		if fields[0] == "" {
			continue
		}
		entries++
		nameFits := name == fields[0] || !exact && strings.HasPrefix(name, fields[0])
		portFits := port == anyPort || fields[1] == "" || strings.TrimSpace(fields[1]) == strconv.Itoa(port)
		matched = matched || nameFits && portFits
	}
	return (matched || entries == 0) != inverted
}
