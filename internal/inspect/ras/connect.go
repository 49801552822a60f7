package ras

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"
)

// ErrNoJob says that nothing listens at the address.
var ErrNoJob = errors.New("no NCCL job answers")

var errNotOwn = errors.New("another process answered")

const (
	maxWaiting = 32
	retryEvery = 50 * time.Millisecond
)

// connect finds a process that answers. All of a user's NCCL processes on a host listen on the one port, and the kernel
// picks among them by the client's port. So one attempt may reach a stopped process, and the next a live one;
// and coming from the same port as last time reaches the same job as last time.
func (c *Client) connect(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		*session
		err error
	}
	outcomes, waiting := make(chan outcome), 0
	try := func(from net.Addr) {
		waiting++
		go func() {
			s, err := c.greet(ctx, from)
			select {
			case outcomes <- outcome{s, err}:
			case <-ctx.Done():
				if err == nil {
					_ = s.Close()
				}
			}
		}()
	}
	patience := retryEvery
	if c.from != nil {
		patience *= 10
	}
	for try(c.from); ; patience = retryEvery {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(patience):
			if waiting < maxWaiting {
				try(nil)
			}
		case o := <-outcomes:
			waiting--
			if errors.Is(o.err, errNotOwn) || errors.Is(o.err, syscall.EADDRINUSE) || errors.Is(o.err, syscall.EADDRNOTAVAIL) && c.from != nil {
				c.from = nil
				try(nil)
				continue
			}
			if o.err == nil {
				c.from = o.LocalAddr()
			}
			return o.session, o.err
		}
	}
}

func (c *Client) greet(ctx context.Context, from net.Addr) (*session, error) {
	conn, err := (&net.Dialer{LocalAddr: from}).DialContext(ctx, "tcp", c.Address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("%w at %s: run this on one of the job's hosts, with the job's NCCL_RAS_ADDR if it has one. "+
			"RAS needs NCCL 2.24 or later, and starts with the first communicator", ErrNoJob, c.Address)
	} else if err != nil {
		return nil, fmt.Errorf("reaching RAS at %s: %w", c.Address, err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s := &session{conn, bufio.NewReader(conn)}
	switch answer, greetErr := s.command("CLIENT PROTOCOL 2"); {
	case answer == "" && greetErr != nil:
		err = fmt.Errorf("greeting RAS at %s: %w", c.Address, greetErr)
	case !strings.HasPrefix(answer, "SERVER PROTOCOL "):
		err = fmt.Errorf("what listens at %s is not NCCL's RAS (it said %.40q): check the port", c.Address, answer)
	case c.onlyOwn && !acceptedHere(conn):
		err = errNotOwn
	default:
		return s, nil
	}
	_ = conn.Close()
	return nil, err
}
