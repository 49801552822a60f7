package job

import (
	"sync"
	"time"
)

// saves gives each output a queue of its own, so that one that is stuck holds up no other.
type saves struct {
	writes *writes

	mutex sync.Mutex
	// latest has the last save that was started for each path.
	latest map[string]*save
}

// saveFunc writes one output, and reports whether it did.
type saveFunc func(Output) (bool, error)

// save is one write of one output.
type save struct {
	output Output
	// isQueued says that an earlier save of the output had not ended when this one was started.
	isQueued bool
	// write is nil once it has been called. saves.mutex guards it.
	write saveFunc

	// done is closed once the two fields below are set.
	done    chan struct{}
	written bool
	err     error
}

// headStart is how long the write of one output may hold up that of the next.
const headStart = 100 * time.Millisecond

// start has the outputs written in their order, and does not wait. An output that is slow or stuck is overtaken.
// If an earlier save of an output has not begun, this one takes its place.
func (q *saves) start(outputs []Output, write saveFunc) (started []*save) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	var ahead *save
	for i, output := range outputs {
		s := q.latest[output.Path]
		if s == nil || s.write == nil {
			earlier := s
			s = &save{output: output, isQueued: earlier != nil && !earlier.isDone(), done: make(chan struct{})}
			q.latest[output.Path] = s
			go q.run(s, earlier, ahead, time.Duration(i)*headStart)
		}
		s.write = write
		started = append(started, s)
		ahead = s
	}
	return started
}

// run writes after any earlier save of the same output, and after the output ahead unless it is time to overtake that.
func (q *saves) run(s, earlier, ahead *save, overtakeAfter time.Duration) {
	defer close(s.done)
	if ahead != nil {
		ahead.await(overtakeAfter)
	}
	if earlier != nil {
		<-earlier.done
	}

	q.mutex.Lock()
	write := s.write
	s.write = nil
	q.mutex.Unlock()
	q.writes.during(s.output.Path, func() { s.written, s.err = write(s.output) })
}

// awaitPath returns once the saves of a path that were started so far have ended.
func (q *saves) awaitPath(path string) {
	q.mutex.Lock()
	s := q.latest[path]
	q.mutex.Unlock()
	if s != nil {
		<-s.done
	}
}

func (s *save) await(limit time.Duration) {
	select {
	case <-s.done:
	case <-time.After(limit):
	}
}

func (s *save) isDone() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// awaitSaves gives the saves that end within the limit, and the rest.
func awaitSaves(started []*save, limit time.Duration) (ended, late []*save) {
	deadline := time.Now().Add(limit)
	for _, s := range started {
		s.await(time.Until(deadline))
		if s.isDone() {
			ended = append(ended, s)
		} else {
			late = append(late, s)
		}
	}
	return ended, late
}
