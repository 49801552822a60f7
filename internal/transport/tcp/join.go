package tcp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

// JoinError says why a job could not start. It wraps an error that has an exit code.
type JoinError struct {
	error
	// AbsentRanks never came, and AbsentHosts are their hosts, where those are known.
	AbsentRanks []int
	AbsentHosts []string
	// FromCoordinator says that rank 0 or its deputy sent this error, and so has it too.
	FromCoordinator bool
	// Late says that the job is running without this process, which may be rank 0. See Config.Partial.
	Late bool
}

func (e *JoinError) Unwrap() error { return e.error }

// Join returns once every rank of the job has called it, or with Config.Partial, once enough have.
func Join(ctx context.Context, config Config) (*Transport, error) {
	if config.Size == 1 {
		return newTransport(config, jobKey{}), nil
	}
	key, err := deriveKey(config)
	if err != nil {
		return nil, fmt.Errorf("deriving the job's key: %w", err)
	}
	listener, err := listen(config, 0)
	if err != nil {
		return nil, &JoinError{error: err}
	}

	host, _ := os.Hostname() // It serves only to word messages.
	request := &wire.JoinRequest{
		Version:      config.Version,
		Introduction: config.Introduction,
		Host:         host,
		Rank:         int64(config.Rank),
		Size:         int64(config.Size),
		PerHost:      int64(config.PerHost),
		Port:         uint32(addressOf(listener.Addr()).Port()),
		Partial:      config.Partial,
		Process:      rand.Uint64(),
	}
	t := newTransport(config, key)
	j := joiner{config: config, key: key, request: request, deadline: time.Now().Add(config.JoinTimeout), open: t.open}
	if t.roster, err = j.join(ctx); err != nil {
		_ = listener.Close()
		return nil, err
	}
	// Calls from ranks that had their reply sooner have waited in the listener's queue.
	t.serve(listener)
	return t, nil
}

// joiner is one process on its way into a job.
type joiner struct {
	config  Config
	key     jobKey
	request *wire.JoinRequest
	// deadline is JoinTimeout after the start.
	deadline time.Time
	// open ends when the transport is closed.
	open context.Context
}

// join tries one coordinator after another, for as long as they go away and there are deputies to take over.
func (j joiner) join(ctx context.Context) (roster, error) {
	// Each candidate may give way once, and die once.
	retries := 2 * (len(j.config.candidates()) - 1)
	for attempt := 0; ; attempt++ {
		r, err := j.attempt(ctx, attempt == 0)
		if _, gone := errors.AsType[goneError](err); !gone || attempt == retries {
			return r, err
		}
	}
}

// attempt coordinates, or finds a coordinator and waits there. Only the first attempt gives rank 0 a head start.
func (j joiner) attempt(ctx context.Context, first bool) (roster, error) {
	if j.config.Rank == 0 {
		return j.lead(ctx)
	}
	s := search{config: j.config, key: j.key, hosts: j.config.candidates()}
	if first {
		s.deputyDelay = j.config.deputyDelay()
	}
	if j.config.isDeputy() {
		return j.deputize(ctx, s, first)
	}
	return j.follow(ctx, s)
}

// lead is rank 0's attempt.
func (j joiner) lead(ctx context.Context) (roster, error) {
	listening, cancel := context.WithTimeout(ctx, j.config.JoinTimeout)
	defer cancel()
	listener, err := listenAsCoordinator(listening, j.config, j.key)
	if err != nil {
		return roster{}, err
	}
	return j.coordinate(ctx, listener, j.deadline)
}

// deputize is a deputy's attempt. s is the search of an ordinary rank.
func (j joiner) deputize(ctx context.Context, s search, first bool) (roster, error) {
	if first {
		searching, cancel := context.WithTimeout(ctx, j.config.deputyWait())
		defer cancel()
		if found, _ := s.run(searching); found != nil {
			return j.register(ctx, found)
		}
	}
	listening, cancel := context.WithTimeout(ctx, min(probeTimeout, j.config.deputyWait()))
	defer cancel()
	listener, err := listenAsCoordinator(listening, j.config, j.key)
	if err != nil { // Another deputy will have to do.
		return j.follow(ctx, s)
	}
	// After a coordinator has gone late in the wait, the others need time to come here.
	wait := max(time.Until(j.deadline), j.config.JoinTimeout/2)
	return j.coordinate(ctx, listener, time.Now().Add(wait))
}

// follow is an ordinary rank's attempt.
func (j joiner) follow(ctx context.Context, s search) (roster, error) {
	searching, cancel := context.WithTimeout(ctx, j.config.JoinTimeout)
	defer cancel()
	found, why := s.run(searching)
	if found != nil {
		return j.register(ctx, found)
	}
	if ctx.Err() != nil {
		return roster{}, context.Cause(ctx)
	}
	text := fmt.Sprintf("rank 0 did not answer at %s within %s: %s",
		coordinatorAt(j.config, 0, j.key.ports[0]), j.config.JoinTimeout, explain(why))
	if j.config.hasDeputies() {
		text += ". Nor did any of its deputies, so suspect the launch or this host's link"
	} else if j.config.Partial {
		text += ". The job may have run without this host, so suspect this host's link or a late start too"
	}
	return roster{}, absentCoordinator(j.config, exit.Errorf(exit.Timeout, "%s", text))
}

// absentCoordinator blames the first host, unless the job can start without this one, which may be late or cut off.
func absentCoordinator(config Config, err error) error {
	if config.Partial {
		return &JoinError{error: err}
	}
	return &JoinError{error: err, AbsentRanks: []int{0}, AbsentHosts: []string{config.Coordinator}}
}
