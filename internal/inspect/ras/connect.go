package ras

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"
)

// ErrNoJob says that nothing listens at the address.
var ErrNoJob = errors.New("no NCCL job answers")

var errOtherProcess = errors.New("another process answered")

const (
	// retryEvery is how long an attempt to connect may go unanswered before another is started beside it.
	retryEvery = 50 * time.Millisecond
	// maxAttempts bounds the attempts that wait at once.
	maxAttempts = 32
)

// session is a connection to RAS.
type session struct {
	net.Conn
	reader *bufio.Reader
}

// command sends a line, and gives the line that answers it.
func (s *session) command(line string) (string, error) {
	if _, err := io.WriteString(s, line+"\n"); err != nil {
		return "", err
	}

	answer, err := s.reader.ReadSlice('\n')
	if errors.Is(err, io.EOF) {
		err = errors.New("it closed the connection")
	}
	return strings.TrimSpace(string(answer)), err
}

// attempt is the result of one try at connecting.
type attempt struct {
	session *session
	err     error
}

// connect finds a process that answers.
//
// All of a user's NCCL processes on a host listen on the same port, and the kernel picks among them by the client's
// port. So one attempt may reach a stopped process and the next a live one, and connect keeps starting attempts until
// one is answered. It first tries the port that it used last time, as that reaches the same job as last time.
func (c *Client) connect(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	finished := make(chan attempt)
	running := 0
	start := func(local net.Addr) {
		running++
		go c.attemptFrom(ctx, local, finished)
	}

	wait := retryEvery
	if c.lastLocal != nil {
		wait *= 10 // Reaching the same job is worth a longer wait.
	}
	start(c.lastLocal)

	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)

		case <-time.After(wait):
			if running < maxAttempts {
				start(nil)
			}

		case done := <-finished:
			running--
			if done.err == nil {
				c.lastLocal = done.session.LocalAddr()
				return done.session, nil
			}
			if !c.anotherPortMayWork(done.err) {
				return nil, done.err
			}
			c.lastLocal = nil
			start(nil)
		}
		wait = retryEvery
	}
}

// anotherPortMayWork reports whether an attempt failed only because of the local port that it came from.
func (c *Client) anotherPortMayWork(err error) bool {
	if errors.Is(err, errOtherProcess) || errors.Is(err, syscall.EADDRINUSE) {
		return true
	}
	return errors.Is(err, syscall.EADDRNOTAVAIL) && c.lastLocal != nil
}

// attemptFrom connects from a local address, or from any if that is nil. It sends the result, or discards it if ctx
// ends first.
func (c *Client) attemptFrom(ctx context.Context, local net.Addr, finished chan<- attempt) {
	s, err := c.dial(ctx, local)
	select {
	case finished <- attempt{session: s, err: err}:
	case <-ctx.Done():
		if err == nil {
			_ = s.Close()
		}
	}
}

// dial makes one connection, and gives it once RAS has answered the greeting.
func (c *Client) dial(ctx context.Context, local net.Addr) (*session, error) {
	dialer := net.Dialer{LocalAddr: local}
	conn, err := dialer.DialContext(ctx, "tcp", c.Address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("%w at %s: run this on one of the job's hosts, with the job's NCCL_RAS_ADDR if it has "+
			"one. RAS needs NCCL 2.24 or later, and starts with the first communicator", ErrNoJob, c.Address)
	}
	if err != nil {
		return nil, fmt.Errorf("reaching RAS at %s: %w", c.Address, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()

	s := &session{Conn: conn, reader: bufio.NewReader(conn)}
	if err := c.greet(s); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// greet checks that it is RAS that listens, and in the process that the client wants.
func (c *Client) greet(s *session) error {
	answer, err := s.command("CLIENT PROTOCOL 2")
	switch {
	case answer == "" && err != nil:
		return fmt.Errorf("greeting RAS at %s: %w", c.Address, err)
	case !strings.HasPrefix(answer, "SERVER PROTOCOL "):
		return fmt.Errorf("what listens at %s is not NCCL's RAS (it said %.40q): check the port", c.Address, answer)
	case c.onlyOwnProcess && !acceptedHere(s):
		return errOtherProcess
	}
	return nil
}
