// Package rastest poses as the RAS service of a job, on loopback.
package rastest

import (
	"bufio"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
)

// Server gives its replies in turn, and then repeats the last. It knows JSON only if the first reply is JSON.
type Server struct {
	Replies []string
	// Exits makes it stop listening at the last reply, as a job that ends does.
	Exits bool
	// Diagnostics is its reply to that command. If it is "", the command is unknown.
	Diagnostics string
	// BeforeReply, if set, is called with the number of each status report, from 1, before that is sent.
	BeforeReply func(number int)

	listener          net.Listener
	served, diagnosed atomic.Int32
}

// Start listens until the test ends, and gives the address.
func (s *Server) Start(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	s.listener = listener

	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.converse(conn)
		}
	}()
	return listener.Addr().String()
}

// Diagnosed is how often the server was asked for diagnostics.
func (s *Server) Diagnosed() int { return int(s.diagnosed.Load()) }

func (s *Server) converse(conn net.Conn) {
	defer conn.Close()
	inJSON := false
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		command := lines.Text()
		if command == "DIAGNOSTICS" {
			s.diagnosed.Add(1)
		}

		answer, isLast := "ERROR: Unknown command "+command+"\n", false
		switch {
		case strings.HasPrefix(command, "CLIENT PROTOCOL "):
			answer = "SERVER PROTOCOL 2\n"
		case strings.HasPrefix(command, "TIMEOUT "):
			answer = "OK\n"
		case command == "SET FORMAT json" && strings.HasPrefix(s.Replies[0], "{"):
			inJSON = true
			answer = "OK\n"
		case command == "VERBOSE STATUS":
			answer, isLast = s.nextReply(), true
		case command == "DIAGNOSTICS" && s.Diagnostics != "" && !inJSON:
			answer, isLast = s.Diagnostics, true
		}

		_, _ = io.WriteString(conn, answer)
		if isLast {
			return
		}
	}
}

func (s *Server) nextReply() string {
	served := int(s.served.Add(1))
	if s.BeforeReply != nil {
		s.BeforeReply(served)
	}
	if s.Exits && served == len(s.Replies) {
		_ = s.listener.Close()
	}
	return s.Replies[min(served, len(s.Replies))-1]
}
