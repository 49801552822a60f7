package joblog

import "strings"

// work is what one of the watchdog's lines says of a process group. Its numbers are unknown where the line has none.
type work struct {
	// The line of a failed operation gives none of these three. Its "[Rank 3]" is the process's place in the first of
	// its groups to fail, which need not be this one. place is the rank within the group.
	group, description string
	place              int
	// shared says that group is the name that all its members know it by.
	shared bool
	// sequence is the number of the operation that failed.
	sequence int
	// operation, elements and milliseconds are given only for a failed operation.
	operation              string
	elements, milliseconds int
	enqueued, completed    int
}

// defaultGroup is the name of the group of all ranks.
const defaultGroup = "0"

// workPattern matches an operation's number, kind, size and timeout.
const workPattern = `WorkNCCL\((?:SeqNum=(\d+), )?OpType=(\w{1,40}), (?:NumelIn=(\d+), )?.*?Timeout\(ms\)=(\d+)\)`

var (
	timeoutLine = lazily(`\[Rank \d+\] Watchdog caught collective operation timeout: ` + workPattern)
	errorLine   = lazily(`Collective ` + workPattern + ` raised the following`)
	// groupPrefix matches "[PG 1 Rank 4]", "[PG 0 (default_pg) Rank 4]" and "[PG ID 2 PG GUID 9(name) Rank 4]".
	groupPrefix  = lazily(`\[PG (?:ID \d+ PG GUID )?(\w{1,64}) ?(?:\(([^)]*)\))? Rank (\d+)\]`)
	failedWork   = lazily(`(?:at work|at NCCL work|work sequence id): (\d+)`)
	progressLine = lazily(`[Ll]ast enqueued (?:NCCL )?work: (-?\d+), last completed (?:NCCL )?work: (-?\d+)`)
)

// cutGroup reads the group's prefix, or gives nil. A rank's place in the default group is its rank in the job.
func cutGroup(m *message) *work {
	match := groupPrefix().FindStringSubmatch(m.text)
	if match == nil {
		return nil
	}
	w := &work{group: strings.Clone(match[1]), description: clip(match[2], maxNameBytes), place: rankNumber(match[3])}
	if w.group == defaultGroup && m.rank == unknown {
		m.rank = w.place
	}
	return w
}

// workOf takes a match of workPattern.
func workOf(match []string) *work {
	return &work{
		place:        unknown,
		sequence:     number(match[1]),
		operation:    strings.Clone(match[2]),
		elements:     number(match[3]),
		milliseconds: number(match[4]),
	}
}

// readFailedWork gives the operation in which a line says that NCCL had an error, or nil.
func readFailedWork(text string) *work {
	if match := errorLine().FindStringSubmatch(text); match != nil {
		return workOf(match)
	}
	return nil
}

func (r *reader) readTimeout(m message) bool {
	hasGroup := cutGroup(&m) != nil
	match := timeoutLine().FindStringSubmatch(m.text)
	if match == nil {
		if !hasGroup && !strings.Contains(m.text, "[Rank ") {
			return false
		}
		r.keep(r.newEvent(m, timedOut))
		return true
	}

	m.text = match[0]
	e := r.newEvent(m, timedOut)
	e.work = workOf(match)
	e.number = e.work.sequence
	r.keep(e)
	return true
}

// readProgress reads the counts that a rank prints at its own failure, or when another rank asks it for a dump.
func (r *reader) readProgress(m message) bool {
	w := cutGroup(&m)
	match := progressLine().FindStringSubmatch(m.text)
	if match == nil || w == nil || strings.Contains(m.text, "periodically") {
		return false
	}
	w.shared = strings.Contains(m.text, " PG GUID ")
	// Before the first operation the counts are -1, which some releases print as unsigned.
	w.enqueued = max(0, number(match[1]))
	w.completed = max(0, number(match[2]))
	w.sequence = unknown
	if failed := failedWork().FindStringSubmatch(m.text); failed != nil {
		w.sequence = number(failed[1])
	}
	e := r.newEvent(m, progress)
	e.work = w
	e.number = w.sequence
	r.keep(e)

	// Where the log lacks the rank that failed, this is the only sign of it.
	if strings.Contains(m.text, "Received a ") {
		r.keep(r.newEvent(m, askedToDump))
	}
	return true
}
