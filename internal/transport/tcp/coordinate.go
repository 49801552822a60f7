package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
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

// coordinate serves as the coordinator until the deadline. If it gives way to another, it registers there.
func (j joiner) coordinate(ctx context.Context, listener net.Listener, deadline time.Time) (roster, error) {
	here, only := j.config.loopback()
	if !only {
		here = localhost()
	}
	own := &member{request: j.request, address: netip.AddrPortFrom(here, uint16(j.request.GetPort()))}
	c := newCoordinator(j.config, own, deadline)
	server := newServer(j.key, j.config.Size, maxJoinBytes)
	wire.RegisterCoordinatorServer(server, c)
	server.start(listener)

	if superior := j.collect(ctx, c); superior != nil {
		server.stop(0) // Its members see it go, and search again.
		return j.register(ctx, superior)
	}
	select {
	case <-c.settled:
	case <-time.After(j.config.answerTimeout()):
		c.endVote()
	}
	if c.failure != nil {
		if time.Now().Before(deadline) {
			sleep(ctx, refusalLinger)
		}
		server.stop(stopTimeout)
		return roster{}, c.failure
	}

	// A large job's replies take a while, and a rank that is slow to take its own must not hold this one up.
	stop := func() { server.stop(j.config.JoinTimeout) }
	if c.members.complete() {
		go stop()
	} else { // The port stays open, to tell the absent that they are too late.
		context.AfterFunc(j.open, stop)
	}
	return newRoster(c.layout.rankOf(own.seat()), c.roster, here)
}

// collect waits until the coordinator takes no more members. It gives another coordinator if this one has given way.
func (j joiner) collect(ctx context.Context, c *coordinator) *foundCoordinator {
	waiting, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	go func() {
		select {
		case <-c.collected:
			cancel()
		case <-waiting.Done():
		}
	}()

	if j.config.hasDeputies() {
		if superior, _ := searchForSuperior(j.config, j.key).run(waiting); superior != nil {
			if c.giveWay() {
				return superior
			}
			_ = superior.conn.Close()
		}
	}
	<-waiting.Done()
	c.stopWaiting(context.Cause(ctx))
	return nil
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
	found, err := ping(ctx, config, key, coordinatorAt(config, config.seat().host, port))
	if err == nil {
		_ = found.conn.Close()
	}
	return err == nil
}
