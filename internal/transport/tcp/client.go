package tcp

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
)

// The pauses between attempts to connect grow from the first of these to the second.
const (
	firstRetry   = 20 * time.Millisecond
	longestRetry = time.Second
)

// newClient prepares a connection, which is made by the first call. onRefused is called whenever the host answers that
// nothing listens at the address.
func newClient(over network, key jobKey, address string, onRefused func()) (*grpc.ClientConn, error) {
	// With a dialer of our own, gRPC also ignores HTTPS_PROXY, which is not meant for traffic inside a cluster.
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := over.dial(ctx, address)
		if errors.Is(err, syscall.ECONNREFUSED) {
			onRefused()
		}
		return conn, err
	}
	retries := backoff.Config{BaseDelay: firstRetry, Multiplier: 2, Jitter: 0.2, MaxDelay: longestRetry}
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(credentials.NewTLS(key.tls)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: handshakeTimeout}),
		grpc.WithIdleTimeout(0),
		grpc.WithReadBufferSize(readBufferBytes),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageBytes)),
	)
}

// pause waits before attempt number attempt, counted from 0. It gives false if ctx ends first.
func pause(ctx context.Context, attempt int) bool {
	return attempt == 0 || sleep(ctx, min(time.Duration(attempt)*firstRetry, longestRetry))
}

// sleep gives false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// hasEnded reports whether ctx has ended. gRPC can notice a deadline just before the context itself does.
func hasEnded(ctx context.Context) bool {
	if deadline, set := ctx.Deadline(); set && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}
