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

// MaxMatrix bounds the ranks of a host that are paired, since pairs run one after another.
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

// Title names the stage for a person.
func (s Stage) Title() string {
	if s.Name == StageRail {
		return fmt.Sprintf("rail %d", s.Rail)
	}
	if title, known := stageTitles[s.Name]; known {
		return title
	}
	return s.Name
}

var stageTitles = map[string]string{
	StageMemory: "GPU memory", StageHostCopy: "host copy", StageHost: "whole host", StageGPUPairs: "local pairs",
	StageHealthy: "without culprits",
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

// Score is the best that one GPU, pair of GPUs or host did in a stage. That of the whole job has no host or ranks.
type Score struct {
	Host      string  `json:"host,omitempty"`
	Ranks     []int   `json:"ranks,omitempty"`
	Bandwidth float64 `json:"bandwidth"`
	LatencyUS float64 `json:"latency_us,omitempty"`
	Reference float64 `json:"reference"` // the median of its like
	Tries     int     `json:"tries"`
	Grade     Grade   `json:"grade"`
}
