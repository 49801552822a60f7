package joblog

import (
	"bytes"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/nccllog/hint"
)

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
		e.kind = portChange(match[2])
		e.subject = clip(match[1], maxNameBytes)
		// Every process of the host reports the same event.
		e.speaker = speaker{stream: noStream, host: who.host}
		e.label = who.label
	} else if e.kind == ncclFailed && hint.For(e.text) == "" {
		e.kind = warned
	}
	r.keep(e)
	return true
}

// portChange takes the words that libibverbs has for an event.
func portChange(words string) kind {
	switch {
	case containsAny(words, "port error", "local catastrophic error"):
		return portDown
	case strings.Contains(words, "port active"):
		return portUp
	}
	return warned
}

// isRecentWarning reports whether a thread has just written the same warning. One that has lost its peer can fill a log
// with it, and the patterns are too slow for that.
func (r *reader) isRecentWarning(line []byte) bool {
	const recentLines, maxRecent = nearLines / 2, 1000
	// A port may go down again at once, so its events are always read.
	if len(line) > maxMessageBytes || !bytes.Contains(line, []byte("NCCL WARN")) ||
		bytes.Contains(line, []byte("event")) {
		return false
	}
	if at, found := r.warnedAt[string(line)]; found && r.line-at <= recentLines {
		return true
	}
	if len(r.warnedAt) >= maxRecent {
		clear(r.warnedAt)
	}
	r.warnedAt[string(line)] = r.line
	return false
}
