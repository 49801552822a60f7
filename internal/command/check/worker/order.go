// Package worker does one rank's part in a check: it carries out the coordinator's orders on the rank's device.
//
// GPU work runs in a child process, because the driver and NCCL can crash, or hang where no context can end the call.
// A Supervisor then ends and replaces the child, and its own process keeps its place in the job.
package worker

import (
	"encoding/json"
	"net/netip"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/inspect/hostcheck"
	"github.com/ncclrun/ncclrun/internal/inspect/nccllog"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/measure/gpujudge"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Step is what an order asks for.
type Step int

// The steps, in the order of a check.
const (
	// Start closes what an earlier coordinator had opened, and describes the process.
	Start Step = iota
	// Examine runs the doctor, and lists the GPUs.
	Examine
	Open
	Allocate
	TestGPU
	RunTrial
	// Release gives up the communicator that the rank has kept from its trials.
	Release
	// Ping does nothing, and so shows how long a call takes.
	Ping
	// ReadCounters reports the errors that the GPU and the ports have counted since Open.
	ReadCounters
	Close
)

// Order is one step for one rank. Only the fields that its step needs are set.
type Order struct {
	Step Step
	// StallLimit is how long the work may stand still; 0 is for ever.
	StallLimit time.Duration

	Place     hostcheck.Place `json:",omitzero"`
	Placement nccl.Placement  `json:",omitzero"`
	// Capacity is the size that the buffers must have. Room is the size that they should have if they can.
	Capacity int64   `json:",omitempty"`
	Room     int64   `json:",omitempty"`
	Trial    Trial   `json:",omitzero"`
	GPUTest  GPUTest `json:",omitzero"`
	// Counters holds the measure.CountersAtStart of the rank's first worker. Only the Supervisor sets it.
	Counters json.RawMessage `json:",omitempty"`
	// Slot is that of the communicator to use or to release.
	Slot Slot `json:",omitempty"`
	// Abort says that the communicator to release has lost a member.
	Abort bool `json:",omitempty"`
}

// Slot is where a rank keeps a communicator.
type Slot int

// The slots.
const (
	Usual Slot = iota
	// WholeJob keeps one of all the ranks while they are in smaller trials.
	WholeJob
	Slots
)

// needsOthers reports whether the order may wait for other ranks, and so can be given up.
func (o Order) needsOthers() bool { return o.Step == RunTrial || o.Step == Release }

// firstPhase is the phase of a failure that comes before the worker has entered any.
func (o Order) firstPhase() job.Phase {
	switch o.Step {
	case RunTrial:
		return job.Running
	case Release, Close:
		return job.TearingDown
	}
	return job.Opening
}

// Trial is some of the steps of a measurement that ranks take together: to connect, to verify, and to time.
type Trial struct {
	Stage string
	Probe judge.Probe
	Bytes int64
	// Coordinator and Call tell this trial's messages and data from those of any other.
	Coordinator, Call int

	// Members asks for a new communicator, on Network. It holds an exchange.Ranks, encoded once for all of them.
	// Without it, the ranks use the communicator that they have kept.
	Members json.RawMessage `json:",omitempty"`
	Network Network         `json:",omitzero"`
	Verify  bool            `json:",omitempty"`
	Timing  Timing          `json:",omitempty"`
	// Load is for the timing UnderLoad.
	Load Load `json:",omitzero"`
	// LeavesGPUAlone keeps this rank from running the products of judge.BesideProducts.
	LeavesGPUAlone bool `json:",omitempty"`
}

// Timing is a way to time a trial.
type Timing int

// The ways.
const (
	NoTiming Timing = iota
	// OneOperation gives only Figures.Operation.
	OneOperation
	ShortLoops
	UnderLoad
)

// Reply is the outcome of an order. Only the fields that its step gives are set.
type Reply struct {
	Failure *Failure `json:",omitempty"`

	// Start gives these. Addresses are those that NCCL will use.
	PID       int          `json:",omitempty"`
	Addresses []netip.Addr `json:",omitempty"`

	// Examine gives these. It has an Exam even if it fails to list the GPUs' UUIDs.
	Exam    *hostcheck.RankExam `json:",omitempty"`
	Visible []string            `json:",omitempty"`
	// InUse has those of them on which some program is running.
	InUse []string `json:",omitempty"`

	// Open gives these. Room is the largest size, up to the plan's, that the buffers could have. Spare is the largest
	// that leaves most of the memory free. Allocate gives as Room the size that they have.
	Device   result.Device   `json:",omitzero"`
	Software result.Software `json:",omitzero"`
	Room     int64           `json:",omitempty"`
	Spare    int64           `json:",omitempty"`
	Survey   *Survey         `json:",omitempty"`
	// Counters goes no further than the Supervisor.
	Counters json.RawMessage `json:",omitempty"`
	// FewCPUs lists the CPUs that a rank on a GPU may use, if they are fewer than its host's ranks.
	FewCPUs []int `json:",omitempty"`

	// TestGPU gives a Reading, and so does a trial beside products.
	Reading *gpujudge.Reading `json:",omitempty"`
	// ReadCounters gives this.
	Counted measure.Counted `json:",omitzero"`

	// RunTrial gives these. Blocking says that the communicator was, against the plan.
	Blocking bool           `json:",omitempty"`
	Route    *nccllog.Route `json:",omitempty"`
	Wrong    *measure.Wrong `json:",omitempty"`
	// Only the first rank of a trial gives Figures, which are those of the slowest.
	Figures Figures `json:",omitzero"`
}

// Samples is the number of samples that a timing gives.
const Samples = 3

// Figures is what a timing found.
type Figures struct {
	// Bandwidths is in GB/s. It has the best loop and the means of two halves of the others, or under load the least,
	// the median and the most of the loops.
	Bandwidths [Samples]float32
	LatencyUS  float32 `json:",omitempty"`
	// ToGPU and ToHost are the best GB/s in each direction of a host copy.
	ToGPU  float32 `json:",omitempty"`
	ToHost float32 `json:",omitempty"`
	// Operation is how long one took.
	Operation time.Duration
	// Under load, SampledFor is the time until the last loop that counts had ended, and RanFor that until all had.
	SampledFor time.Duration `json:",omitempty"`
	RanFor     time.Duration `json:",omitempty"`
}

// Cause is the way in which an order failed.
type Cause int

// The causes.
const (
	// Errored means that a call gave an error.
	Errored Cause = iota
	// GaveUp means that the rank waited in vain, which is usually the result of another rank's failure.
	GaveUp
	// Hung means that it was stuck in a call that could not be given up.
	Hung
	// Crashed means that the child process died.
	Crashed
	// Unusable means that the device could not be opened again after a failed trial.
	Unusable
)

// Failure says why an order failed.
type Failure struct {
	Cause   Cause
	Code    exit.Code
	Phase   job.Phase
	Message string
}
