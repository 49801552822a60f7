package tcp

import (
	"context"
	"errors"
	"time"

	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

// exitDelay lets the word of an abort reach every process before the first exits, which the others would report.
const exitDelay = 100 * time.Millisecond

var errOtherJob = errors.New("the call is not from a rank of this job")

// rankService answers the other processes' calls. It implements wire.RankServer.
type rankService struct {
	wire.UnimplementedRankServer
	t *Transport
}

func (s rankService) Deliver(_ context.Context, delivery *wire.Delivery) (*wire.Empty, error) {
	from := int(delivery.GetFrom())
	if delivery.GetJob() != s.t.job || from < 0 || from >= s.t.size {
		return nil, errOtherJob
	}
	tag := transport.Tag{Kind: transport.Kind(delivery.GetKind()), ID: delivery.GetId()}
	s.t.put(tag, transport.Message{From: from, Data: delivery.GetData()})
	return &wire.Empty{}, nil
}

func (s rankService) Watch(ctx context.Context, _ *wire.Empty) (*wire.Empty, error) {
	select {
	case <-s.t.open.Done():
	case <-ctx.Done():
	}
	return &wire.Empty{}, nil
}

func (s rankService) Abort(_ context.Context, request *wire.AbortRequest) (*wire.Empty, error) {
	if request.GetJob() != s.t.job {
		return nil, errOtherJob
	}
	s.t.mutex.Lock()
	defer s.t.mutex.Unlock()
	if !s.t.aborted {
		s.t.aborted = true
		time.AfterFunc(exitDelay, func() { s.t.exit(int(request.GetExitCode())) })
	}
	return &wire.Empty{}, nil
}
