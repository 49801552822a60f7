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

	Software Software `json:"software"`
	// Environment holds rank 0's tuning variables of NCCL, CUDA and the launcher, and no secret.
	Environment map[string]string `json:"environment"`
	Settings    *Settings         `json:"settings,omitempty"`
	// SharedGPU says that some GPU held several ranks, so that the figures describe no link.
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
	// Comparison is a *compare.Comparison, whose package builds on this one.
	Comparison any `json:"comparison,omitempty"`
}

// Software is what rank 0 ran with.
type Software struct {
	NCCL       string `json:"nccl,omitempty"` // such as 2.28.3
	NCCLCode   int    `json:"nccl_code,omitempty"`
	NCCLPath   string `json:"nccl_path,omitempty"`
	CUDADriver string `json:"cuda_driver,omitempty"` // the CUDA version that the driver supports
	// Transports are the ways by which rank 0 reaches its peers, where NCCL tells.
	Transports []string `json:"transports,omitempty"`
	MPI        string   `json:"mpi,omitempty"`
}

// Memory is the bytes that each stage of a benchmark took, on the device where it took most.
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
}

// Device is the GPU of a rank. The host back end has index -1 and no UUID.
type Device struct {
	GPUIndex   int    `json:"gpu_index"` // as CUDA numbers it in that process
	GPUUUID    string `json:"gpu_uuid"`
	GPUName    string `json:"gpu_name"`
	PCIAddress string `json:"pci_address"` // such as 0000:1b:00.0
}

// In nccl-tests' layouts a device's name is all that can tell of the host back end, or of a shared GPU.
const (
	HostDeviceName = "host memory (no GPU)"
	SharedSuffix   = " (shared)"
)

// Severity is how much a finding matters.
type Severity string

// An error fails the run; a warning does not.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is something wrong. Hosts and Ranks are those at fault, not those that suffered.
type Finding struct {
	Severity Severity `json:"severity"`
	Kind     string   `json:"kind"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"`
	Hosts    []string `json:"hosts"`
	Ranks    []int    `json:"ranks"`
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
