package joblog

import "strings"

var (
	// peerName matches the peer in NCCL's "peer node2<4711>" and "recv from 10.0.0.2<4711>", and in Gloo's
	// "[10.0.0.2]:4711".
	peerName = lazily(`(?:peer|from|[Cc]onnect to) ([\w.:%-]+)<\d+>|(?:peer|error) \[([\w.:%]+)\]:\d+`)
	// completionStatus matches the status of a failed RDMA transfer in each release's wording.
	completionStatus = lazily(`Got completion .*?with (?:error |status=(?:\w+\()?)(\d+)`)
)

// flushed is the status of the transfers that were queued behind a failed one.
const flushed = "5"

// classify says what an error's text shows, and gives the peer that it names. It gives raised if it knows no better.
func classify(text string) (k kind, peer string) {
	text = text[:min(len(text), maxMessageBytes)]
	k = kindOf(text)
	if !k.hasPeer() {
		return k, ""
	}
	if match := peerName().FindStringSubmatch(text); match != nil {
		peer = shortHost(match[1] + match[2])
	}
	return k, peer
}

func kindOf(text string) kind {
	switch {
	case strings.Contains(text, "uncorrectable ECC error"):
		return eccFailed
	case strings.Contains(text, "uncorrectable NVLink error"):
		return nvlinkFailed
	case containsAny(text, "fallen off the bus", "GPU is lost"):
		return gpuLost
	case containsAny(text, "SignalException", "KeyboardInterrupt", "killed by signal: Terminated"):
		return signalled
	case containsAny(text, "DefaultCPUAllocator: ", "Unable to allocate ", "std::bad_alloc") ||
		strings.HasPrefix(text, "MemoryError"):
		return hostMemoryFull
	case containsAny(text, "CUDA out of memory", "CUDA error: out of memory", "'out of memory'", "Failed to CUDA",
		"_STATUS_ALLOC_FAILED"):
		return gpuMemoryFull
	case containsAny(text, "CUDA error", "Cuda failure", "CUDA driver error", "cuDNN error", "Triton Error [CUDA]"):
		return cudaFailed
	case containsAny(text, "message truncated : receiving", "collective mismatch error", "Message truncated : received",
		"Mismatched NCCL version", "Bootstrap Root : mismatch in"):
		return disagreed
	}
	if match := completionStatus().FindStringSubmatch(text); match != nil {
		if match[1] == flushed {
			return peerLost
		}
		return transferFailed
	}
	if k := victimKindOf(text); k != raised {
		return k
	}
	if containsAny(text, "NCCL error", "NCCL Error", "NCCL WARN") {
		return ncclFailed
	}
	return raised
}

// victimKindOf tells a wait or a lost connection between ranks from one of the program's own, as to its storage.
func victimKindOf(text string) kind {
	betweenRanks := containsAny(text, "NCCL", "gloo", "Gloo", "c10d", "torch.distributed.", "monitoredBarrier",
		"store based barrier", "RuntimeError: Socket Timeout", "RuntimeError: Connection reset",
		"RuntimeError: Connection closed", "RuntimeError: Broken pipe")
	switch {
	case !betweenRanks:
		return raised
	case containsAny(text, "No route to host", "Connection timed out", "Network is unreachable"):
		return peerLost
	case containsAny(text, "operation timeout", "Timed out", "timed out", "wait timeout", "Socket Timeout",
		"NCCL timeout", "TimeoutError", "monitoredBarrier", "watchdog got stuck"):
		return timedOut
	case containsAny(text, "Connection closed", "Connection reset", "Connection refused", "Broken pipe",
		"remote process exit", "Failed to recv", "failed to recv", "was aborted", "Application timeout caused",
		"RendezvousConnectionError", "RendezvousClosedError", "Socket closed", "connection abort"):
		return peerLost
	}
	return raised
}

// newError starts the event of an error, of the kind that its text shows.
func (r *reader) newError(m message) event {
	k, peer := classify(m.text)
	e := r.newEvent(m, k)
	e.subject = peer
	return e
}

// fatalError matches the last words of a thread of PyTorch's, or of any C++ program.
var fatalError = lazily(`what\(\): +\S|\[(?:PG|Rank) .*(?:thread terminated with exception|async exception)`)

func (r *reader) readFatalError(m message) bool {
	at := fatalError().FindStringIndex(m.text)
	if at == nil {
		return false
	}
	m.text = m.text[at[0]:]
	cutGroup(&m)
	failed := readFailedWork(m.text)
	if _, cause, found := strings.Cut(m.text, " exception: "); found {
		m.text = cause
	}
	e := r.newError(m)
	e.work = failed
	r.keep(e)
	return true
}

// readLastError reads the line after "Last error:", where PyTorch repeats NCCL's last warning. The error before it has
// only a code, which is often the same for a cause and for its echo.
func (r *reader) readLastError(m message) bool {
	at, found := r.lastNCCLError[m.stream]
	if !found || strings.TrimSpace(m.text) != "Last error:" {
		return false
	}
	delete(r.lastNCCLError, m.stream)
	after := r.line
	r.expect(m.stream, func(next message) (used, more bool) {
		e := &r.log.events[at]
		// With no warning to repeat, the line is empty and something else follows.
		if r.line > after+1 && next.stream == noStream ||
			containsAny(next.text, "Exception raised from", "Traceback (", ".cpp:", ".py:", "NCCL INFO") {
			return false, false
		}
		e.text = clip(e.text, maxQuoteBytes/2) + ": " + clip(next.text, maxQuoteBytes)
		e.hasReason = strings.TrimSpace(next.text) != ""
		// The last warning may be an old and harmless one, so it does not make a remote error the rank's own.
		k, peer := classify("NCCL error: " + next.text)
		if k == peerLost || k == transferFailed || e.kind == ncclFailed {
			e.kind = k
			e.subject = peer
		}
		return true, false
	})
	return true
}

var offTheBus = lazily(`NVRM: (?:Xid \(|GPU )\S+.*fallen off the bus`)

// readDriverMessage reads the kernel's line, which some jobs copy into their log as they fail.
func (r *reader) readDriverMessage(m message) bool {
	if !offTheBus().MatchString(m.text) {
		return false
	}
	r.keep(r.newEvent(m, gpuLost))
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
