package hostcheck

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

var hostOnly = regexp.MustCompile(`^(docker|virbr|br-|cni|podman|lxcbr|lxdbr)`)

func (e *exam) checkInterface() {
	const fix = "Set NCCL_SOCKET_IFNAME to an interface on a network that all hosts share. Names are prefixes; a leading = makes them exact."
	all, err := e.interfaces()
	if err != nil {
		e.close(topicInterface, result.Unchecked, "%v", err)
		return
	}
	bad := e.fail
	if e.Host { // which uses MPI's network
		bad = e.warn
	}
	chosen := e.settings.SocketInterfaces(all)
	if len(chosen) == 0 {
		bad("interface", fix, "NCCL will find no interface with NCCL_SOCKET_IFNAME=%q; there are %s", e.settings.Get("NCCL_SOCKET_IFNAME"), listInterfaces(all))
		e.close(topicInterface, result.Passed, "none")
		return
	}
	first, address := chosen[0], chosen[0].Addresses[0].Addr()
	switch {
	case !e.severalHosts:
	case address.IsLoopback(), !first.Running:
		bad("interface", fix, "NCCL will use %s, which other hosts cannot reach", first.Name)
	case hostOnly.MatchString(first.Name), address.IsLinkLocalUnicast():
		e.warn("interface", fix, "NCCL will use %s, which other hosts probably cannot reach", first.Name)
	}
	e.Facts["the interface that NCCL will use"] = first.Name
	e.Facts["the address family that NCCL will use"] = map[bool]string{true: "IPv4", false: "IPv6"}[address.Is4()]
	if mtu := e.read("sys/class/net", first.Name, "mtu"); mtu != "" {
		e.Facts["the MTU of NCCL's interface"] = mtu
	}
	for _, nic := range chosen {
		if megabits, _ := strconv.Atoi(e.read("sys/class/net", nic.Name, "speed")); megabits > 0 && len(e.ports) == 0 {
			e.Links.Network = append(e.Links.Network, float64(megabits)/8000)
		}
	}
	e.close(topicInterface, result.Passed, "%s", listInterfaces(chosen))
}

func listInterfaces(all []ncclenv.Interface) string {
	var names []string
	for _, nic := range all {
		if len(nic.Addresses) > 0 {
			names = append(names, fmt.Sprintf("%s %s", nic.Name, nic.Addresses[0]))
		}
	}
	return human.List(names)
}
