package hostcheck

import (
	"encoding/binary"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const pciDevices = "sys/bus/pci/devices"

var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.\d$`)

// checkBus looks at what lies between the GPUs and their peers.
func (e *exam) checkBus() {
	var devices []string
	for _, g := range e.gpus {
		if g.PCIAddress != "" && e.exists(path.Join(pciDevices, g.PCIAddress)) {
			devices = append(devices, g.PCIAddress)
		}
	}
	if len(devices) == 0 || len(devices) < len(e.gpus) {
		e.close(topicACS, result.Unchecked, "the GPUs were not found in /sys")
		e.close(topicIOMMU, result.Unchecked, "the GPUs were not found in /sys")
		return
	}
	for _, link := range e.glob("sys/class/infiniband/*/device") {
		if target, _ := fs.ReadLink(e.Root, link); pciAddress.MatchString(path.Base(target)) {
			devices = append(devices, path.Base(target))
		}
	}
	e.checkACS(devices)
	e.checkIOMMU(devices)
}

// switchPortsAbove leaves out the root port: what gets that far has gone through the CPU anyway.
func (e *exam) switchPortsAbove(device string) []string {
	target, _ := fs.ReadLink(e.Root, path.Join(pciDevices, device))
	chain := slices.DeleteFunc(strings.Split(target, "/"), func(part string) bool { return !pciAddress.MatchString(part) })
	if len(chain) < 3 {
		return nil
	}
	return chain[1 : len(chain)-1]
}

func (e *exam) checkACS(devices []string) {
	var ports, redirecting []string
	for _, device := range devices {
		ports = append(ports, e.switchPortsAbove(device)...)
	}
	slices.Sort(ports)
	ports = slices.Compact(ports)
	unread := 0
	for _, port := range ports {
		config, _ := fs.ReadFile(e.Root, path.Join(pciDevices, port, "config"))
		if len(config) <= extendedSpace {
			unread++
		} else if redirects(config) {
			redirecting = append(redirecting, port)
		}
	}
	switch {
	case len(redirecting) > 0:
		e.warn("acs", "On bare metal turn ACS off in the BIOS, or with setpci -s ADDRESS ECAP_ACS+0x6.w=0000. A virtual machine needs it on, with ATS.",
			"ACS sends traffic between GPUs and NICs through the CPU, at PCI bridge %s", human.List(redirecting))
		e.close(topicACS, result.Passed, "on at %d of %d switch ports", len(redirecting), len(ports))
	case unread > 0:
		e.close(topicACS, result.Unchecked, "only root can read it, at %s", human.Count(unread, "switch port"))
	case len(ports) == 0:
		e.close(topicACS, result.NotNeeded, "no PCI switch is visible above the GPUs")
	default:
		e.close(topicACS, result.Passed, "off at %s", human.Count(len(ports), "switch port"))
	}
}

// From the PCI Express specification.
const (
	extendedSpace = 0x100
	acsCapability = 0x000d
	acsControl    = 6
	acsRedirects  = 1<<2 | 1<<3 // of peer requests, and of their completions
)

// redirects walks the list of extended capabilities, which a bad device can make circular.
func redirects(config []byte) bool {
	at := extendedSpace
	for range len(config) / 4 {
		if at < extendedSpace || at+acsControl+2 > len(config) {
			break
		}
		header := binary.LittleEndian.Uint32(config[at:])
		if header&0xffff == acsCapability {
			return binary.LittleEndian.Uint16(config[at+acsControl:])&acsRedirects != 0
		}
		at = int(header>>20) &^ 3
	}
	return false
}

func (e *exam) checkIOMMU(devices []string) {
	outcome, text := result.Passed, "off"
	for _, device := range devices {
		group := path.Join(pciDevices, device, "iommu_group")
		switch mode := e.read(group, "type"); {
		case !e.exists(group):
		case mode == "":
			outcome, text = result.Unchecked, "on, but this kernel does not say in which mode"
		case strings.HasPrefix(mode, "DMA"):
			if len(devices) > 1 {
				e.warn("iommu", "On bare-metal x86, boot with iommu=pt or turn VT-d or AMD-Vi off.", "the IOMMU translates for GPUs or NICs, which can slow or hang transfers between them over PCIe")
			}
			e.close(topicIOMMU, result.Passed, "translating (%s)", mode)
			return
		case outcome == result.Passed:
			text = "pass-through"
		}
	}
	e.close(topicIOMMU, outcome, "%s", text)
}
