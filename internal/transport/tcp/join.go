package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

// JoinError says why a job could not start. It wraps an error that has an exit code.
type JoinError struct {
	error
	// AbsentRanks never came, and AbsentHosts are their hosts, where those are known.
	AbsentRanks []int
	AbsentHosts []string
	// FromCoordinator says that rank 0 sent this error, and so has it too.
	FromCoordinator bool
}

func (e *JoinError) Unwrap() error { return e.error }

// Join returns once every rank of the job has called it.
func Join(ctx context.Context, config Config) (*Transport, error) {
	if config.Size == 1 {
		return newTransport(config, jobKey{}), nil
	}
	key, err := deriveKey(config)
	if err != nil {
		return nil, fmt.Errorf("deriving the job's key: %w", err)
	}
	listener, err := listen(config, 0)
	if err != nil {
		return nil, &JoinError{error: err}
	}

	host, _ := os.Hostname() // It serves only to word messages.
	request := &wire.JoinRequest{
		Version:      config.Version,
		Introduction: config.Introduction,
		Host:         host,
		Rank:         int64(config.Rank),
		Size:         int64(config.Size),
		PerHost:      int64(config.PerHost),
		Port:         uint32(addressOf(listener.Addr()).Port()),
	}
	t := newTransport(config, key)
	if config.Rank == 0 {
		t.roster, err = coordinate(ctx, config, key, request)
	} else {
		t.roster, err = register(ctx, config, key, request)
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	// Calls from ranks that had their reply sooner have waited in the listener's queue.
	t.serve(listener)
	return t, nil
}

// register finds the coordinator, which may not have started yet, and waits there for the other ranks.
func register(ctx context.Context, config Config, key jobKey, request *wire.JoinRequest) (roster, error) {
	searching, cancel := context.WithTimeout(ctx, config.JoinTimeout)
	defer cancel()
	var why error
	for attempt := 0; pause(searching, attempt); attempt++ {
		for _, port := range key.ports {
			// A silent program on one port must leave time for the next, but a busy coordinator may take seconds.
			pinging, done := context.WithTimeout(searching, min(handshakeTimeout, config.JoinTimeout/derivedPorts))
			found, err := ping(pinging, config, key, port)
			done()
			if err == nil {
				defer found.conn.Close()
				return awaitOthers(ctx, config, found, request)
			}
			// The coordinator is on the first port, unless that was taken. So that port's error says most.
			if why == nil || port == key.ports[0] && !hasEnded(searching) {
				why = err
			}
		}
	}
	if ctx.Err() != nil {
		return roster{}, context.Cause(ctx)
	}
	return roster{}, absentCoordinator(config, exit.Errorf(exit.Timeout,
		"rank 0 did not answer at %s within %s: %s",
		coordinatorAt(config, key.ports[0]), config.JoinTimeout, explain(why)))
}

func coordinatorAt(config Config, port int) string {
	host := config.Coordinator
	if address, only := config.loopback(); only {
		host = address.String()
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// foundCoordinator is a connection to the coordinator, which waits for the ranks for joinTimeout in all.
type foundCoordinator struct {
	conn        *grpc.ClientConn
	joinTimeout time.Duration
}

// ping succeeds if a coordinator with this job's key listens on the port.
func ping(ctx context.Context, config Config, key jobKey, port int) (foundCoordinator, error) {
	conn, err := newClient(key, coordinatorAt(config, port), func() {})
	if err != nil {
		return foundCoordinator{}, err
	}
	reply, err := wire.NewCoordinatorClient(conn).Ping(ctx, &wire.Empty{})
	if err != nil {
		_ = conn.Close()
		return foundCoordinator{}, err
	}
	return foundCoordinator{conn: conn, joinTimeout: time.Duration(reply.GetJoinTimeoutMs()) * time.Millisecond}, nil
}

func awaitOthers(
	ctx context.Context, config Config, found foundCoordinator, request *wire.JoinRequest,
) (roster, error) {
	// The coordinator's own wait began earlier, so it ends first, and the reply then names the absent.
	waiting, cancel := context.WithTimeout(ctx, found.joinTimeout+stopTimeout)
	defer cancel()
	var coordinator peer.Peer
	reply, err := wire.NewCoordinatorClient(found.conn).Join(waiting, request, grpc.Peer(&coordinator))
	switch {
	case hasEnded(ctx):
		return roster{}, context.Cause(ctx)
	case err != nil:
		return roster{}, absentCoordinator(config, exit.Errorf(exit.Timeout,
			"rank 0 on %s stopped answering before all ranks had joined", config.Coordinator))
	case reply.GetRefusal() != "":
		refusal := exit.Errorf(exit.Code(reply.GetExitCode()), "%s", reply.GetRefusal())
		return roster{}, &JoinError{error: refusal, FromCoordinator: true}
	case len(reply.GetAddresses()) != config.Size*addressBytes:
		return roster{}, errors.New("rank 0 sent a list of addresses that does not fit the job's size")
	}
	return newRoster(reply, addressOf(coordinator.Addr).Addr()), nil
}

func absentCoordinator(config Config, err error) error {
	return &JoinError{error: err, AbsentRanks: []int{0}, AbsentHosts: []string{config.Coordinator}}
}

// explain words the failure of a ping. gRPC keeps only the text of the error behind it.
func explain(err error) string {
	const silence = "the host is down or cut off, a firewall drops the port, or a silent program holds it"
	text := status.Convert(err).Message()
	for _, cause := range []struct{ sign, meaning string }{
		{"lookup ", "the name does not resolve"},
		{"connection refused", "nothing listens there. Check that it was started, with the same secret and host list"},
		{"certificate", "what listens there has another secret, or belongs to another job"},
		{"handshake", "another program listens there"},
		{"deadline", silence},
		{"timeout", silence},
		{"no route to host", "the host is down or cut off, or a firewall rejects the port"},
	} {
		if strings.Contains(text, cause.sign) {
			return cause.meaning
		}
	}
	return text
}
