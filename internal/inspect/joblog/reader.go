package joblog

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

const (
	// maxGapLines is how many lines of others may come between two lines of one message.
	maxGapLines = 1000
	// maxOpenMessages bounds the memory of messages that never end.
	maxOpenMessages = 20_000
	// lastLines is how many lines may follow the traceback that ended a program.
	lastLines = 10
)

// reader turns a file's lines into events.
type reader struct {
	log  *Log
	line int
	// midLine says that the last part did not end its line, and label is that line's.
	midLine bool
	label   label
	// teeSaysRank says that torchrun's own prefix is "[rank0]:" here, as under --role rank.
	teeSaysRank bool

	// open has the messages of several lines that have begun. None goes on past the line openUntil.
	open      map[stream]openMessage
	openUntil int
	// These index the log's events. kept finds the one that a line repeats.
	kept          map[repeat]int
	lastNCCLError map[stream]int
	// warnedAt has the line at which each of some warnings was last read.
	warnedAt map[string]int
}

// openMessage takes the next lines of a stream.
type openMessage struct {
	// next reports whether it has used the line up, and whether it wants more.
	next  func(m message) (used, more bool)
	until int
}

// repeat is what two events share if the second adds nothing.
type repeat struct {
	speaker
	kind      kind
	tentative bool
	reporter  reporter
	subject   string
	number    int
	group     string
}

func newReader(path string) *reader {
	return &reader{
		log:           &Log{path: path},
		line:          1,
		open:          map[stream]openMessage{},
		kept:          map[repeat]int{},
		lastNCCLError: map[stream]int{},
		warnedAt:      map[string]int{},
	}
}

// readPart reads a line, or a part of a long one. Most lines have no cue, and cost only the search for one.
func (r *reader) readPart(part []byte) {
	if !r.log.ofAJob {
		r.log.ofAJob = showsAJob(part)
	}
	ended := bytes.HasSuffix(part, []byte("\n"))
	if len(r.open) > 0 || cues().find(part) != 0 && !r.isRecentWarning(part) {
		for _, m := range r.split(string(part)) {
			r.readMessage(m)
		}
	} else if !ended && !r.midLine {
		r.label, _ = cutLabel(string(part))
	}

	r.midLine = !ended
	if ended {
		r.line++
	}
	if len(r.open) > 0 && r.line > r.openUntil {
		clear(r.open)
	}
}

func (r *reader) readMessage(m message) {
	if open, found := r.open[m.stream]; found {
		delete(r.open, m.stream)
		if r.line <= open.until {
			used, more := open.next(m)
			if more && used {
				r.expect(m.stream, open.next)
			} else if more {
				r.open[m.stream] = open
			}
			if used {
				return
			}
		}
	}

	found := cues().find([]byte(m.text))
	for i, rule := range rules {
		if found&(1<<i) != 0 && rule.read(r, m) {
			return
		}
	}
}

// expect has next take the stream's following lines.
func (r *reader) expect(s stream, next func(m message) (used, more bool)) {
	if len(r.open) >= maxOpenMessages {
		clear(r.open)
	}
	r.openUntil = r.line + maxGapLines
	r.open[s] = openMessage{next: next, until: r.openUntil}
}

// newEvent starts an event for a message of the current line.
func (r *reader) newEvent(m message, k kind) event {
	e := event{speaker: speaker{stream: m.stream}, kind: k, log: r.log, line: r.line}
	if k >= portDown {
		e.text = clip(withoutNoise(m.text), maxQuoteBytes)
	}
	return e
}

// keep adds an event, unless it repeats one. The latest is the one kept of those that a healthy job may print, and
// of a chain of exceptions.
func (r *reader) keep(e event) {
	key := repeat{
		speaker: e.speaker, kind: e.kind, tentative: e.tentative, reporter: e.reporter,
		subject: e.subject, number: e.number,
	}
	if e.work != nil {
		key.group = e.work.group
	}

	// PyTorch's report of NCCL's error may yet get a detail that tells it from the others.
	awaitsDetail := e.kind.isFailure() && strings.Contains(e.text, "NCCL error")
	at, repeated := r.kept[key]
	switch {
	case !repeated || awaitsDetail || e.mayBoundARun():
		at = len(r.log.events)
		r.log.events = append(r.log.events, e)
		r.kept[key] = at
	case e.tentative || e.kind == raised:
		e.repeated = gistOf(e.text) == gistOf(r.log.events[at].text)
		r.log.events[at] = e
	}

	if e.mayBoundARun() && len(r.kept) > 1 {
		r.kept = map[repeat]int{} // The same line after this may be another run's.
	}
	if awaitsDetail {
		r.lastNCCLError[e.stream] = at
		// Only the first line of a message from C++ has the rank.
		r.lastNCCLError[stream{label: e.label, local: e.local, rank: unknown}] = at
	}
}

// finish gives the log, once all its lines are read.
func (r *reader) finish() *Log {
	events := r.log.events
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.line, b.line) })
	for i := range events {
		if e := &events[i]; e.topLevel && r.line-e.line <= lastLines {
			e.tentative = false
		}
	}
	return r.log
}

// buildNoise matches the place in PyTorch's or Gloo's source that a message names.
var buildNoise = lazily(`\[[EWF]\d{0,4} [^\]]{0,80}\] |\[\S*/\w+\.cc:\d+\] | in:? \S*/\w+\.[ch]pp:\d+`)

// withoutNoise leaves more of a quote for what happened.
func withoutNoise(text string) string {
	if !strings.Contains(text, "pp:") && !strings.Contains(text, ".cc:") {
		return text
	}
	return buildNoise().ReplaceAllString(text[:min(len(text), 2*maxQuoteBytes)], "")
}
