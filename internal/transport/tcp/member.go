package tcp

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

// goneError says that a coordinator went away before this process had voted, which leaves it free to join another.
type goneError struct{ error }

func (e goneError) Unwrap() error { return e.error }

// register waits at a coordinator for the other ranks, and then closes the connection.
func (j joiner) register(ctx context.Context, found *foundCoordinator) (roster, error) {
	defer found.conn.Close()
	calling, cancel := context.WithCancel(ctx)
	defer cancel()
	// The coordinator's own wait ends first, and the reply then names the absent.
	limit := time.AfterFunc(time.Duration(found.GetWaitMs())*time.Millisecond+stopTimeout, cancel)
	defer limit.Stop()

	waiting, stopWaiting := context.WithCancel(calling)
	if j.config.hasDeputies() {
		go func() {
			if j.fallsSilent(waiting, found) {
				cancel()
			}
		}()
	}
	stream, err := wire.NewCoordinatorClient(found.conn).Join(calling)
	var reply *wire.JoinReply
	if err == nil {
		reply, err = call(stream, j.request)
	}
	stopWaiting()

	voted := reply.GetWantsVote()
	if voted {
		limit.Reset(j.config.answerTimeout() + j.config.JoinTimeout)
		reply, err = call(stream, &wire.JoinRequest{})
	}
	rank := int(reply.GetRank())
	if err == nil && reply.GetRefusal() == "" {
		reply, err = stream.Recv()
	}

	switch {
	case hasEnded(ctx):
		return roster{}, context.Cause(ctx)
	case err != nil:
		err = absentCoordinator(j.config, exit.Errorf(exit.Timeout,
			"%s stopped answering before all ranks had joined", j.config.title(int(found.GetHost()))))
		if voted {
			return roster{}, err
		}
		return roster{}, goneError{err}
	case reply.GetRefusal() != "":
		refusal := exit.Errorf(exit.Code(reply.GetExitCode()), "%s", reply.GetRefusal())
		return roster{}, &JoinError{error: refusal, FromCoordinator: !reply.GetLate(), Late: reply.GetLate()}
	}
	coordinator, _ := peer.FromContext(stream.Context())
	return newRoster(rank, reply.GetRoster(), addressOf(coordinator.Addr).Addr())
}

// fallsSilent pings a coordinator until ctx ends, and reports whether one ping got no answer. The members of one that
// is cut off must turn to a deputy before the hosts that start later have given up looking for it.
func (j joiner) fallsSilent(ctx context.Context, found *foundCoordinator) bool {
	for sleep(ctx, j.config.pingInterval()) {
		pinging, cancel := context.WithTimeout(ctx, j.config.answerTimeout())
		_, err := wire.NewCoordinatorClient(found.conn).Ping(pinging, &wire.Empty{})
		cancel()
		if status.Code(err) == codes.DeadlineExceeded {
			return true
		}
	}
	return false
}

// call sends a request, and waits for the next reply.
func call(stream wire.Coordinator_JoinClient, request *wire.JoinRequest) (*wire.JoinReply, error) {
	if err := stream.Send(request); err != nil {
		return nil, err
	}
	return stream.Recv()
}
