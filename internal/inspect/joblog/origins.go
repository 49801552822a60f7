package joblog

import "slices"

// firstFromOutside gives the event by which a file's job was ended from outside, or nil if it had failed by then.
func firstFromOutside(events []*event) *event {
	var failure *event
	for _, e := range events {
		switch {
		case e.failed() && failure == nil:
			failure = e
		case e.kind != cancelled && e.kind != signalled || e.tentative:
		case failure == nil:
			return e
		// srun cancels a step whose task has failed, but never for a reason. A rank's echo can overtake its line.
		case e.kind == cancelled && e.subject != "" && failure.kind == peerLost && e.line-failure.line <= nearLines:
			return e
		default:
			return nil
		}
	}
	return nil
}

// isErrorExit reports whether a process ended as one does after printing an error.
func (e *event) isErrorExit() bool {
	return e.kind == exited && (e.number > 0 || e.number == -sigAbort)
}

// isMessage reports whether the event is a process's own word on its failure.
func (e *event) isMessage() bool {
	return e.kind.isFailure() && e.kind != askedToDump && e.reporter == 0
}

// mayBe reports whether nothing shows two speakers to be different.
func (s speaker) mayBe(other speaker) bool {
	differs := func(a, b int) bool { return a != unknown && b != unknown && a != b }
	return !differs(s.rank, other.rank) && !differs(s.local, other.local) &&
		(s.label == noLabel || other.label == noLabel || s.label == other.label) &&
		(s.host == "" || other.host == "" || s.host == other.host)
}

// explainExits matches each exit that its rank did not explain with the messages just before it. Those are then known
// to have been fatal. Before PyTorch has started, and in its older releases, a message has no rank of its own.
func explainExits(file []*event, spoke *voices) {
	var pending []*event
	for _, e := range file {
		if e.kind == timedOut {
			pending = nil // What came before a long wait did not end its process.
		}
		switch {
		case e.isMessage() && (e.tentative || e.rank == unknown):
			pending = append(pending, e)
			pending = pending[max(0, len(pending)-nearLines):]
		case !e.isErrorExit() || spoke.ranks[e.rank]:
		case e.reporter == byTasks && e.rank == unknown && spoke.explains(e):
		default:
			near := where(pending, func(m *event) bool { return e.line-m.line <= nearLines && m.mayBe(e.speaker) })
			confirm(e, near)
			for _, m := range near {
				spoke.add(m)
			}
			pending = slices.DeleteFunc(pending, func(m *event) bool { return !m.tentative && m.rank != unknown })
		}
	}
}

// confirm picks the fatal ones among the messages that may be of an exit.
func confirm(exit *event, messages []*event) {
	var own, warning *event
	hasVictims := false
	for _, m := range messages {
		switch {
		case !m.isWarning() && m.kind.isVictims():
			m.tentative = false
			hasVictims = true
		case !m.isWarning():
			// An earlier exception was caught, if the program went on to raise another.
			if own == nil || own.tentative {
				own = m
			}
		case warning == nil:
			warning = m
		}
	}
	if own == nil && !hasVictims {
		own = warning
	}
	if own == nil {
		return
	}

	own.tentative = false
	// With victims about, the exit that is reported first may be one of theirs.
	isTheExits := own.local != unknown || !hasVictims && !own.repeated
	if own.rank == unknown && exit.rank != unknown && isTheExits {
		own.rank = exit.rank
		own.host = exit.host
	}
}

// voices says who has explained their own end.
type voices struct {
	ranks map[int]bool
	// anyone has the labels with a message, and nameless those with a message that has no rank.
	anyone, nameless map[source]bool
}

// source is a label, or a file whose lines have none.
type source struct {
	log   *Log
	label label
}

func (e *event) source() source {
	if e.label == noLabel {
		return source{log: e.log, label: noLabel}
	}
	return source{label: e.label}
}

func voicesOf(events []*event) *voices {
	v := &voices{ranks: map[int]bool{}, anyone: map[source]bool{}, nameless: map[source]bool{}}
	for _, e := range events {
		v.add(e)
	}
	return v
}

func (v *voices) add(e *event) {
	if !e.failed() || !e.isMessage() {
		return
	}
	v.anyone[e.source()] = true
	if e.rank == unknown {
		v.nameless[e.source()] = true
	} else {
		v.ranks[e.rank] = true
	}
}

// explains reports whether some message may be the reason for an exit.
func (v *voices) explains(exit *event) bool {
	if v.ranks[exit.rank] {
		return true
	}
	sources := v.nameless
	if exit.rank == unknown {
		sources = v.anyone
	}
	return exit.isErrorExit() && (sources[exit.source()] || sources[source{log: exit.log, label: noLabel}])
}

// worker names a process as torchrun's lines do, which do not give their host.
type worker struct {
	label label
	pid   int
}

// sieve goes through a file in order, and keeps what happened before the job began to fall.
type sieve struct {
	spoke *voices
	// outside is the event by which the job was ended from outside in this file, or nil.
	outside *event
	// closed has the workers that torchrun has signalled.
	closed map[worker]bool
	// victims are the ranks that have lost a peer.
	victims map[int]bool
	// Each of these says that such a line has been passed.
	timedOut, stopped, stepEnding, ownError bool
}

// originsIn gives the events of a file that nothing before them explains, and the errors that came too late.
func originsIn(file []*event, spoke *voices) (origins, late []*event) {
	s := sieve{spoke: spoke, outside: firstFromOutside(file), closed: map[worker]bool{}, victims: map[int]bool{}}
	for _, e := range file {
		switch {
		case !e.failed() || e.kind.isVictims():
		case s.passes(e):
			origins = append(origins, e)
		case e.isMessage() && !s.stopped:
			late = append(late, e)
		}
		s.note(e)
	}
	return origins, late
}

func (s *sieve) passes(e *event) bool {
	switch {
	case e.kind == nodeFailed:
		return true
	case s.stopped:
		return false
	case e.kind == nvlinkFailed:
		// A GPU can report this when the process whose memory it reads has ended.
		return !s.ownError && !s.timedOut
	// SLURM reports a kill for memory only when the step ends.
	case e.kind.isHardware() || e.kind == hostMemoryFull && e.reporter == byTasks:
		return true
	case s.timedOut || s.victims[e.rank]:
		return false
	case e.kind != exited:
		return true
	case e.reporter == bySummary && e.number == -sigTerm:
		return false
	}
	// The worker that torchrun reports at once is never one that it signalled, though another host's may have its id.
	closed := e.reporter == bySummary && s.closed[worker{e.label, e.pid}]
	return !s.stepEnding && !closed && !s.spoke.explains(e)
}

func (s *sieve) note(e *event) {
	if e.tentative {
		return
	}
	s.stopped = s.stopped || e == s.outside
	switch e.kind {
	case timedOut:
		s.timedOut = true
	case peerLost:
		if e.rank != unknown {
			s.victims[e.rank] = true
		}
	case closing:
		s.closed[worker{e.label, e.pid}] = true
	case cancelled, signalled, stepEnding:
		s.stepEnding = true
	case raised, gpuMemoryFull, hostMemoryFull, cudaFailed, exited:
		s.ownError = true
	}
}

// weight orders origins: a lower one can bring about a higher one, and seldom the other way.
func weight(e *event) int {
	switch {
	case e.kind.isHardware():
		return 0
	case e.kind == hostMemoryFull && e.reporter == byTasks:
		return 1
	case e.kind == exited && e.number < 0 && e.number != -sigAbort && e.number != -sigTerm:
		return 2
	case e.kind == transferFailed:
		return 5
	case e.kind == exited && e.reporter == byTasks && e.rank == unknown:
		return 6
	case e.kind == exited:
		return 4
	}
	return 3
}
