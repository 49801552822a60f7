package tcp

import (
	"context"

	"google.golang.org/grpc"

	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

// link is this process's connection to another's Rank service.
//
// The other is lost once the connection breaks, or its host says that the port is closed. One that is merely silent,
// as when it is stopped or cut off, may come back. So calls to it wait, and it is for a roll call to name it.
type link struct {
	t      *Transport
	rank   int
	conn   *grpc.ClientConn
	client wire.RankClient
	// listening ends when the port is found closed, or the transport is.
	listening context.Context

	lost bool
	// queued is closed when the last message given to deliverLater has been dealt with.
	queued chan struct{}
}

// linkTo gives the link to a rank, and starts to connect if there was none. The caller holds t.mutex.
func (t *Transport) linkTo(rank int) (*link, error) {
	if t.open.Err() != nil {
		return nil, transport.ErrClosed
	}
	if t.absent[rank] {
		return nil, &transport.LostError{Rank: rank}
	}
	if l := t.links[rank]; l != nil {
		if l.lost && !t.aborted {
			return nil, &transport.LostError{Rank: rank}
		}
		return l, nil
	}

	listening, markRefused := context.WithCancel(t.open)
	conn, err := newClient(hostNetwork{}, t.key, t.addresses.of(rank).String(), markRefused)
	if err != nil {
		markRefused()
		return nil, err
	}
	l := &link{t: t, rank: rank, conn: conn, client: wire.NewRankClient(conn), listening: listening}
	t.links[rank] = l
	go l.watch()
	return l, nil
}

// watch marks the rank as lost when it has left, in whatever way.
func (l *link) watch() {
	_, _ = l.client.Watch(l.listening, &wire.Empty{}, grpc.WaitForReady(true))
	l.t.mutex.Lock()
	defer l.t.mutex.Unlock()
	l.lost = true
	l.t.wake()
}

// during gives a context for one call, which ends with ctx, and also once the call can no longer succeed.
func (l *link) during(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.listening, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (l *link) deliver(ctx context.Context, delivery *wire.Delivery) error {
	call, done := l.during(ctx)
	defer done()
	_, err := l.client.Deliver(call, delivery, grpc.WaitForReady(true))
	switch {
	case err == nil:
		return nil
	case l.t.open.Err() != nil:
		return transport.ErrClosed
	case hasEnded(ctx):
		return context.Cause(ctx)
	}
	return &transport.LostError{Rank: l.rank}
}

// deliverLater sends in the background, after the messages that it was given before.
func (l *link) deliverLater(delivery *wire.Delivery) {
	sent := make(chan struct{})
	l.t.mutex.Lock()
	previous := l.queued
	l.queued = sent
	l.t.mutex.Unlock()

	go func() {
		defer close(sent)
		if previous != nil {
			<-previous
		}
		_ = l.deliver(context.Background(), delivery) // The sender sees a failure as a missing answer.
	}()
}

// abort asks the rank to exit. Nothing more can be done about one that cannot be reached.
func (l *link) abort(ctx context.Context, code int) {
	call, done := l.during(ctx)
	defer done()
	_, _ = l.client.Abort(call, &wire.AbortRequest{Job: l.t.job, ExitCode: int32(code)}, grpc.WaitForReady(true))
}
