package nightly

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	checkBytes   = 128 << 20
	tolerance    = 0.15
	hostsPerLeaf = 16
)

// check is one night's report in the making.
type check struct {
	Fleet
	night  int
	hosts  []int // those in the job
	report *result.Report
	noise  *rand.Rand
}

// Report gives a night's check at the default level. Nights are counted from 0.
func (f Fleet) Report(night int) *result.Report {
	c := &check{Fleet: f, night: night, noise: rand.New(rand.NewPCG(f.Seed, uint64(night)))}
	nccl, driver := f.versions(night)
	c.report = &result.Report{
		Schema:      result.Schema,
		Status:      result.OK,
		Command:     "check",
		Version:     "simulated",
		Backend:     "nccl",
		Started:     Started(night),
		Finished:    Started(night).Add(3 * time.Minute),
		JobID:       fmt.Sprint(1000 + night),
		Nodes:       map[string]string{},
		Software:    result.Software{NCCL: nccl, CUDADriver: "12.8"},
		Environment: map[string]string{},
		Results:     []result.Row{},
		Findings:    []result.Finding{},
		Notes:       []string{},
		Check:       &result.Check{Tolerance: tolerance, Bytes: checkBytes, Level: "default", SetUps: 20},
		Doctor:      &result.Doctor{},
	}
	for host := range f.Hosts {
		if f.Away == nil || !f.Away(night, host) {
			c.addHost(host, driver)
		}
	}
	c.addStages()

	gpus := result.Tested{Tested: len(c.report.Ranks), Present: len(c.report.Ranks)}
	hosts := result.Tested{Tested: len(c.hosts), Present: len(c.hosts)}
	c.report.Check.Coverage = &result.Coverage{Hosts: hosts, GPUs: gpus, NICs: gpus}
	if c.report.HasErrors() {
		c.report.Findings = result.JoinByHost(c.report.Findings)
		c.report.Status = result.Failed
		c.report.ExitCode = int(exit.BadVerdict)
	}
	return c.report
}

func (f Fleet) versions(night int) (nccl, driver string) {
	nccl, driver = "2.27.3", "570.86.15"
	for _, upgrade := range f.Upgrades {
		if upgrade.Night <= night {
			nccl = cmp.Or(upgrade.NCCL, nccl)
			driver = cmp.Or(upgrade.Driver, driver)
		}
	}
	return nccl, driver
}

func nicName(index int) string { return fmt.Sprint("mlx5_", index) }

func (c *check) addHost(host int, driver string) {
	name := HostName(host)
	inventory := result.HostInventory{
		Name:         name,
		Switches:     []string{fmt.Sprint("leaf", host/hostsPerLeaf), "spine"},
		SwitchSource: "topology file",
		GPUsPresent:  c.GPUs,
	}
	examined := result.ExaminedHost{
		Name:   name,
		Checks: []result.HostCheck{{Topic: "driver", Outcome: result.Passed, Text: driver + ", libnvidia-ml.so.1"}},
	}
	for index := range c.GPUs {
		rank := len(c.report.Ranks)
		card := c.cardIn(host, index)
		c.report.Ranks = append(c.report.Ranks, result.Rank{
			Rank: rank, Process: rank, Host: name, HostHash: fmt.Sprintf("%016x", host),
			LocalRank: index, PID: 4000 + index,
			Device: result.Device{
				GPUIndex:   index,
				GPUUUID:    fmt.Sprintf("GPU-%08x-%04x-4000-8000-%012x", host, index, card),
				GPUName:    "NVIDIA H100 80GB HBM3",
				PCIAddress: fmt.Sprintf("0000:%02x:00.0", 0x18+0x10*index),
			},
		})
		inventory.GPUs = append(inventory.GPUs, result.GPUPlace{
			Rank: rank, NUMANode: new(2 * index / c.GPUs), NICs: []string{nicName(index)}, NVLink: true,
			Serial: fmt.Sprintf("165%05d%02d%03d", host, index, card), VBIOS: "96.00.74.00.01",
		})
		inventory.NICs = append(inventory.NICs, result.NIC{
			Name: nicName(index), RDMA: true, Active: true, Gigabits: 400, Model: "MT4129", Firmware: "28.39.1002",
			GUID:       fmt.Sprintf("a088:c203:%04x:%04x", host, index),
			PCIAddress: fmt.Sprintf("0000:%02x:00.0", 0x19+0x10*index),
		})
		examined.Ranks = append(examined.Ranks, rank)
	}
	if !c.Brief {
		for _, topic := range topics {
			text := fmt.Sprintf("as expected on %d GPUs and %[1]d ports", c.GPUs)
			passed := result.HostCheck{Topic: topic, Outcome: result.Passed, Text: text}
			examined.Checks = append(examined.Checks, passed)
		}
	}

	c.hosts = append(c.hosts, host)
	c.report.Nodes[name] = name
	c.report.Check.Inventory = append(c.report.Check.Inventory, inventory)
	c.report.Doctor.Hosts = append(c.report.Doctor.Hosts, examined)
}

// cardIn counts the swaps of a slot so far.
func (c *check) cardIn(host, index int) (card int) {
	for _, swap := range c.Swaps {
		if swap.Host == host && swap.Index == index && swap.Night <= c.night {
			card++
		}
	}
	return card
}

var topics = []string{
	"CUDA", "NCCL", "settings", "GPUs", "Xid", "recovery", "ECC", "remapped rows", "throttling", "clocks",
	"power limit", "VBIOS", "PCIe", "NVLink", "fabric", "other processes", "peer access", "/dev/shm", "memlock",
	"CPU binding", "interface", "RDMA", "port errors", "plugins", "GPUDirect", "ACS", "IOMMU",
}
