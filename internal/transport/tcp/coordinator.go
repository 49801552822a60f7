package tcp

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

// phase is how far a coordinator has come. It only ever moves down this list.
type phase int

const (
	collecting phase = iota
	// voting is skipped in a job that has no deputies.
	voting
	started
	failed
	gaveWay
)

// coordinator collects the ranks of a job. It implements wire.CoordinatorServer.
type coordinator struct {
	wire.UnimplementedCoordinatorServer
	config   Config
	own      *member
	deadline time.Time

	mutex   sync.Mutex
	phase   phase
	members *attendance
	voters  *attendance
	// collected is closed when the job goes to a vote, starts or fails. members is fixed from then on.
	collected chan struct{}
	// settled is closed when the job starts or fails. The fields below are fixed from then on.
	settled chan struct{}
	failure *JoinError
	layout  layout
	roster  *wire.Roster

	// encoded is the reply that holds the roster. Encoding it for each member would take gigabytes in a large job.
	encoded    grpc.PreparedMsg
	encodeErr  error
	encodeOnce sync.Once
}

func newCoordinator(config Config, own *member, deadline time.Time) *coordinator {
	c := &coordinator{
		config:    config,
		own:       own,
		deadline:  deadline,
		members:   newAttendance(own.hosts()),
		voters:    newAttendance(own.hosts()),
		collected: make(chan struct{}),
		settled:   make(chan struct{}),
	}
	c.members.add(own)
	c.voters.add(own)
	return c
}

func (c *coordinator) Ping(context.Context, *wire.Empty) (*wire.PingReply, error) {
	wait := c.config.JoinTimeout
	if c.config.hasDeputies() { // If this host falls silent, its members then all turn to the deputies together.
		wait = max(0, time.Until(c.deadline))
	}
	return &wire.PingReply{WaitMs: wait.Milliseconds(), Host: int64(c.own.seat().host), Started: c.isIn(started)}, nil
}

func (c *coordinator) Join(stream wire.Coordinator_JoinServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx := stream.Context()
	caller, _ := peer.FromContext(ctx)
	address := netip.AddrPortFrom(addressOf(caller.Addr).Addr(), uint16(request.GetPort()))
	m := &member{request: request, address: address}
	admitted := c.admit(m)

	select {
	case <-c.collected:
	case <-ctx.Done(): // The process has gone. It may be started again, as a pod is.
		c.dismiss(m)
		return ctx.Err()
	}
	if admitted && c.isIn(voting) {
		if err := stream.Send(&wire.JoinReply{WantsVote: true}); err != nil {
			return err
		}
		if _, err := stream.Recv(); err != nil {
			return err
		}
		c.countVote(m)
	}

	<-c.settled
	switch {
	case c.failure != nil:
		return stream.Send(refusalOf(c.failure))
	case !admitted:
		return stream.Send(c.refuseLate(m))
	}
	return c.sendRoster(stream, m)
}

func (c *coordinator) isIn(p phase) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.phase == p
}

// admit adds a member, unless it is too late or does not fit. One that does not fit fails the job.
func (c *coordinator) admit(m *member) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.phase != collecting {
		return false
	}
	if err := c.members.conflict(m, c.own); err != nil {
		c.fail(&JoinError{error: exit.Errorf(exit.Usage, "%w", err)})
		return false
	}
	c.members.add(m)
	if c.members.complete() {
		c.propose()
	}
	return true
}

func (c *coordinator) dismiss(m *member) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.phase == collecting {
		c.members.remove(m)
	}
}

// giveWay ends this coordinator's part, unless it is past collecting.
func (c *coordinator) giveWay() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.phase == collecting {
		c.phase = gaveWay
	}
	return c.phase == gaveWay
}

// stopWaiting ends the collecting, unless that has just happened. Without a cause, the time for it has run out.
func (c *coordinator) stopWaiting(cause error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case c.phase != collecting:
	case cause != nil:
		c.fail(&JoinError{error: fmt.Errorf("rank %d gave up waiting for the others: %w", c.config.Rank, cause)})
	case c.config.Partial && c.members.hasMajority():
		c.propose()
	default:
		c.fail(newLayout(c.config, c.members.hosts).failure(c.own))
	}
}

// propose starts the job with the members that it has, after a vote if need be. The caller holds c.mutex.
func (c *coordinator) propose() {
	if c.config.hasDeputies() {
		c.advance(voting)
	} else {
		c.start()
	}
}

func (c *coordinator) countVote(m *member) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.phase != voting || c.members.at(m.seat()) != m {
		return
	}
	c.voters.add(m)
	if c.voters.hasMajority() {
		c.start()
	}
}

// endVote fails the job, unless the vote has just been won.
func (c *coordinator) endVote() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.phase == voting {
		c.fail(&JoinError{error: exit.Errorf(exit.Timeout,
			"half or more of the hosts stopped answering while they joined: suspect the link of %s", c.own.hostName())})
	}
}

// start settles the outcome. The caller holds c.mutex.
func (c *coordinator) start() {
	c.layout = newLayout(c.config, c.members.hosts)
	c.roster = c.layout.roster()
	c.advance(started)
}

// fail settles the outcome. The caller holds c.mutex.
func (c *coordinator) fail(failure *JoinError) {
	c.failure = failure
	c.advance(failed)
}

// advance moves to a later phase, and wakes those that wait for it. The caller holds c.mutex.
func (c *coordinator) advance(to phase) {
	if c.phase == collecting {
		close(c.collected)
	}
	if to != voting {
		close(c.settled)
	}
	c.phase = to
}

// sendRoster tells a member of the job that has started.
func (c *coordinator) sendRoster(stream wire.Coordinator_JoinServer, m *member) error {
	c.encodeOnce.Do(func() { c.encodeErr = c.encoded.Encode(stream, &wire.JoinReply{Roster: c.roster}) })
	if c.encodeErr != nil {
		return c.encodeErr
	}
	if err := stream.Send(&wire.JoinReply{Rank: int64(c.layout.rankOf(m.seat()))}); err != nil {
		return err
	}
	if err := stream.SendMsg(&c.encoded); err != nil {
		return err
	}
	// A stopping server closes a connection soon after its last call, which can cost a slow member the unread roster.
	<-stream.Context().Done()
	return nil
}

// refuseLate answers a process that has come after the job started.
func (c *coordinator) refuseLate(m *member) *wire.JoinReply {
	err := exit.Errorf(exit.Usage, "the job has started, and another process is its rank %d", m.request.GetRank())
	holder := c.members.at(m.seat())
	if c.config.Partial && (holder == nil || holder.request.GetProcess() == m.request.GetProcess()) {
		err = exit.Errorf(exit.Timeout, "%s came too late, and the job has started without it: "+
			"start all hosts at once, or raise --join-timeout", m.hostName())
	}
	refusal := refusalOf(err)
	refusal.Late = c.config.Partial
	return refusal
}

func refusalOf(err error) *wire.JoinReply {
	return &wire.JoinReply{Refusal: err.Error(), ExitCode: int32(exit.CodeOf(err))}
}
