package result

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// Rank says where one NCCL rank ran. Ranks are numbered across the whole job, also when it is split into groups.
type Rank struct {
	Rank      int    `json:"rank"`
	Process   int    `json:"process"`
	Group     int    `json:"group"`
	Host      string `json:"host"`
	HostHash  string `json:"host_hash"`
	LocalRank int    `json:"local_rank"` // of the process
	PID       int    `json:"pid"`
	Device
	// Unlisted says that a saved log shows that the rank existed, but not where it ran.
	Unlisted bool `json:"unlisted,omitempty"`
}

// Device is the GPU of a rank. The host back end has index -1 and no UUID.
type Device struct {
	GPUIndex   int    `json:"gpu_index"` // as CUDA numbers it in that process
	GPUUUID    string `json:"gpu_uuid"`
	GPUName    string `json:"gpu_name"`
	PCIAddress string `json:"pci_address"` // such as 0000:1b:00.0
}

// nccl-tests' text and JSON have no field for the host back end or for a shared GPU, so the device's name marks them.
const (
	HostDeviceName = "host memory (no GPU)"
	SharedSuffix   = " (shared)"
)

// NoDeviceName is the name of the device of a rank that a check left out before it had opened one.
const NoDeviceName = "(no device)"

// String names the rank, its host and its GPU, for messages.
func (r Rank) String() string {
	text := fmt.Sprintf("rank %d on %s", r.Rank, human.Line(r.Host))
	if r.GPUUUID != "" {
		text += fmt.Sprintf(" (GPU %d, %s, %s)", r.GPUIndex, r.PCIAddress, r.GPUUUID)
	}
	return text
}

// NameRanks names ascending ranks for a message. It describes up to three in full, and more as ranges and hosts.
func NameRanks(ranks []Rank) string {
	if len(ranks) > 3 {
		hosts := human.Line(human.List(hostsOf(ranks)))
		return fmt.Sprintf("%s on %s", human.Ranks(numbersOf(ranks)), hosts)
	}

	names := make([]string, len(ranks))
	for i, rank := range ranks {
		names[i] = rank.String()
	}
	return human.List(names)
}

// hostsOf lists each host once, in the order of its first rank.
func hostsOf(ranks []Rank) []string {
	var hosts []string
	seen := map[string]bool{}
	for _, rank := range ranks {
		if !seen[rank.Host] && !rank.Unlisted {
			seen[rank.Host] = true
			hosts = append(hosts, rank.Host)
		}
	}
	return hosts
}

func numbersOf(ranks []Rank) []int {
	var numbers []int
	for _, rank := range ranks {
		numbers = append(numbers, rank.Rank)
	}
	return numbers
}
