package joblog

import "strings"

var (
	signalledTask = lazily(`noticed that process rank (\d+) with PID (\d+) on node (\S+) exited on signal (\d{1,2})`)
	failedTask    = lazily(`^ +Process name: \[\S+,(\d+)\] Exit code: +(\d+)`)
	lostDaemon    = lazily(`^ +Remote daemon: \S+ on node (\S+)`)
)

// readMpirun reads Open MPI's reports, which may go on in the next line.
func (r *reader) readMpirun(m message) bool {
	if r.keepMpirunReport(m) {
		return true
	}
	r.expect(m.stream, func(next message) (used, more bool) {
		m.text += " " + strings.TrimSpace(next.text)
		return r.keepMpirunReport(m), false
	})
	return false
}

func (r *reader) keepMpirunReport(m message) bool {
	e := r.newEvent(m, exited)
	e.stream = noStream
	e.reporter = byTasks
	if match := signalledTask().FindStringSubmatch(m.text); match != nil {
		e.label.task = rankNumber(match[1])
		e.pid = max(0, number(match[2]))
		e.host = shortHost(match[3])
		e.number = -number(match[4])
	} else if match := failedTask().FindStringSubmatch(m.text); match != nil {
		e.label.task = rankNumber(match[1])
		e.number = exitStatus(match[2], "")
	} else if match := lostDaemon().FindStringSubmatch(m.text); match != nil {
		e.kind = peerLost
		e.subject = shortHost(match[1])
	} else {
		return false
	}
	r.keep(e)
	return true
}
