package joblog

import "strings"

var (
	workerExit = lazily(`(?:^[EW]\d{4} [\d:.]+ (\d+) .*)?` +
		`(failed \(exitcode: (-?\d+)\) local_rank: (\d+) \(pid: (\d+)\))`)
	closingLine = lazily(`Sending process (\d+) closing signal`)
	deathSignal = lazily(`Received \S+ death signal, shutting down workers`)
	summaryLine = lazily(`^ *(time|host|rank|exitcode|error_file|traceback) *: (\S+)` +
		`(?: \((?:local_rank|pid): (\d+)\))?`)
	worldSize = lazily(`^ *global_world_sizes=\[(\d+)|\[Gloo\] Rank \d+ is connected to (\d+) peer ranks\. Expected`)
)

func (r *reader) readWorkerExit(m message) bool {
	match := workerExit().FindStringSubmatch(m.text)
	if match == nil {
		return false
	}
	m.text = match[2]
	e := r.newEvent(m, exited)
	e.reporter = byTorchrun
	e.agent = max(0, number(match[1]))
	e.number = exitStatus(match[3], "")
	e.local = rankNumber(match[4])
	e.pid = max(0, number(match[5]))
	r.keep(e)
	return true
}

func (r *reader) readClosing(m message) bool {
	match := closingLine().FindStringSubmatch(m.text)
	if match == nil {
		return false
	}
	e := r.newEvent(m, closing)
	e.pid = max(0, number(match[1]))
	r.keep(e)
	return true
}

func (r *reader) readAgentState(m message) bool {
	switch signal := deathSignal().FindString(m.text); {
	case signal != "":
		m.text = signal
		r.keep(r.newEvent(m, signalled))
	case strings.Contains(m.text, "Setting OMP_NUM_THREADS environment variable for each process"):
		r.keep(r.newEvent(m, agentStarted))
	case strings.Contains(m.text, "; will restart worker group"):
		r.keep(r.newEvent(m, restarting))
	default:
		return false
	}
	return true
}

func (r *reader) readWorldSize(m message) bool {
	match := worldSize().FindStringSubmatch(m.text)
	if match == nil {
		return false
	}
	m.stream = noStream
	e := r.newEvent(m, sized)
	e.number = rankNumber(match[1])
	// Gloo counts the others, in a group that may be only a part of the job.
	if match[1] == "" {
		e.number = rankNumber(match[2]) + 1
		e.tentative = true
	}
	r.keep(e)
	return true
}

// readSummaryEntry reads one worker's entry in the summary that torchrun prints as it fails, from its host on.
func (r *reader) readSummaryEntry(first message) bool {
	match := summaryLine().FindStringSubmatch(first.text)
	if match == nil || match[1] != "host" {
		return false
	}
	worker := speaker{stream: first.stream, host: shortHost(match[2])}
	torn := false

	r.expect(first.stream, func(m message) (used, more bool) {
		match := summaryLine().FindStringSubmatch(m.text)
		if match == nil {
			return false, worker.pid == 0
		}
		switch match[1] {
		case "host":
			// Two hosts are writing at once, so the next lines may be either's.
			torn = true
		case "rank":
			worker.rank = rankNumber(match[2])
			worker.local = rankNumber(match[3])
		case "exitcode":
			if torn {
				return true, false
			}
			worker.pid = max(0, number(match[3]))
			r.keepSummarisedExit(m, worker, match[2])
		case "traceback":
			if strings.Contains(m.text, tracebackHeader) {
				t := &traceback{reader: r, owner: worker, fatal: true, indent: "  "}
				r.expect(m.stream, t.next)
			}
			return true, false
		}
		return true, true
	})
	return true
}

func (r *reader) keepSummarisedExit(m message, worker speaker, code string) {
	m.text = strings.Join(strings.Fields(m.text), " ")
	e := r.newEvent(m, exited)
	e.speaker = worker
	e.reporter = bySummary
	e.number = exitStatus(code, "")
	r.keep(e)
}
