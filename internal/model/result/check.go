package result

import "fmt"

// The stages of a check, in the order that they run.
const (
	StageMemory   = "memory"    // a copy within one GPU
	StageHostCopy = "host_copy" // the slower direction between a GPU and host memory
	StageHost     = "host"      // a host's ranks together
	StageGPUPairs = "gpu_pairs" // two ranks of one host

	StageDomainPairs = "domain_pairs" // the same local rank of two hosts, over NVLink
	StageDomain      = "domain"       // the ranks of one NVLink domain together

	StageNIC    = "nic"    // as StageRail, with each rank held to one NIC
	StageRail   = "rail"   // the same local rank of two hosts, over the network
	StageLeaf   = "leaf"   // pairs of hosts inside their leaves, all at once
	StageAcross = "across" // pairs of hosts across leaves, all at once

	StageAllToAll = "alltoall"
	StageLarge    = "everyone_large" // everyone, at a size that grows with the job
	StageEveryone = "everyone"
	StageHealthy  = "healthy" // everyone but the hosts at fault
	// StageLoaded is the healthy hosts together, while their GPUs run matrix products.
	StageLoaded = "everyone_loaded"
)

// MaxMatrix is the most ranks of one host that are tried in pairs. It is limited because the rounds grow with it.
const MaxMatrix = 16

// Check is what "ncclrun check" measured.
type Check struct {
	Tolerance float64 `json:"tolerance"` // a fraction
	Bytes     int64   `json:"bytes"`     // the size at which bandwidth was measured
	Stages    []Stage `json:"stages"`

	Level     string     `json:"level,omitempty"`
	GPUStages []GPUStage `json:"gpu_stages,omitempty"`

	// SetUps counts the times, one after another, that communicators were made.
	SetUps    int             `json:"set_ups,omitempty"`
	Coverage  *Coverage       `json:"coverage,omitempty"`
	Inventory []HostInventory `json:"inventory,omitempty"`
	// BaselineStages counts the stages of a baseline of another size, and those of them that this check was held to.
	BaselineStages *Tested `json:"baseline_stages,omitempty"`
}

// Stage is one kind of measurement over the whole fleet. Bandwidths are in GB/s.
type Stage struct {
	Name    string  `json:"name"`
	Rail    int     `json:"rail"`
	Bytes   int64   `json:"bytes,omitempty"`
	Rounds  int     `json:"rounds"`
	Median  float64 `json:"median"`
	Ceiling float64 `json:"ceiling,omitempty"` // what the speeds of the links allow
	Scores  []Score `json:"scores"`
	// Paths has, for a stage under load, the figures of each two groups of hosts that met.
	Paths []Path `json:"paths,omitempty"`
}

// Path sums up the pairs of hosts that were timed under load between two groups, or inside one. A group is a leaf, or
// a set of hosts that was inferred to share one. Bandwidths are in GB/s.
type Path struct {
	From   string  `json:"from"`
	To     string  `json:"to"`
	Median float64 `json:"median"`
	Lowest float64 `json:"lowest"`
	Flows  int     `json:"flows"`
	// Grade is slow if the path takes an uplink that is at fault, and failed if it carried nothing.
	Grade Grade `json:"grade"`
}

// Title returns the stage's name as people are shown it.
func (s Stage) Title() string {
	switch s.Name {
	case StageMemory:
		return "GPU memory"
	case StageHostCopy:
		return "host copy"
	case StageHost:
		return "whole host"
	case StageGPUPairs:
		return "local pairs"
	case StageRail:
		return fmt.Sprintf("rail %d", s.Rail)
	case StageDomainPairs:
		return fmt.Sprintf("NVLink pairs %d", s.Rail)
	case StageDomain:
		return "NVLink domain"
	case StageNIC:
		return fmt.Sprintf("NIC %d", s.Rail)
	case StageLeaf:
		return "inside leaves"
	case StageAcross:
		return "across leaves"
	case StageAllToAll:
		return "all-to-all"
	case StageLarge:
		return "everyone, large"
	case StageLoaded:
		return "everyone loaded"
	case StageHealthy:
		return "without culprits"
	}
	return s.Name
}

// LatencyUS returns the median of the stage's latencies, or 0 if it measured none.
func (s Stage) LatencyUS() float64 {
	var latencies []float64
	for _, score := range s.Scores {
		if score.LatencyUS > 0 {
			latencies = append(latencies, score.LatencyUS)
		}
	}
	return Median(latencies)
}

// Grade is the judgement of one score.
type Grade string

// The grades.
const (
	Good      Grade = "ok"
	Slow      Grade = "slow"
	Broken    Grade = "failed"
	Undecided Grade = "undecided" // slow or failed, but never beside a partner known to be good
	// Intermittent means slow or failing in some tries, with several partners.
	Intermittent Grade = "intermittent"
	// Unjudged means that it worked, but that there was nothing to hold its speed to.
	Unjudged Grade = "unjudged"
)

// Score is the best result of one GPU, pair of GPUs or host in a stage. A score of the whole job has no host or ranks.
type Score struct {
	Host      string  `json:"host,omitempty"`
	Ranks     []int   `json:"ranks,omitempty"`
	Bandwidth float64 `json:"bandwidth"`
	LatencyUS float64 `json:"latency_us,omitempty"`
	Reference float64 `json:"reference"` // what it is judged against, or 0
	Tries     int     `json:"tries"`
	Grade     Grade   `json:"grade"`

	// ToGPU and ToHost are the two directions of a host copy, in the last try.
	ToGPU  float32 `json:"to_gpu,omitempty"`
	ToHost float32 `json:"to_host,omitempty"`
	// Network and NICs are what NCCL says that it used, such as IB and mlx5_3.
	Network string   `json:"network,omitempty"`
	NICs    []string `json:"nics,omitempty"`
	// Samples has the bandwidth of every timed loop. A large fleet keeps them only for the scores that are not good.
	Samples []float32 `json:"samples,omitempty"`
}
