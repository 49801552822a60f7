package tcp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

const (
	// maxJoinBytes is the size limit of a request to join.
	maxJoinBytes = 4 << 10
	// refusalLinger is how long the coordinator goes on telling latecomers why the job cannot start.
	refusalLinger = 2 * time.Second
	// probeTimeout is how long the coordinator waits to learn whether a taken port belongs to the same job.
	probeTimeout = 2 * time.Second
)

// coordinator collects the ranks of a job. It implements wire.CoordinatorServer.
type coordinator struct {
	wire.UnimplementedCoordinatorServer
	config Config
	own    *wire.JoinRequest

	mutex   sync.Mutex
	members map[int]member
	// reply and failure are the outcome. They are set once, and then settled is closed.
	reply   *wire.JoinReply
	failure *JoinError
	settled chan struct{}
}

type member struct {
	request *wire.JoinRequest
	address netip.AddrPort
}

// coordinate is rank 0's part in joining.
func coordinate(ctx context.Context, config Config, key jobKey, own *wire.JoinRequest) (roster, error) {
	joining, cancel := context.WithTimeout(ctx, config.JoinTimeout)
	defer cancel()
	listener, err := listenAsCoordinator(joining, config, key)
	if err != nil {
		return roster{}, err
	}
	here, only := config.loopback()
	if !only {
		here = localhost()
	}

	c := &coordinator{config: config, own: own, settled: make(chan struct{})}
	c.members = map[int]member{0: {request: own, address: netip.AddrPortFrom(here, uint16(own.GetPort()))}}
	server := newServer(key, config.Size, maxJoinBytes)
	wire.RegisterCoordinatorServer(server, c)
	server.start(listener)

	select {
	case <-c.settled:
		if c.failure != nil {
			time.Sleep(refusalLinger)
		}
	case <-joining.Done():
		c.giveUp(context.Cause(ctx))
	}
	if c.failure != nil {
		server.stop(stopTimeout)
		return roster{}, c.failure
	}
	// A large job's replies take a while, and a rank that is slow to take its own must not hold this one up.
	go server.stop(config.JoinTimeout)
	return newRoster(c.reply, here), nil
}

// listenAsCoordinator takes the first of the job's ports that is free. If none is, it tries again until ctx ends.
func listenAsCoordinator(ctx context.Context, config Config, key jobKey) (net.Listener, error) {
	for attempt := 0; pause(ctx, attempt); attempt++ {
		for _, port := range key.ports {
			listener, err := listen(config, port)
			if !errors.Is(err, syscall.EADDRINUSE) {
				return listener, err
			}
			if belongsToJob(ctx, config, key, port) {
				return nil, exit.Errorf(exit.Usage, "another rank 0 with the same secret is already waiting on "+
					"port %d: start ncclrun once on each host, and give each job its own secret", port)
			}
		}
	}
	return nil, fmt.Errorf("port %d stayed in use for %s: choose another with --coordinator HOST:PORT",
		key.ports[0], config.JoinTimeout)
}

func belongsToJob(ctx context.Context, config Config, key jobKey, port int) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found, err := ping(ctx, config, key, port)
	if err == nil {
		_ = found.conn.Close()
	}
	return err == nil
}

func (c *coordinator) Ping(context.Context, *wire.Empty) (*wire.PingReply, error) {
	return &wire.PingReply{JoinTimeoutMs: c.config.JoinTimeout.Milliseconds()}, nil
}

func (c *coordinator) Join(ctx context.Context, request *wire.JoinRequest) (*wire.JoinReply, error) {
	caller, _ := peer.FromContext(ctx)
	address := netip.AddrPortFrom(addressOf(caller.Addr).Addr(), uint16(request.GetPort()))
	if refusal := c.admit(request, address); refusal != nil {
		return refusal, nil
	}

	select {
	case <-c.settled:
		return c.reply, nil
	case <-ctx.Done(): // The process has gone. It may be started again, as a pod is.
		c.mutex.Lock()
		defer c.mutex.Unlock()
		delete(c.members, int(request.GetRank()))
		return nil, ctx.Err()
	}
}

// admit adds a rank, and settles the outcome if it is the last or does not fit.
// If the outcome was settled before, it gives a refusal.
func (c *coordinator) admit(request *wire.JoinRequest, address netip.AddrPort) *wire.JoinReply {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case c.failure != nil:
		return c.reply
	case c.reply != nil:
		return refusalOf(exit.Errorf(exit.Usage,
			"the job has started, and another process is its rank %d", request.GetRank()))
	}
	if err := c.conflict(request); err != nil {
		c.fail(&JoinError{error: exit.Errorf(exit.Usage, "%w", err)})
		return nil
	}

	c.members[int(request.GetRank())] = member{request: request, address: address}
	if len(c.members) == c.config.Size {
		c.reply = &wire.JoinReply{Job: rand.Uint64()}
		for rank := range c.config.Size {
			m := c.members[rank]
			c.reply.Addresses = appendAddress(c.reply.Addresses, m.address)
			c.reply.Introductions = append(c.reply.Introductions, m.request.GetIntroduction()...)
		}
		close(c.settled)
	}
	return nil
}

// conflict says why a rank does not fit the job. The caller holds c.mutex.
func (c *coordinator) conflict(request *wire.JoinRequest) error {
	host, first := human.Line(request.GetHost()), human.Line(c.own.GetHost())
	earlier, taken := c.members[int(request.GetRank())]
	switch {
	case request.GetVersion() != c.own.GetVersion():
		return fmt.Errorf("%s has version %q of ncclrun, but %s has %q: install the same on every host",
			host, request.GetVersion(), first, c.own.GetVersion())
	case request.GetPerHost() != c.own.GetPerHost():
		return fmt.Errorf("%s starts %s, but %s starts %d: look for a missing GPU, or give all the same --per-host",
			host, human.Count(int(request.GetPerHost()), "rank"), first, c.own.GetPerHost())
	case request.GetSize() != c.own.GetSize() || request.GetRank() < 0 || request.GetRank() >= request.GetSize():
		return fmt.Errorf("%s joins as rank %d of %d, but %s expects %d ranks: give every host the same options",
			host, request.GetRank(), request.GetSize(), first, c.own.GetSize())
	case taken:
		return fmt.Errorf("processes on %s and %s both claim rank %d: start each once, with an index of its own, "+
			"and give each job its own secret", human.Line(earlier.request.GetHost()), host, request.GetRank())
	}
	return nil
}

// giveUp settles the outcome, unless that has just happened. Without a cause, the time for joining has run out.
func (c *coordinator) giveUp(cause error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case c.reply != nil:
	case cause != nil:
		c.fail(&JoinError{error: fmt.Errorf("rank 0 gave up waiting for the others: %w", cause)})
	default:
		c.fail(c.nameAbsent())
	}
}

// nameAbsent is the failure of a job for which some ranks never came. The caller holds c.mutex.
func (c *coordinator) nameAbsent() *JoinError {
	failure := &JoinError{}
	for rank := range c.config.Size {
		if _, came := c.members[rank]; came {
			continue
		}
		failure.AbsentRanks = append(failure.AbsentRanks, rank)
		if len(c.config.Hosts) > 0 {
			failure.AbsentHosts = append(failure.AbsentHosts, c.config.Hosts[rank/c.config.PerHost])
		}
	}
	failure.AbsentHosts = slices.Compact(failure.AbsentHosts)

	who := human.Ranks(failure.AbsentRanks)
	if len(failure.AbsentHosts) > 0 {
		who += " on " + human.List(failure.AbsentHosts)
	}
	advice := "check that ncclrun was started there with the same secret, or raise --join-timeout"
	if 2*len(failure.AbsentRanks) >= c.config.Size {
		// So many hosts seldom fail at once, and none of them should be taken out of service for it.
		failure.AbsentRanks, failure.AbsentHosts = nil, nil
		advice = "with half or more absent, suspect the launch (its fan-out, the secret, a firewall) or the link of " +
			human.Line(c.own.GetHost())
	}
	failure.error = exit.Errorf(exit.Timeout, "%s did not join within %s: %s", who, c.config.JoinTimeout, advice)
	return failure
}

// fail settles the outcome. The caller holds c.mutex.
func (c *coordinator) fail(failure *JoinError) {
	c.failure = failure
	c.reply = refusalOf(failure)
	close(c.settled)
}

func refusalOf(err error) *wire.JoinReply {
	return &wire.JoinReply{Refusal: err.Error(), ExitCode: int32(exit.CodeOf(err))}
}
