package result

import "time"

// The most entries that a soak keeps, however long it runs.
const (
	MaxSoakPoints = 240
	MaxSoakEvents = 100
)

// Soak is the section of a soak run. An operation's time is that of its slowest rank.
type Soak struct {
	// Started is the time of day from which all the offsets count.
	Started time.Time `json:"started,omitzero"`

	PlannedSeconds float64 `json:"planned_seconds"`
	Seconds        float64 `json:"seconds"`
	OnFault        string  `json:"on_fault"`

	Operations int64 `json:"operations"` // every one was verified
	Wrong      int64 `json:"wrong_operations"`
	Stalls     int64 `json:"stalls"`
	Recoveries int   `json:"recoveries"`
	// StalledSeconds is how much longer than usual the stalls took, all together.
	StalledSeconds float64 `json:"stalled_seconds,omitempty"`
	// Pauses has each host that alone stood still during some stall.
	Pauses []SoakPauses `json:"pauses,omitempty"`
	// DriftPercent is how much bus bandwidth changed from the start of the run to its end.
	// It is nil if the run was too short to tell.
	DriftPercent *float64 `json:"drift_percent"`

	Cases    []SoakCase  `json:"cases"`
	Timeline []SoakPoint `json:"timeline"`
	Events   []SoakEvent `json:"events"`
	GPUs     []SoakGPU   `json:"gpus"` // empty where NVML could not be read
	// Load is there if matrix products kept the GPUs under full load.
	Load *GPUStage `json:"load,omitempty"`
}

// SoakPauses counts the stalls in which processes of one host stood still, while those of the others ran.
type SoakPauses struct {
	Host   string `json:"host"`
	Ranks  []int  `json:"ranks"`
	Stalls int64  `json:"stalls"`
}

// SoakCase is the spread of times of one collective at one size.
type SoakCase struct {
	Collective string  `json:"collective"`
	Bytes      int64   `json:"bytes"` // as asked for, before rounding to whole chunks
	Operations int64   `json:"operations"`
	P50US      float64 `json:"p50_us"`
	P99US      float64 `json:"p99_us"`
	P999US     float64 `json:"p999_us"`
	MaxUS      float64 `json:"max_us"`
}

// SoakPoint summarises one interval of the run.
type SoakPoint struct {
	StartSeconds float64 `json:"start_seconds"`
	Seconds      float64 `json:"seconds"`
	Operations   int64   `json:"operations"`
	BusBW        float64 `json:"busbw"` // GB/s over the whole mix
	MaxUS        float64 `json:"max_us"`
	Stalls       int64   `json:"stalls"`
	TemperatureC int     `json:"temperature_c,omitempty"` // of the hottest GPU
	Throttled    bool    `json:"throttled"`
}

// SoakEvent is a stall, wrong data or a recovery.
type SoakEvent struct {
	AtSeconds float64 `json:"at_seconds"`
	Kind      string  `json:"kind"` // stall, wrong_data, restart or shrink
	Message   string  `json:"message"`
	Ranks     []int   `json:"ranks"` // those at fault, where known
}

// SoakGPU is what NVML saw of one rank's GPU during the run.
type SoakGPU struct {
	Rank            int      `json:"rank"`
	MaxTemperatureC int      `json:"max_temperature_c"`
	MaxPowerW       int      `json:"max_power_w,omitempty"`
	Throttling      []string `json:"throttling"`
	// NewErrors has the growth of each error counter that the GPU keeps.
	NewErrors map[string]uint64 `json:"new_errors"`
}
