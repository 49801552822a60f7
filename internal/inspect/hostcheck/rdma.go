package hostcheck

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// port is one of an InfiniBand or RoCE device.
type port struct {
	name, state, layer string
	gigabits           float64
	selected           bool
}

func (e *exam) readPorts() []port {
	var ports []port
	for _, dir := range e.glob("sys/class/infiniband/*/ports/*") {
		device := path.Base(path.Dir(path.Dir(dir)))
		number, _ := strconv.Atoi(path.Base(dir))
		p := port{name: fmt.Sprintf("%s:%d", device, number), layer: e.read(dir, "link_layer"), selected: e.settings.UsesRDMAPort(device, number)}
		_, p.state, _ = strings.Cut(e.read(dir, "state"), ": ")
		rate, _, _ := strings.Cut(e.read(dir, "rate"), " ")
		p.gigabits, _ = strconv.ParseFloat(rate, 64)
		ports = append(ports, p)
	}
	return ports
}

func (e *exam) checkRDMA() {
	all, list := e.readPorts(), e.settings.Get("NCCL_IB_HCA")
	e.Facts["the RDMA ports in use"] = "none"
	switch {
	case !e.exists("sys/class"):
		e.close(topicRDMA, result.Unchecked, "/sys cannot be read")
		return
	case !e.settings.UsesRDMA():
		e.close(topicRDMA, result.NotNeeded, "turned off by NCCL_IB_DISABLE or NCCL_NET; there are %s", human.Count(len(all), "port"))
		return
	case list != "" && !slices.ContainsFunc(all, func(p port) bool { return p.selected }):
		e.warn("rdma", "Correct the list; ibstat gives the names.", "NCCL_IB_HCA=%q selects none of the %s here, so NCCL will use sockets", list, human.Count(len(all), "RDMA port"))
	}
	if len(all) == 0 {
		e.close(topicRDMA, result.NotNeeded, "no device, so NCCL will use sockets")
		return
	}
	kinds, outcome := map[string][]string{}, result.Passed
	for _, p := range all {
		kind := e.checkPort(p, list != "" && list[0] != '^')
		if kinds[kind] = append(kinds[kind], p.name); p.state == "" {
			outcome = result.Unchecked
		}
	}
	e.checkPortsInUse(slices.ContainsFunc(all, func(p port) bool { return p.selected }))
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		parts = append(parts, kind+": "+human.List(kinds[kind]))
	}
	e.close(topicRDMA, outcome, "%s", strings.Join(parts, "; "))
}

// checkPort says what kind of port p is. One with no cable is normal, unless it was asked for by name.
func (e *exam) checkPort(p port, named bool) string {
	switch {
	case !p.selected:
		return "not selected"
	case p.state == "":
		return "unreadable"
	case p.state == "ACTIVE":
		e.ports, e.Links.Network = append(e.ports, p), append(e.Links.Network, p.gigabits/8)
		return p.kind()
	case p.state == "INIT":
		e.warn("rdma", "Start a subnet manager (opensm) on that fabric.", "%s has a link, but no subnet manager has set it up", p.name)
	case named:
		e.warn("rdma", "Check its cable and switch port with ibstat or mlxlink.", "%s is in NCCL_IB_HCA, but is %s", p.name, p.state)
	}
	return p.state
}

func (p port) kind() string { return fmt.Sprintf("%g Gb/s %s", p.gigabits, p.layer) }

func (e *exam) checkPortsInUse(anySelected bool) {
	if len(e.ports) == 0 {
		if anySelected {
			e.warn("rdma", "Check the cables and switch ports with ibstat.", "no RDMA port is active, so NCCL will use sockets")
		}
		return
	}
	counts := map[string]int{}
	for _, p := range e.ports {
		counts[p.kind()]++
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%d x %s", counts[kind], kind))
	}
	e.Facts["the RDMA ports in use"] = strings.Join(kinds, " and ")
	if len(kinds) > 1 {
		e.warn("rdma", "If a link came up slow, check its cable; if some ports are for storage or management, leave them out with NCCL_IB_HCA.",
			"NCCL may use unlike RDMA ports together: %s", strings.Join(kinds, " and "))
	}
	if len(e.glob("dev/infiniband/uverbs*")) == 0 {
		e.warn("rdma", "Load ib_uverbs, or give the container the devices (--device /dev/infiniband).", "RDMA ports are active, but /dev/infiniband has no device, so NCCL will use sockets")
	}
}

func (e *exam) checkGPUDirect() {
	var major, minor int
	_, _ = fmt.Sscanf(e.read("proc/sys/kernel/osrelease"), "%d.%d", &major, &minor)
	switch driver := e.read("proc/driver/nvidia/version"); {
	case !e.exists("sys/class"):
		e.close(topicGPUDirect, result.Unchecked, "/sys cannot be read")
	case len(e.ports) == 0:
		e.close(topicGPUDirect, result.NotNeeded, "no RDMA port in use")
	case e.exists("sys/module/nvidia_peermem"), len(e.glob("sys/kernel/mm/memory_peers/nv*")) > 0:
		e.close(topicGPUDirect, result.Passed, "the peer memory module is loaded")
	case driver == "":
		e.close(topicGPUDirect, result.Unchecked, "no NVIDIA driver is visible")
	case strings.Contains(driver, "Open Kernel") && (major > 5 || major == 5 && minor >= 12) && e.settings.Int("NCCL_DMABUF_ENABLE", 1) != 0:
		e.close(topicGPUDirect, result.Unchecked, "no peer memory module; driver and kernel allow DMA-BUF, which only a run can confirm")
	default:
		e.warn("gpudirect", "Run modprobe nvidia-peermem, or use the open kernel driver on Linux 5.12 or later for DMA-BUF.",
			"GPUDirect RDMA is not available, so network traffic is copied through host memory")
		e.close(topicGPUDirect, result.Passed, "neither a peer memory module nor DMA-BUF")
	}
}
