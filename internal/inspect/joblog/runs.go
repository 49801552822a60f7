package joblog

import "slices"

// nearLines is the most lines between two events that are taken to belong together for that reason.
const nearLines = 300

// mayBoundARun reports whether what follows the event may be of another run.
func (e *event) mayBoundARun() bool {
	return e.kind == agentStarted || e.kind == restarting || e.kind == cancelled || e.kind == exited
}

// runsOf divides a file where a requeued or restarted job went on writing to it. It gives at least one run.
func runsOf(events []event) [][]event {
	var runs [][]event
	first := 0
	state := newRunState()
	for i := range events {
		if state.isNewRun(&events[i]) {
			runs = append(runs, attemptsOf(events[first:i])...)
			first = i
			state = newRunState()
		}
		state.add(&events[i])
	}
	return append(runs, attemptsOf(events[first:])...)
}

// runState is what a run has shown so far. A host may start after another has failed, so a start begins a new run only
// if it repeats one, or the run is known to be over.
type runState struct {
	someExited, over bool
	lastLine         int
	starts           map[start]bool
	processes        map[process]bool
	// places has the first process at each place in a communicator of each size.
	places map[place]*event
}

type start struct {
	kind  kind
	label label
}

type place struct{ size, rank int }

func newRunState() *runState {
	return &runState{starts: map[start]bool{}, processes: map[process]bool{}, places: map[place]*event{}}
}

func (s *runState) isNewRun(e *event) bool {
	if s.over && (e.kind <= agentStarted || e.line-s.lastLine > nearLines) {
		return true
	}
	switch e.kind {
	case agentStarted:
		return (s.someExited || len(s.processes) > 0) && s.starts[start{e.kind, e.label}]
	case sized:
		return s.someExited && s.starts[start{e.kind, e.label}]
	case joined:
		earlier := s.places[place{e.number, e.place}]
		if earlier == nil || s.processes[e.process()] {
			return false
		}
		return s.someExited || earlier.host == e.host && earlier.subject == e.subject
	}
	return false
}

func (s *runState) add(e *event) {
	s.lastLine = e.line
	switch e.kind {
	case exited:
		s.someExited = true
	case cancelled, restarting:
		s.over = true
	case agentStarted, sized:
		s.starts[start{e.kind, e.label}] = true
	case joined:
		s.processes[e.process()] = true
		s.places[place{e.number, e.place}] = e
	}
}

// attemptsOf divides a run where torchrun restarted its workers. By default it does not say so, but it reports only one
// failure in each attempt.
func attemptsOf(events []event) [][]event {
	var attempts [][]event
	first := 0
	reportedAt := map[worker]int{}
	for i, e := range events {
		if e.agent == 0 {
			continue
		}
		who := worker{e.label, e.agent}
		// An exit that is in a summary was its agent's last, so an agent with the same process id is another host's.
		if at, again := reportedAt[who]; again && at >= first && !isSummarised(events[at:]) {
			attempts = append(attempts, events[first:at+1])
			first = at + 1
		}
		reportedAt[who] = i
	}
	return append(attempts, events[first:])
}

// isSummarised reports whether the exit that the events begin with is in a summary among them.
func isSummarised(events []event) bool {
	return slices.ContainsFunc(events[:min(len(events), maxGapLines)], func(e event) bool {
		return e.reporter == bySummary && e.pid == events[0].pid
	})
}
