package tcp

import (
	"container/list"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

const (
	// handshakeTimeout is how long a connection may take to prove that it has the job's key.
	handshakeTimeout = 10 * time.Second
	// spareHandshakes is how many more connections than the job has ranks may be proving that at once.
	spareHandshakes = 256
	// stopTimeout is how long a server waits for its last replies to be taken.
	stopTimeout = 5 * time.Second
	// windowBytes lets a large message flow without waiting for credit, and turns off gRPC's probing for a size.
	windowBytes = 8 << 20
	// readBufferBytes turns off gRPC's buffer for each connection, since TLS has one already.
	readBufferBytes = 0
)

// server is a gRPC server that admits only holders of the job's key.
type server struct {
	*grpc.Server
	handshakes *handshakeLimiter
}

func newServer(key jobKey, ranks, maxMessageBytes int) server {
	handshakes := &handshakeLimiter{TransportCredentials: credentials.NewTLS(key.tls), limit: ranks + spareHandshakes}
	return server{
		handshakes: handshakes,
		Server: grpc.NewServer(
			grpc.Creds(handshakes),
			grpc.ConnectionTimeout(handshakeTimeout),
			grpc.MaxRecvMsgSize(maxMessageBytes),
			grpc.ReadBufferSize(readBufferBytes),
			grpc.StaticStreamWindowSize(windowBytes),
			grpc.StaticConnWindowSize(windowBytes),
		),
	}
}

// start serves in the background. Serving ends only with stop, since gRPC retries after a failure to accept.
func (s server) start(listener net.Listener) { go func() { _ = s.Serve(listener) }() }

// stop closes the port, and waits up to limit for the replies that are due to be taken.
func (s server) stop(limit time.Duration) {
	s.handshakes.endAll()
	force := time.AfterFunc(limit, s.Stop)
	defer force.Stop()
	s.GracefulStop()
}

// handshakeLimiter keeps connections that never finish their handshake from using up the process's files, and from
// delaying its end. Past the limit it closes the oldest, so that they cannot keep a real rank out either.
type handshakeLimiter struct {
	credentials.TransportCredentials
	limit int

	mutex   sync.Mutex
	pending list.List // of net.Conn, oldest first
}

func (h *handshakeLimiter) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	h.mutex.Lock()
	entry := h.pending.PushBack(conn)
	h.closeExcess()
	h.mutex.Unlock()

	defer func() {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.pending.Remove(entry)
	}()
	return h.TransportCredentials.ServerHandshake(conn)
}

// endAll closes the pending connections, and all that come later.
func (h *handshakeLimiter) endAll() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.limit = 0
	h.closeExcess()
}

// closeExcess closes the oldest connections that are over the limit. The caller holds h.mutex.
func (h *handshakeLimiter) closeExcess() {
	for h.pending.Len() > h.limit {
		_ = h.pending.Remove(h.pending.Front()).(net.Conn).Close()
	}
}
