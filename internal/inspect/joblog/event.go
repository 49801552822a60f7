package joblog

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// kind is what a line says.
type kind uint8

const (
	// These say who is where, and how the job went on.
	joined       kind = iota // A process is rank place of a communicator of size number. subject is its GPU's bus id.
	sized                    // The job has number ranks.
	addressed                // A host has the address in subject.
	agentStarted             // torchrun printed its banner.
	restarting               // torchrun said that it starts its workers again.
	closing                  // torchrun signalled a worker.
	stepEnding               // srun began to end its tasks, because one had failed.
	warned                   // NCCL warned of something that is not known to stop a job.
	portUp                   // The port in subject came back.
	portDown                 // The port in subject went down, or its NIC failed.
	progress                 // PyTorch's watchdog said how far a rank had come.

	// These come from outside the job.
	cancelled // SLURM ended the job, for the reason in subject.
	signalled // A launcher or a rank was asked to stop.

	// These are a victim's.
	askedToDump // Some rank's watchdog asked this one for a dump.
	timedOut
	peerLost // subject is the peer, if it is known.

	// These may have started the failure.
	transferFailed // subject is the peer.
	exited         // number is the exit code, or minus the signal.
	raised
	ncclFailed
	disagreed // NCCL found that two ends differ. subject is the peer, if it is known.
	cudaFailed
	gpuMemoryFull
	hostMemoryFull
	eccFailed
	nvlinkFailed
	gpuLost
	nodeFailed
)

func (k kind) isFailure() bool  { return k >= askedToDump }
func (k kind) isVictims() bool  { return k >= askedToDump && k <= peerLost }
func (k kind) isHardware() bool { return k >= eccFailed }
func (k kind) hasPeer() bool    { return k == peerLost || k == transferFailed || k == disagreed }

// unknown stands for a number that a line does not give.
const unknown = -1

// stream is what the prefixes of a line say of its process.
type stream struct {
	// label is the outer launcher's name for what it started: a task, a pod or a host. That may be a torchrun.
	label label
	// local is torchrun's number for the process on its host, and rank is its number in the job.
	local, rank int
}

// label has a task's number, or else a name.
type label struct {
	task  int
	name  string
	isPod bool
}

var (
	noLabel  = label{task: unknown}
	noStream = stream{label: noLabel, local: unknown, rank: unknown}
)

// speaker is the process that a line comes from, or that a launcher's line is about.
type speaker struct {
	stream
	host string
	pid  int // 0 if unknown
}

// reporter is the launcher that reported an exit.
type reporter uint8

const (
	byTorchrun reporter = iota + 1 // at once, with no rank
	bySummary                      // in torchrun's last words
	byTasks                        // by srun or mpirun
)

// event is one line that matters.
type event struct {
	speaker
	kind kind
	// tentative marks what a healthy job may print too, such as a warning or an exception that was caught.
	tentative bool
	// topLevel marks an exception whose traceback begins at the top of the program.
	topLevel bool
	// repeated says that the same prefixes have had such a line before, so it may be of several processes.
	repeated bool
	// hasReason says that the text ends with the warning that PyTorch repeated as NCCL's last.
	hasReason bool
	reporter  reporter
	// agent is the process id of the torchrun that reported an exit, or 0.
	agent         int
	number, place int
	subject       string
	work          *work
	frames        []result.Frame

	log  *Log
	line int
	text string
}

// failed reports whether the event shows that something failed.
func (e *event) failed() bool { return e.kind.isFailure() && !e.tentative }

// isWarning reports whether the event is one of NCCL's own warnings.
func (e *event) isWarning() bool { return strings.HasPrefix(e.text, "NCCL WARN") }

// position is the event's file and line.
func (e *event) position() string { return fmt.Sprintf("%s:%d", human.Line(e.log.path), e.line) }

// quote gives the event as a line of evidence.
func (e *event) quote() string { return e.position() + ": " + e.text }

const (
	maxQuoteBytes = 300
	maxNameBytes  = 100
)

// clip makes text from a log safe to print and to keep: one short line that shares no memory with its source.
func clip(text string, limit int) string {
	text = strings.TrimSpace(text)
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.Clone(strings.TrimSpace(human.Line(strings.ToValidUTF8(text, ""))))
}

// shortHost drops the domain, as NCCL does and torchrun does not. It writes an address in one way, and gives "" for
// what every host calls itself.
func shortHost(name string) string {
	address, err := netip.ParseAddr(name)
	first, _, _ := strings.Cut(name, ".")
	switch {
	case first == "localhost" || address.IsLoopback():
		return ""
	case err == nil:
		return address.WithZone("").Unmap().String()
	}
	return clip(first, maxNameBytes)
}

// number reads digits that a pattern matched. It gives unknown if there are none, or too many.
func number(digits string) int {
	n, err := strconv.Atoi(digits)
	if err != nil {
		return unknown
	}
	return n
}

// rankNumber is number for a rank or a task. It gives unknown for one past MaxRanks.
func rankNumber(digits string) int {
	if n := number(digits); n < MaxRanks {
		return n
	}
	return unknown
}

// lazily compiles a pattern at its first use, so that other commands start no slower.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// where gives the events that pass a test, in order.
func where(events []*event, passes func(*event) bool) []*event {
	var found []*event
	for _, e := range events {
		if passes(e) {
			found = append(found, e)
		}
	}
	return found
}

// ofKind gives the events of one kind, the tentative ones included.
func ofKind(events []*event, k kind) []*event {
	return where(events, func(e *event) bool { return e.kind == k })
}
