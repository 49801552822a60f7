// Package joblog reads the log of someone else's training job, and tells the error that started a failure from its
// echoes on the other ranks.
//
// Read keeps the few lines that matter as events. Judge divides them into runs, works out whose each is, and weighs
// them. Neither reads a time, since hosts' clocks and zones differ: only the order of lines within a file counts.
package joblog

import (
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The kinds of cause.
const (
	// Hardware is a GPU, an NVLink, a port or a host that failed.
	Hardware = "hardware"
	// Exception is one that the program did not catch.
	Exception = "exception"
	// OutOfMemory is that of a GPU or of a host.
	OutOfMemory = "out_of_memory"
	// CUDAError and NCCLError are a rank's own.
	CUDAError = "cuda_error"
	NCCLError = "nccl_error"
	// Killed is a rank that a signal ended, and Exited one that failed with no message.
	Killed = "killed"
	Exited = "exited"
	// Network is an RDMA transfer that failed.
	Network = "network"
	// Mismatch is ranks that failed in different collectives with the same number, or that NCCL found to differ.
	Mismatch = "mismatch"
	// Timeout and PeerLost say that the log has only victims.
	Timeout  = "timeout"
	PeerLost = "peer_lost"
)

// Log is what one file says.
type Log struct {
	path   string
	ofAJob bool
	// slurmJob is the highest id of a SLURM job in the file or its name, or 0.
	slurmJob int
	// events are in the order of their lines.
	events []event
}

// IsOfAJob reports whether some line came from NCCL, PyTorch's distributed package or a launcher.
func (l *Log) IsOfAJob() bool { return l.ofAJob }

// Account is what the logs of one job show. Where they hold several runs, it is about one, and a note says which.
type Account struct {
	// WorldSize is the job's size. Where the logs do not state it, it is one more than the highest rank in them.
	WorldSize int
	// Hosts gives the host of each rank for which the logs show one, without its domain.
	Hosts map[int]string
	// Causes has what started the failure. It is empty unless Failed is set.
	Causes []result.Cause
	// Conclusive says that the first cause is an origin, and not only the first victim's report.
	Conclusive bool
	// Failed says that the job failed or timed out.
	Failed bool
	// Cancelled says that the job was ended from outside, with no earlier error. It excludes Failed.
	Cancelled bool
	// Restarted says that a later run, which shows no failure, follows the failed one.
	Restarted bool
	// Records are what PyTorch's watchdog says of each rank. There are none unless they cover a group of the whole job.
	Records []*activity.Record
	// Notes are whole sentences.
	Notes []string
}
