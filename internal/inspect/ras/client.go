// Package ras asks a running job how it is, through the RAS service (reliability, availability and serviceability) that
// NCCL 2.24 and later runs in every process.
//
// A look is one status report from RAS, which comes as JSON or as text. One look shows ranks that are dead or silent.
// It takes two to tell a job that is stuck from one that is busy, which is what Judge does.
package ras

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

const (
	// maxReply is enough for about 100,000 ranks in JSON.
	maxReply = 64 << 20
	// grace is how much longer than its timeout RAS itself may take to reply.
	grace = 6 * time.Second
)

// Client asks one job, any number of times.
type Client struct {
	Address string
	Timeout time.Duration // how long RAS waits for ranks that do not answer, rounded up to seconds
	Text    bool          // do not ask for JSON
	// OnLook, if set, is called with each look as soon as it is taken, before it is judged.
	OnLook func(*Look)

	onlyOwnProcess bool     // accept an answer only from this process's own RAS
	lastLocal      net.Addr // the local end of the last connection that was answered
}

// Look asks RAS for one status report.
func (c *Client) Look(ctx context.Context) (*Look, error) {
	limit := c.Timeout + grace
	errSilent := exit.Errorf(exit.Timeout,
		"RAS at %s did not answer within %v: its process may be stopped; ask on another host of the job",
		c.Address, limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errSilent)
	defer cancel()

	look, err := c.look(ctx)
	if err != nil {
		// If ctx has ended, err only says that the connection was closed.
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	look.Address = c.Address
	if c.OnLook != nil {
		c.OnLook(look)
	}
	return look, nil
}

func (c *Client) look(ctx context.Context) (*Look, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	stop := context.AfterFunc(ctx, func() { _ = s.Close() })
	defer stop()

	reply, isJSON, err := c.askForStatus(s)
	if err != nil {
		return nil, fmt.Errorf("asking RAS at %s: %w", c.Address, err)
	}

	parse := parseText
	if isJSON {
		parse = parseJSON
	}
	look, err := parse(reply)
	if err != nil {
		return nil, fmt.Errorf("the reply of RAS at %s %w", c.Address, err)
	}
	return look, nil
}

// askForStatus sets the timeout and the format, and reads the report, after which RAS closes the connection.
func (c *Client) askForStatus(s *session) (reply []byte, isJSON bool, err error) {
	if err := c.setTimeout(s); err != nil {
		return nil, false, err
	}

	if !c.Text {
		answer, err := s.command("SET FORMAT json")
		if err != nil {
			return nil, false, err
		}
		isJSON = answer == "OK" // Before 2.28.7 the command is unknown, and the reply stays text.
	}

	if _, err := io.WriteString(s, "VERBOSE STATUS\n"); err != nil {
		return nil, false, err
	}
	reply, err = io.ReadAll(io.LimitReader(s.reader, maxReply+1))
	if len(reply) > maxReply {
		return nil, false, fmt.Errorf(
			"the reply is larger than %s: for a very large job use --text, which is far shorter", human.Bytes(maxReply))
	}
	return reply, isJSON, err
}

// setTimeout tells RAS how long to wait for ranks that do not answer.
func (c *Client) setTimeout(s *session) error {
	seconds := max(1, int(math.Ceil(c.Timeout.Seconds())))
	answer, err := s.command(fmt.Sprintf("TIMEOUT %d", seconds))
	if err == nil && answer != "OK" {
		return fmt.Errorf("it refused the timeout with %.80q", answer)
	}
	return err
}
