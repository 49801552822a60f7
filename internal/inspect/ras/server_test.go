package ras

import (
	"bufio"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// recorded is a reply to VERBOSE STATUS from a real job of three ranks. Its name starts with NCCL's release.
func recorded(t testing.TB, name string) string {
	t.Helper()
	reply, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

// fakeRAS gives its replies in turn, and then repeats the last. It knows JSON only if the first reply is JSON.
type fakeRAS struct {
	replies []string
	// exits makes it stop listening at the last reply, as a job that ends does.
	exits bool

	listener net.Listener
	served   atomic.Int32
}

// serve starts a job that goes on, and gives a client for it.
func serve(t *testing.T, replies ...string) *Client {
	return (&fakeRAS{replies: replies}).start(t)
}

func (f *fakeRAS) start(t *testing.T) *Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	f.listener = listener

	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go f.converse(conn)
		}
	}()
	return &Client{Address: listener.Addr().String(), Timeout: 20 * time.Second}
}

func (f *fakeRAS) converse(conn net.Conn) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	for lines.Scan() {
		if lines.Text() == "VERBOSE STATUS" {
			_, _ = io.WriteString(conn, f.nextReply())
			return
		}
		_, _ = io.WriteString(conn, f.answer(lines.Text()))
	}
}

func (f *fakeRAS) answer(command string) string {
	switch {
	case strings.HasPrefix(command, "CLIENT PROTOCOL"):
		return "SERVER PROTOCOL 2\n"
	case command == "SET FORMAT json" && !strings.HasPrefix(f.replies[0], "{"):
		return "ERROR: Unknown command SET FORMAT json\n"
	}
	return "OK\n"
}

func (f *fakeRAS) nextReply() string {
	served := int(f.served.Add(1))
	if f.exits && served == len(f.replies) {
		_ = f.listener.Close()
	}
	return f.replies[min(served, len(f.replies))-1]
}
