package outfile

import (
	"io"
	"sync"
	"time"
)

const (
	// spoolWait is how long a write waits for the stream, before its text is left in memory.
	spoolWait = 250 * time.Millisecond
	// spoolLimit is how many bytes may be left so. It is more than the table of the longest sweep.
	spoolLimit = 16 << 20
)

// Spool keeps a stream that nothing reads from holding up its writer. While the stream takes what it is given, a write
// ends only when the stream's has, so that none goes on during a measurement.
type Spool struct {
	out io.Writer

	mutex sync.Mutex
	// queued is the text that out has yet to be given.
	queued []byte
	// emptied is closed when out has taken all the text. It is nil while there is none.
	emptied chan struct{}
	// drained says that Drain has been called.
	drained bool
	// err is the first error of out.
	err error
}

// NewSpool makes a spool in front of out.
func NewSpool(out io.Writer) *Spool { return &Spool{out: out} }

// Write gives the stream's first error so far, which may be that of an earlier write.
func (s *Spool) Write(text []byte) (int, error) {
	s.mutex.Lock()
	s.queued = append(s.queued, text...)
	wasEmpty := s.emptied == nil
	if wasEmpty {
		s.emptied = make(chan struct{})
		go s.pass()
	}
	emptied, mustWait := s.emptied, s.drained || len(s.queued) > spoolLimit
	s.mutex.Unlock()

	switch {
	case mustWait:
		<-emptied
	case wasEmpty:
		select {
		case <-emptied:
		case <-time.After(spoolWait):
		}
	}
	if err := s.firstError(); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Drain waits until the stream has taken all the text, and has every later write do so too.
func (s *Spool) Drain() error {
	s.mutex.Lock()
	s.drained = true
	emptied := s.emptied
	s.mutex.Unlock()

	if emptied != nil {
		<-emptied
	}
	return s.firstError()
}

func (s *Spool) firstError() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.err
}

// pass writes to the stream until no text is left.
func (s *Spool) pass() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(s.queued) > 0 {
		text := s.queued
		s.queued = nil

		s.mutex.Unlock()
		_, err := s.out.Write(text)
		s.mutex.Lock()
		if s.err == nil {
			s.err = err
		}
	}
	close(s.emptied)
	s.emptied = nil
}
