package joblog

import (
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	tracebackHeader = "Traceback (most recent call last)"
	maxFrames       = 8
)

var (
	frameLine = lazily(`^ +File "([^"]+)", line (\d+), in (\S+)`)
	// exceptionLine matches the usual names. anyException serves where no other process can have written the line.
	exceptionLine = lazily(`^(?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception|Interrupt|StopIteration)(?::|$)`)
	anyException  = lazily(`^(?:[\w<>]+\.)*(?:_?[A-Z]\w*|\w*error|timeout)(?::|$)`)
	spawnedExit   = lazily(`ProcessExitedException: process (\d+) terminated with (?:signal (SIG\w+)|exit code (\d+))`)
	spawnedError  = lazily(`-- Process (\d+) terminated with the following error`)
)

// traceback is one that is being read.
type traceback struct {
	reader *reader
	// owner is the process that raised the exception, which need not be the one that prints it.
	owner speaker
	// fatal says that the exception is known to have ended the process, and ignored that it did not.
	fatal, ignored bool
	topLevel       bool
	indent         string
	frames         []result.Frame
}

func (r *reader) readTraceback(m message) bool {
	// One that a logger has put its own header before was caught, and its other lines have the header too.
	if m.rank != unknown && !m.uncaught {
		return true
	}
	t := &traceback{reader: r, owner: speaker{stream: m.stream}, fatal: m.uncaught}
	r.expect(m.stream, t.next)
	return true
}

// readTracebackTitle reads a line that says what the traceback after it is.
func (r *reader) readTracebackTitle(m message) bool {
	t := &traceback{reader: r, owner: speaker{stream: m.stream}, ignored: true}
	if match := spawnedError().FindStringSubmatch(m.text); match != nil {
		t.owner.local = rankNumber(match[1])
		t.fatal = true
		t.ignored = false
	}
	r.expect(m.stream, func(next message) (used, more bool) {
		if !strings.Contains(next.text, tracebackHeader) {
			return false, false
		}
		r.expect(m.stream, t.next)
		return true, false
	})
	return true
}

func (t *traceback) next(m message) (used, more bool) {
	m.text = strings.TrimPrefix(m.text, t.indent)
	if strings.HasPrefix(m.text, " ") {
		return t.readFrame(m.text), true
	}
	pattern := exceptionLine
	if t.fatal {
		pattern = anyException
	}
	if !pattern().MatchString(m.text) {
		return false, !strings.Contains(m.text, tracebackHeader)
	}
	if !t.ignored {
		slices.Reverse(t.frames)
		t.reader.keepException(m, t)
	}
	return true, false
}

func (t *traceback) readFrame(text string) bool {
	match := frameLine().FindStringSubmatch(text)
	if match == nil {
		return false
	}
	if t.frames == nil {
		t.topLevel = match[3] == "<module>" || match[3] == "_run_module_as_main"
	}
	if len(t.frames) == maxFrames {
		t.frames = slices.Delete(t.frames, 0, 1)
	}
	t.frames = append(t.frames, result.Frame{
		Function: clip(match[3], maxNameBytes),
		File:     clip(match[1], maxQuoteBytes),
		Line:     number(match[2]),
	})
	return true
}

// readBareException reads an exception whose traceback was torn or cut off.
func (r *reader) readBareException(m message) bool {
	if !exceptionLine().MatchString(m.text) || strings.HasPrefix(m.text, "Error") {
		return false
	}
	r.keepException(m, &traceback{owner: speaker{stream: m.stream}, fatal: m.uncaught})
	return true
}

func (r *reader) keepException(m message, t *traceback) {
	// These only pass on a worker's failure, which has lines of its own.
	if containsAny(m.text, "ChildFailedError", "ProcessRaisedException", "CalledProcessError") {
		return
	}
	if match := spawnedExit().FindStringSubmatch(m.text); match != nil {
		e := r.newEvent(m, exited)
		e.local = rankNumber(match[1])
		e.number = exitStatus(match[3], match[2])
		r.keep(e)
		return
	}

	e := r.newError(m)
	e.speaker = t.owner
	e.topLevel = t.topLevel
	if !e.kind.isVictims() {
		e.frames = t.frames
	}
	// A program cannot go on after its GPU has failed.
	e.tentative = !t.fatal && !e.kind.isHardware() && !strings.Contains(m.text, "SignalException")
	// A loop over batches catches this one, so it heads the traceback of whatever fails in that handler.
	if strings.HasPrefix(m.text, "StopIteration") {
		e.tentative = true
		e.topLevel = false
	}
	r.keep(e)
}
