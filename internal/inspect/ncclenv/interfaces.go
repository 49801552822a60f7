package ncclenv

import (
	"net"
	"net/netip"
)

// LocalInterfaces lists this host's interfaces in the kernel's order.
func LocalInterfaces() ([]Interface, error) {
	all, err := net.Interfaces()

	var found []Interface
	for _, nic := range all {
		addresses, _ := nic.Addrs() // This fails for an interface that has just gone, which then has none.
		entry := Interface{Name: nic.Name, Running: nic.Flags&net.FlagRunning != 0}
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				entry.Addresses = append(entry.Addresses, prefix)
			}
		}
		found = append(found, entry)
	}
	return found, err
}
