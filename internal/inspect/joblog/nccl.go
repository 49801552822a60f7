package joblog

import "strings"

var (
	ncclHeader = lazily(`([\w.-]+):(\d+):\d+ \[-?\d+\] (?:\S+:\d+ (?:\(\S*\) )?)?(NCCL (?:INFO|WARN) .*)`)
	// initLine does not match a communicator that was split from another, whose ranks need not be the job's.
	initLine = lazily(`rank (\d+) nranks (\d+) cudaDev \d+ (?:nvmlDev \d+ )?busId ([0-9a-f]{1,12}) (?:commId|- Init)`)
	// ownAddress matches "eth0:10.0.0.1<0>".
	ownAddress = lazily(`[ \]][^\s:\]]+:([0-9a-f.:]+)(?:%[\w.-]+)?<\d+>`)
	portEvent  = lazily(`NET/IB ?: (?:(\S+:\d+) )?(?:Got [\w -]*async [\w ]*?|async fatal )event ?: (.*)`)
)

// cutNCCLHeader takes the host and the process from one of NCCL's lines, and leaves what follows them.
func cutNCCLHeader(m message) (who speaker, rest message, found bool) {
	match := ncclHeader().FindStringSubmatch(m.text)
	if match == nil {
		return speaker{}, m, false
	}
	m.text = match[3]
	return speaker{stream: m.stream, host: shortHost(match[1]), pid: max(0, number(match[2]))}, m, true
}

func (r *reader) readNCCLInit(m message) bool {
	who, m, found := cutNCCLHeader(m)
	match := initLine().FindStringSubmatch(m.text)
	if !found || match == nil {
		return false
	}
	e := r.newEvent(m, joined)
	e.speaker = who
	e.place = rankNumber(match[1])
	e.number = rankNumber(match[2])
	e.subject = strings.Clone(match[3])
	if e.place != unknown && e.place < e.number {
		r.keep(e)
	}
	return true
}

func (r *reader) readNCCLAddresses(m message) bool {
	who, m, found := cutNCCLHeader(m)
	if !found {
		return false
	}
	const maxAddresses = 32
	for _, match := range ownAddress().FindAllStringSubmatch(m.text, maxAddresses) {
		e := r.newEvent(m, addressed)
		e.speaker = speaker{stream: noStream, host: who.host}
		e.label = who.label
		e.subject = shortHost(match[1])
		r.keep(e)
	}
	return true
}

// readNCCLWarning keeps a warning as tentative unless no job outlives it. NCCL warns of much that it then works around.
func (r *reader) readNCCLWarning(m message) bool {
	who, m, found := cutNCCLHeader(m)
	if !found {
		return false
	}
	e := r.newError(m)
	e.speaker = who
	e.tentative = !e.kind.isHardware() && e.kind != transferFailed

	if match := portEvent().FindStringSubmatch(m.text); match != nil {
		switch {
		case containsAny(match[2], "port error", "catastrophic error") && !strings.Contains(match[2], "work queue"):
			e.kind = portDown
		case strings.Contains(match[2], "port active"):
			e.kind = portUp
		default:
			return true
		}
		e.subject = clip(match[1], maxNameBytes)
		// Every process of the host reports the same event.
		e.speaker = speaker{stream: noStream, host: who.host}
	}
	// Of a process's different warnings the first is nearest to the cause, so each is kept.
	if e.kind == ncclFailed {
		e.subject = gistOf(e.text)
	}
	r.keep(e)
	return true
}

// gistOf gives what the texts of one error on different ranks share: their start, without the numbers.
func gistOf(text string) string {
	const gistBytes = 48
	var gist []byte
	for word := range strings.FieldsSeq(text) {
		if len(gist) < gistBytes && !strings.ContainsAny(word, "0123456789/") {
			gist = append(gist, word...)
		}
	}
	return string(gist[:min(len(gist), gistBytes)])
}
