package hostcheck

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// place is where a rank stands in the job.
type place struct {
	localRank, localSize int
	severalHosts         bool
}

// notes are what one rank sends to rank 0.
type notes struct {
	Checks   []result.HostCheck
	Findings []result.Finding
	// The rest comes only from the first rank of each host.
	HostFindings []result.Finding   `json:",omitempty"`
	HostChecks   []result.HostCheck `json:",omitempty"`
	Facts        map[string]string  `json:",omitempty"` // that ought to be the same on every host
	Settings     []result.Variable  `json:",omitempty"`
	Links        result.Links       `json:",omitzero"`
}

// exam is one rank's examination under way.
type exam struct {
	machine
	Options
	place
	notes

	software result.Software
	settings *ncclenv.Settings
	ownGPU   string // the PCI address of the GPU that this rank would take
	gpus     []health.GPU
	ports    []port
	worst    result.Outcome // of the findings since the last topic was closed
}

// examine has every rank check what belongs to a process, and the first on each host the rest.
func examine(m machine, options Options, at place) *exam {
	e := &exam{machine: m, Options: options, place: at}
	e.Facts, e.Links = map[string]string{}, result.Links{NVLink: map[string]float64{}, PCIe: map[string]float64{}}
	if at.localRank == 0 {
		e.checkGPUs()
		e.checkBus()
		e.checkSharedMemory()
		e.HostChecks, e.HostFindings, e.Checks, e.Findings = e.Checks, e.Findings, nil, nil
	}
	e.checkCUDA()
	e.checkNCCL()
	e.checkSettings()
	e.checkBinding()
	e.checkRDMA()
	e.checkGPUDirect()
	e.checkMemlock()
	e.checkInterface()
	if at.localRank != 0 {
		e.notes = notes{Checks: e.Checks, Findings: e.Findings}
	}
	return e
}

func (e *exam) find(f result.Finding) {
	e.Findings, e.worst = append(e.Findings, f), worse(e.worst, result.Outcome(f.Severity))
}

func (e *exam) warn(kind, fix, format string, args ...any) {
	e.find(result.Finding{Severity: result.Warning, Kind: kind, Message: fmt.Sprintf(format, args...), Fix: fix})
}

func (e *exam) fail(kind, fix, format string, args ...any) {
	e.find(result.Finding{Severity: result.Error, Kind: kind, Message: fmt.Sprintf(format, args...), Fix: fix})
}

// close ends a topic with what was seen. Its outcome is no better than that of the findings made on the way.
func (e *exam) close(topic string, outcome result.Outcome, format string, args ...any) {
	e.Checks = append(e.Checks, result.HostCheck{Topic: topic, Outcome: worse(outcome, e.worst), Text: fmt.Sprintf(format, args...)})
	e.worst = ""
}

var outcomes = []result.Outcome{result.NotNeeded, result.Passed, result.Unchecked, result.Warned, result.Faulty}

func worse(a, b result.Outcome) result.Outcome {
	if slices.Index(outcomes, b) > slices.Index(outcomes, a) {
		return b
	}
	return a
}

// The topics, in the order that they are shown.
const (
	topicDriver    = "driver"
	topicCUDA      = "CUDA"
	topicNCCL      = "NCCL"
	topicSettings  = "settings"
	topicGPUs      = "GPUs"
	topicECC       = "ECC"
	topicRows      = "remapped rows"
	topicThrottle  = "throttling"
	topicPCIe      = "PCIe"
	topicNVLink    = "NVLink"
	topicFabric    = "fabric"
	topicProcesses = "other processes"
	topicPeers     = "peer access"
	topicShm       = "/dev/shm"
	topicMemlock   = "memlock"
	topicBinding   = "CPU binding"
	topicInterface = "interface"
	topicRDMA      = "RDMA"
	topicGPUDirect = "GPUDirect"
	topicACS       = "ACS"
	topicIOMMU     = "IOMMU"
)

var topics = []string{
	topicDriver, topicCUDA, topicNCCL, topicSettings, topicGPUs, topicECC, topicRows, topicThrottle, topicPCIe, topicNVLink, topicFabric,
	topicProcesses, topicPeers, topicShm, topicMemlock, topicBinding, topicInterface, topicRDMA, topicGPUDirect, topicACS, topicIOMMU,
}
