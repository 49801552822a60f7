// Package activity is what the ranks of someone else's job did, as plain data. The readers of PyTorch's dumps, of our
// recorder's files and of NCCL's RAS service all give it, and one judge takes it.
//
// No two records share a clock. Times compare only within a record, and durations across records.
package activity

import (
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// UnknownRank stands for a rank whose number the source does not give.
const UnknownRank = -1

// MaxRanks is the largest job or group that is believed, since a damaged file can claim any size.
const MaxRanks = 1 << 20

// Source is where a record came from.
type Source string

// The sources.
const (
	FlightRecorder Source = "flight_recorder"
	Recorder       Source = "recorder"
	RAS            Source = "ras"
	Log            Source = "log"
)

// Life is what a record shows of its process.
type Life uint8

// The values of Life.
const (
	// LifeUnknown is that of a dump, which the process wrote and then may have outlived.
	LifeUnknown Life = iota
	// Running says that the process existed when its record was read. It may have been stopped by a signal.
	Running
	// Exited says that the process left through exit.
	Exited
	// Died says that the process is gone without having called exit, as after a signal or the loss of its host.
	Died
)

// Record is what is known of one process.
type Record struct {
	Source Source
	Path   string
	// Job is the launcher's id for the job and its restart, or "" if the source has none.
	Job string
	// Rank is the process's number in the whole job, or UnknownRank. WorldSize is 0 if it is unknown.
	Rank, WorldSize int
	// Host is "" and PID is 0 if they are unknown. Node is the scheduler's name for the host, if it gave one.
	Host, Node string
	PID        int
	// GPU is the UUID of the device of its first communicator, or "" if that is unknown.
	GPU string

	Life Life
	// Began is when the process made its first communicator, and Seen is the last time at which the record is known to
	// have been true. Both are nanoseconds since 1970 by the host's clock, or 0 if unknown.
	Began, Seen int64
	// Silence is for how long a Running process had given no sign of life when its record was read.
	Silence time.Duration

	Groups []Group
	// Operations are the most recent ones, in the order of their launch.
	Operations []Operation
	// Dropped is how many earlier operations the record no longer holds.
	Dropped int64
	// LaunchesOnly says that the source cannot see an operation start or finish, so every State is Launched.
	LaunchesOnly bool
	// Gaps are whole sentences about what this record is known to lack, other than the dropped operations.
	// They do not name the rank, so that those of many records can be merged.
	Gaps []string
}

// HaveDistinctRanks reports whether each record has a known rank that no other has.
func HaveDistinctRanks(records []*Record) bool {
	taken := map[int]bool{UnknownRank: true}
	for _, r := range records {
		if taken[r.Rank] {
			return false
		}
		taken[r.Rank] = true
	}
	return true
}

// Group is a process's place in a communicator, or in a process group of PyTorch.
// A process that drives several GPUs has one for each of its places.
type Group struct {
	// Name is the same on every member: a communicator's hash, or a process group's name.
	Name string
	// Description is the program's own name for it, if any.
	Description string
	Size        int
	// Place is this process's rank within the group.
	Place int
	// Members has the job's rank at each place, or is nil if the source does not say. Records may share the slice.
	Members []int
	// Launched is how many collectives the process has launched in the group. Sends and receives do not count.
	Launched int64
	// Uncounted says that the source has lost that count. Launched is then only a lower bound, and Sequence is 0.
	Uncounted bool
	// Calling says that the program has called exactly one collective more than NCCL has reported a launch for.
	Calling bool
	// Closed says that the process has destroyed or aborted the communicator.
	Closed bool
}

// State is how far an operation has come.
type State uint8

// The states.
const (
	// Launched says that the host has queued the operation. Unless the source sees starts, it may also be running.
	Launched State = iota
	Started
	// Failed says that the operation was given up, as at a timeout.
	Failed
	Completed
)

// The names of the operations that the judges tell apart. Any other keeps the name that its source gave it.
const (
	AllReduce     = "all_reduce"
	AllGather     = "all_gather"
	ReduceScatter = "reduce_scatter"
	Broadcast     = "broadcast"
	Reduce        = "reduce"
	AllToAll      = "alltoall"
	Gather        = "gather"
	Scatter       = "scatter"
	Barrier       = "barrier"
	Send          = "send"
	Receive       = "recv"
)

// Operation is one collective, send or receive of one process.
type Operation struct {
	Name string
	// Type is that of the elements, such as "float32", or "" if it is unknown.
	Type string
	// Bytes is the size of the whole buffer, which for an all-gather or a reduce-scatter is that of all the ranks'
	// parts. It is -1 if it is unknown, or may rightly differ between the ranks.
	Bytes int64
	// Sequence counts from 1: for a collective, the collectives of its group; for a send or a receive, those in its
	// group with the same peer and direction. So it is the same on the ranks that must meet. It is 0 if unknown.
	Sequence int64

	// Queued is when the host launched the operation, and Finished is when it saw the end, by the record's clock.
	// In a dump, the sends and receives of one batch have the same Queued.
	// GPUStart is when the kernel began, in nanoseconds by the GPU's own clock. Each is 0 if it is unknown.
	Queued, Finished, GPUStart int64
	// Duration is how long the kernel ran, its wait for the other ranks included. It is 0 if unknown.
	Duration time.Duration

	// Stack is the program's frames at the launch, innermost first, or nil. Readers keep it only for the operations
	// that are unfinished, and for the last of each group that has one.
	Stack *[]result.Frame

	// Group is an index into the record's Groups.
	Group int32
	// Peer is the place of the other end of a send or a receive, or of a collective's root. It is -1 if there is none,
	// or it is unknown.
	Peer  int32
	State State
	// EndsEarly says that the source may show the end before the other ranks have all come. Duration and Finished then
	// leave out that wait, and an operation that is Completed may still hang.
	EndsEarly bool
}

// IsPointToPoint reports whether the operation is a send or a receive.
func (o *Operation) IsPointToPoint() bool { return o.Name == Send || o.Name == Receive }

// NeedsAll reports whether no member can finish the operation before every member has started it.
func (o *Operation) NeedsAll() bool {
	return o.Name == AllReduce || o.Name == AllGather || o.Name == ReduceScatter || o.Name == Barrier
}
