package contract

import (
	"bufio"
	"io"
	"net"
	"os"
	"strings"
)

// serveRAS stands in for NCCL's RAS service on loopback. It always reports a job that is stuck.
func serveRAS() (net.Listener, error) {
	status, err := os.ReadFile("testdata/ras-reply.json")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go answerRAS(conn, status)
		}
	}()
	return listener, nil
}

// answerRAS ignores errors in writing, because the client reports them.
func answerRAS(conn net.Conn, status []byte) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		switch request := lines.Text(); {
		case strings.HasSuffix(request, "STATUS"):
			_, _ = conn.Write(status)
			return
		case strings.HasPrefix(request, "CLIENT PROTOCOL"):
			_, _ = io.WriteString(conn, "SERVER PROTOCOL 2\n")
		default:
			_, _ = io.WriteString(conn, "OK\n")
		}
	}
}
