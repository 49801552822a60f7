// Package ras asks a running job how it is, through the RAS service that NCCL 2.24 and later runs in every process.
package ras

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

const (
	defaultHost = "localhost"
	defaultPort = "28028"
	// maxReply holds about 100,000 ranks in JSON.
	maxReply = 64 << 20
	// grace is how much longer than its timeout RAS itself may take.
	grace = 6 * time.Second
)

// Address completes a host, a host and port, or nothing, to where RAS listens.
func Address(given string) (string, error) {
	given = strings.TrimSpace(given)
	host, port, err := net.SplitHostPort(given)
	if err != nil {
		host, port = strings.Trim(given, "[]"), defaultPort
	}
	if strings.Trim(host, "0123456789") == "" && host != "" && err != nil {
		host, port = "", host
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || strings.ContainsAny(host, "/ \"'") {
		return "", exit.Errorf(exit.Usage, "%q is no address of RAS: give HOST, PORT or HOST:PORT, such as %s:%s", given, defaultHost, defaultPort)
	}
	return net.JoinHostPort(cmp.Or(host, defaultHost), port), nil
}

// Client asks one job, again and again.
type Client struct {
	Address string
	Timeout time.Duration // how long RAS waits for ranks that do not answer, rounded up to seconds
	Text    bool          // do not ask for JSON

	onlyOwn bool
	from    net.Addr // the local end that was answered last
}

// Look is one reply of RAS.
func (c *Client) Look(ctx context.Context) (*Look, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout+grace,
		exit.Errorf(exit.Timeout, "RAS at %s did not answer within %v: its process may be stopped; ask on another host of the job", c.Address, c.Timeout+grace))
	defer cancel()
	look, err := c.look(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	look.Address = c.Address
	return look, nil
}

func (c *Client) look(ctx context.Context) (*Look, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	reply, isJSON, err := c.ask(s)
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

var errCutOff = errors.New("is cut off: the job may have ended just then; ask again")

func (c *Client) ask(s *session) (reply []byte, isJSON bool, err error) {
	answer, err := s.command(fmt.Sprintf("TIMEOUT %d", max(1, int(math.Ceil(c.Timeout.Seconds())))))
	if err != nil || answer != "OK" {
		return nil, false, cmp.Or(err, fmt.Errorf("it refused the timeout with %.80q", answer))
	}
	if !c.Text {
		// Before 2.28.7 this is an unknown command, and the reply stays text.
		if answer, err = s.command("SET FORMAT json"); err != nil {
			return nil, false, err
		}
		isJSON = answer == "OK"
	}
	if _, err := io.WriteString(s, "VERBOSE STATUS\n"); err != nil {
		return nil, false, err
	}
	if reply, err = io.ReadAll(io.LimitReader(s.lines, maxReply+1)); len(reply) > maxReply {
		return nil, false, fmt.Errorf("the reply is larger than %s: for a very large job use --text, which is far shorter", human.Bytes(maxReply))
	}
	return reply, isJSON, err
}

// session is a connection that RAS has greeted.
type session struct {
	net.Conn
	lines *bufio.Reader
}

func (s *session) command(line string) (string, error) {
	if _, err := io.WriteString(s, line+"\n"); err != nil {
		return "", err
	}
	answer, err := s.lines.ReadSlice('\n')
	if errors.Is(err, io.EOF) {
		err = errors.New("it closed the connection")
	}
	return strings.TrimSpace(string(answer)), err
}
