package joblog

import "strings"

// work is what one of the watchdog's lines says of a process group. Its numbers are unknown where the line has none.
type work struct {
	// group is "" for a timeout, whose line does not name it. place is the rank within the group.
	group string
	place int
	// shared says that group is the name that all its members know it by.
	shared bool
	// sequence is the number of the operation that failed.
	sequence int
	// operation, elements and milliseconds are given only by a timeout.
	operation              string
	elements, milliseconds int
	enqueued, completed    int
}

// defaultGroup is the name of the group of all ranks.
const defaultGroup = "0"

var (
	timeoutLine = lazily(`\[Rank (\d+)\] Watchdog caught collective operation timeout: ` +
		`WorkNCCL\((?:SeqNum=(\d+), )?OpType=(\w{1,40}), (?:NumelIn=(\d+), )?.*?Timeout\(ms\)=(\d+)\)`)
	// groupPrefix matches "[PG 1 Rank 4]", "[PG 0 (default_pg) Rank 4]" and "[PG ID 2 PG GUID 9(name) Rank 4]".
	groupPrefix  = lazily(`\[PG (?:ID \d+ PG GUID )?(\w{1,64}) ?(?:\([^)]*\))? Rank (\d+)\]`)
	failedWork   = lazily(`(?:at work|at NCCL work|work sequence id): (\d+)`)
	progressLine = lazily(`[Ll]ast enqueued (?:NCCL )?work: (-?\d+), last completed (?:NCCL )?work: (-?\d+)`)
)

// cutGroup reads the group's prefix. A rank's place in the default group is its rank in the job.
func cutGroup(m *message) (group string, place int) {
	match := groupPrefix().FindStringSubmatch(m.text)
	if match == nil {
		return "", unknown
	}
	group = strings.Clone(match[1])
	place = rankNumber(match[2])
	if group == defaultGroup && m.rank == unknown {
		m.rank = place
	}
	return group, place
}

func (r *reader) readTimeout(m message) bool {
	group, _ := cutGroup(&m)
	match := timeoutLine().FindStringSubmatch(m.text)
	if match == nil {
		if group == "" && !strings.Contains(m.text, "[Rank ") {
			return false
		}
		r.keep(r.newEvent(m, timedOut))
		return true
	}

	w := &work{
		place:        rankNumber(match[1]),
		sequence:     number(match[2]),
		operation:    strings.Clone(match[3]),
		elements:     number(match[4]),
		milliseconds: number(match[5]),
	}
	m.text = match[0]
	e := r.newEvent(m, timedOut)
	e.work = w
	e.number = w.sequence
	r.keep(e)
	return true
}

// readProgress reads the counts that a rank prints at its own failure, or when another rank asks it for a dump.
func (r *reader) readProgress(m message) bool {
	group, place := cutGroup(&m)
	match := progressLine().FindStringSubmatch(m.text)
	if match == nil || group == "" || strings.Contains(m.text, "periodically") {
		return false
	}
	e := r.newEvent(m, progress)
	// Before the first operation the counts are -1, which some releases print as unsigned.
	e.work = &work{
		group:     group,
		place:     place,
		shared:    strings.Contains(m.text, " PG GUID "),
		sequence:  unknown,
		enqueued:  max(0, number(match[1])),
		completed: max(0, number(match[2])),
	}
	if failed := failedWork().FindStringSubmatch(m.text); failed != nil {
		e.work.sequence = number(failed[1])
	}
	e.number = e.work.sequence
	r.keep(e)

	// Where the log lacks the rank that failed, this is the only sign of it.
	if strings.Contains(m.text, "Received a ") {
		r.keep(r.newEvent(m, askedToDump))
	}
	return true
}
