// Package simjob simulates a training job, and gives the records that its ranks would leave, with the truth.
//
//	config := simjob.Config{Seed: 1, Layout: simjob.Layout{Data: 8, Tensor: 2, Pipeline: 4}, Fault: simjob.Hang}
//	records, truth := simjob.Run(config)
//
// Each rank has a host that launches a program of kernels on two streams, at most 24 ahead of the GPU. A collective
// ends only after all its members have started it, and a batch of sends and receives only after all its peers have.
// A fault changes one rank's program or speed, and all else follows from those dependencies.
//
// Every job has uneven stages, GPUs that differ by up to 3%, noise with rare spikes, a slow start, and an all-reduce of
// the world in every fourth step. Half of them pause once for a checkpoint. Each host and each GPU has its own clock.
// The same Config always gives the same records.
package simjob

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// Fault is what goes wrong in a job.
type Fault string

// The faults. All but the last two stop the job, in the second half of its steps.
const (
	Healthy Fault = ""
	// Hang stops the culprit's host in its own code. What it has launched still runs.
	Hang Fault = "hang"
	// Kill ends the culprit's process at a random time, and KillInOperation while one of its operations runs.
	// A killed rank leaves no dump of the flight recorder.
	Kill            Fault = "kill"
	KillInOperation Fault = "kill in an operation"
	// These three change one of the culprit's collectives, which then never finishes.
	WrongSize       Fault = "wrong size"
	WrongType       Fault = "wrong type"
	WrongCollective Fault = "wrong collective"
	// These two leave out one of the culprit's operations, and need a pipeline.
	SkipSend    Fault = "skipped send"
	SkipReceive Fault = "skipped receive"
	// Cycle has the culprit take the world's all-reduce before that of a smaller group, and the others after.
	Cycle Fault = "cycle"
	// NeverFinishes is a collective of the culprit that all its members enter, and that does not end.
	NeverFinishes Fault = "never finishes"
	// Straggler adds Lateness to each of the culprit's steps.
	Straggler Fault = "straggler"
	// SlowTransfer slows the operations that join the culprit's host to another, and needs two hosts.
	SlowTransfer Fault = "slow transfer"
)

// Ending is when a job's records are read. A job that a fault stopped has by then stood still for Timeout.
type Ending uint8

// The endings.
const (
	// Finished is after the last step, or while the processes of a stopped job still live.
	Finished Ending = iota
	// Snapshot is in one of the last steps, while the processes live.
	Snapshot
	// Cancelled is as Snapshot, but all the processes die within 0.2 s of each other.
	Cancelled
)

// Timeout is how long a stopped job stands still before its records are read.
const Timeout = 10 * time.Minute

// Config describes a job. Only Layout is needed.
type Config struct {
	Seed   uint64
	Layout Layout
	// Steps is 12 by default, and at least 4.
	Steps int
	// RunsAhead says that the host waits for its GPU only in every fourth step, and not in each.
	RunsAhead bool
	// Imbalance is the share by which a replica's work in one step may be more or less than usual, as with sequences
	// of varied length.
	Imbalance float64

	Fault  Fault
	Ending Ending
	// Lateness is a straggler's delay as a share of the healthy step, 0.1 by default. Its kernels are slower by that
	// much in all, or with Pauses its host stops for that long before each step.
	Lateness float64
	Pauses   bool
	// Slowdown is how many times longer a slow transfer takes, 3 by default.
	Slowdown float64
	// Midway says that a straggler or a slow transfer begins after half of the steps.
	Midway bool

	// Source is activity.Recorder, the default, or activity.FlightRecorder. LaunchesOnly is a mode of the former,
	// and Timing one of the latter that gives each finished operation its Duration.
	Source               activity.Source
	LaunchesOnly, Timing bool
	// Trees has the recorder see each all-reduce end once the rank has passed its input on, as NCCL reports those of a
	// tree or of NVLS. Only the first member of a group that spans hosts, as the tree's root, sees the true end.
	Trees bool
	// Ring is how many operations a record holds, or 0 for all.
	Ring int
	// Missing is the chance that the file of a rank other than the culprit is lost.
	Missing        float64
	CulpritMissing bool
}

// Truth is what really happened.
type Truth struct {
	// Culprit is the rank that had the fault, and Host is where it ran. They are -1 and "" in a healthy job.
	Culprit int
	Host    string
	// Group is the name of the group whose operation was changed, left out or interrupted, or "". Members are its
	// ranks, or for a send or a receive the two ends.
	Group   string
	Members []int
	// Missing are the ranks that left no record, sorted.
	Missing []int
	// Step is the mean length of a step without the fault, and Lost is what a straggler or a slow transfer adds to it.
	Step, Lost time.Duration
}

// Run simulates the job, and gives its records in the order of their ranks. It panics if the layout cannot have the
// fault: see Layout.Allows.
func Run(config Config) ([]*activity.Record, Truth) {
	if !config.Layout.Allows(config.Fault) {
		panic("simjob: the layout cannot have the fault " + string(config.Fault))
	}
	j := newJob(config)

	// A healthy run with the same noise gives the times by which a fault is placed and sized.
	rehearsal := j.execute(noFault(), func(rank int) bool { return rank == j.culprit })
	fault, truth := j.placeFault(rehearsal)

	run := j.execute(fault, func(int) bool { return true })
	if config.Fault == Straggler || config.Fault == SlowTransfer {
		truth.Lost = time.Duration(run.meanStep(fault.fromStep) - rehearsal.meanStep(fault.fromStep))
	}
	records, missing := run.records()
	truth.Missing = missing
	return records, truth
}

// job is what the healthy run and the faulty one have in common.
type job struct {
	Config
	random *rand.Rand
	// programs has one step of each stage.
	programs [][]instruction
	culprit  int
	// layerTime is the usual length of a layer's forward pass. All times in this package are nanoseconds.
	layerTime int64
	// checkpoint is the step before which the first replica pauses, or -1.
	checkpoint int
}

func newJob(config Config) *job {
	config.Layout = config.Layout.withDefaults()
	config.Steps = max(cmp.Or(config.Steps, 12), 4)
	config.Lateness = cmp.Or(config.Lateness, 0.1)
	config.Slowdown = cmp.Or(config.Slowdown, 3)
	config.Source = cmp.Or(config.Source, activity.Recorder)

	j := &job{Config: config, random: rand.New(rand.NewPCG(config.Seed, 1)), checkpoint: -1}
	j.culprit = j.random.IntN(j.Layout.Ranks())
	j.layerTime = int64(2*time.Millisecond) + j.random.Int64N(int64(18*time.Millisecond))
	if j.random.IntN(2) == 0 {
		j.checkpoint = 1 + j.random.IntN(j.Steps-1)
	}
	for stage := range j.Layout.Pipeline {
		load := 0.85 + 0.3*j.random.Float64()
		j.programs = append(j.programs, j.buildStep(stage, load))
	}
	return j
}
