package result

import "fmt"

// The stages of a check, in the order that they run.
const (
	StageMemory   = "memory"    // a copy within one GPU
	StageHostCopy = "host_copy" // the slower direction between a GPU and host memory
	StageHost     = "host"      // a host's ranks together
	StageGPUPairs = "gpu_pairs" // two ranks of one host
	StageRail     = "rail"      // the same local rank of two hosts
	StageEveryone = "everyone"
	StageHealthy  = "healthy" // everyone but the hosts at fault
)

// MaxMatrix is the most ranks of one host that are tried in pairs. It is limited because pairs run one after another.
const MaxMatrix = 16

// Check is what "ncclrun check" measured.
type Check struct {
	Tolerance float64 `json:"tolerance"` // a fraction
	Bytes     int64   `json:"bytes"`     // the size at which bandwidth was measured
	Stages    []Stage `json:"stages"`
}

// Stage is one kind of measurement over the whole fleet. Bandwidths are in GB/s.
type Stage struct {
	Name    string  `json:"name"`
	Rail    int     `json:"rail"`
	Rounds  int     `json:"rounds"`
	Median  float64 `json:"median"`
	Ceiling float64 `json:"ceiling,omitempty"` // what the speeds of the links allow
	Scores  []Score `json:"scores"`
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
)

// Score is the best result of one GPU, pair of GPUs or host in a stage. A score of the whole job has no host or ranks.
type Score struct {
	Host      string  `json:"host,omitempty"`
	Ranks     []int   `json:"ranks,omitempty"`
	Bandwidth float64 `json:"bandwidth"`
	LatencyUS float64 `json:"latency_us,omitempty"`
	Reference float64 `json:"reference"` // the median of comparable scores, which it is judged against
	Tries     int     `json:"tries"`
	Grade     Grade   `json:"grade"`
}
