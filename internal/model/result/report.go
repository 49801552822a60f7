// Package result is the outcome of a command as plain data. Its JSON form is the file that --json writes.
package result

import (
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// Schema is the version of the JSON form.
const Schema = 1

// Status is how a run ended.
type Status string

// The statuses.
const (
	OK          Status = "ok"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
)

// Report is all that a command found. A command with more to say than rows and findings adds a section of its own.
type Report struct {
	Schema   int       `json:"schema"`
	Status   Status    `json:"status"`
	ExitCode int       `json:"exit_code"`
	Command  string    `json:"command"`
	Version  string    `json:"version"`
	Backend  string    `json:"backend"`
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished"`
	// JobID is the scheduler's id for the job, if there is one.
	JobID string `json:"job_id,omitempty"`
	// Nodes has the scheduler's name for each host, or its own if there is no scheduler. The name is empty where none
	// is known to mean that host alone. Only the commands that judge hosts have it.
	Nodes map[string]string `json:"nodes,omitempty"`

	Software Software `json:"software"`
	// Environment holds rank 0's tuning variables of NCCL, CUDA and the launcher. It never holds a secret.
	Environment map[string]string `json:"environment"`
	Settings    *Settings         `json:"settings,omitempty"`
	// SharedGPU says that some GPU held several ranks, so the figures do not measure a link between GPUs.
	SharedGPU bool `json:"shared_gpu"`

	Ranks    []Rank    `json:"ranks"`
	Results  []Row     `json:"results"`
	Findings []Finding `json:"findings"`
	// Notes say what was cut, left out or not checked.
	Notes []string `json:"notes"`

	Memory *Memory `json:"memory,omitempty"`
	Soak   *Soak   `json:"soak,omitempty"`
	Check  *Check  `json:"check,omitempty"`
	RAS    *RAS    `json:"ras,omitempty"`
	Doctor *Doctor `json:"doctor,omitempty"`
	Loop   *Loop   `json:"loop,omitempty"`
	Tune   *Tune   `json:"tune,omitempty"`
	// CommOps is how long communicators took to make and to end.
	CommOps *CommOps `json:"comm_ops,omitempty"`
	// Explain is what became of someone else's job.
	Explain *Explanation `json:"explain,omitempty"`
	// Comparison holds a *comparison.Comparison. That package imports this one, so the type cannot be named here.
	Comparison any `json:"comparison,omitempty"`
	// History holds a *history.Judgement, for the same reason.
	History any `json:"history,omitempty"`
}

// Software is what rank 0 ran with.
type Software struct {
	NCCL       string `json:"nccl,omitempty"` // such as 2.28.3
	NCCLCode   int    `json:"nccl_code,omitempty"`
	NCCLPath   string `json:"nccl_path,omitempty"`
	CUDADriver string `json:"cuda_driver,omitempty"` // the CUDA version that the driver supports
	// Transports are the ways by which rank 0 reaches its peers, where NCCL tells.
	Transports []string `json:"transports,omitempty"`
	MPI        string   `json:"mpi"` // Empty if the run used no MPI.
}

// Memory is the device memory that each stage of a benchmark took, in bytes, on the device where it took most.
type Memory struct {
	Init        int64 `json:"init_bytes"`
	Buffers     int64 `json:"buffer_bytes"`
	Collectives int64 `json:"collective_bytes"`
}

// Settings are the options that bear on a benchmark's figures.
type Settings struct {
	plan.Sweep
	plan.Timing
	plan.Devices
	plan.Comm
}

// HasErrors reports whether any finding fails the run.
func (r *Report) HasErrors() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == Error })
}

// Note adds a note, unless it is there already.
func (r *Report) Note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// Hosts lists each host once, in the order of its first rank.
func (r *Report) Hosts() []string { return hostsOf(r.Ranks) }

// Culprits lists the hosts that the report's errors blame, sorted by name.
func (r *Report) Culprits() []string {
	var hosts []string
	for _, finding := range r.Findings {
		if finding.Severity == Error {
			hosts = append(hosts, finding.Hosts...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
