package host

import (
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/sys/mpi"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// messageCarrier runs transfers as messages on a transport, with no MPI. It touches a transfer's memory only in run.
type messageCarrier struct {
	links      *links
	rank, size int
	// failure is why a transfer stopped midway. The members are then out of step, so no other may follow.
	failure error
}

func newMessageCarrier(ctx context.Context, over transport.Transport, team exchange.Team) (carrier, error) {
	links, err := openLinks(ctx, over, team)
	if err != nil {
		return nil, fmt.Errorf("making a communicator: %w", err)
	}
	return &messageCarrier{links: links, rank: team.Rank(), size: team.Size()}, nil
}

func (c *messageCarrier) run(ctx context.Context, t *mpi.Transfer) error {
	if c.failure == nil {
		c.failure = c.links.use(ctx, func(ctx context.Context) error { return c.dispatch(ctx, t) })
	}
	return c.failure
}

func (c *messageCarrier) dispatch(ctx context.Context, t *mpi.Transfer) error {
	bytes := t.Count * t.Width
	switch t.Kind {
	case mpi.KindAllReduce:
		if bytes/c.size < minRingChunk {
			return c.treeAllReduce(ctx, t)
		}
		return c.ringAllReduce(ctx, t)
	case mpi.KindReduceScatter:
		return c.reduceScatter(ctx, t)
	case mpi.KindAllGather:
		return c.allGather(ctx, t)
	case mpi.KindReduce:
		return c.reduce(ctx, t, t.Root)
	case mpi.KindBroadcast:
		return c.broadcast(ctx, t.Recv[:bytes], t.Root)
	case mpi.KindGather:
		return c.gather(ctx, t)
	case mpi.KindScatter:
		return c.scatter(ctx, t)
	case mpi.KindAllToAll, mpi.KindAllToAllV:
		return c.allToAll(ctx, t)
	case mpi.KindExchange:
		return c.exchange(ctx, t.To, t.Send[:bytes], t.From, t.Recv[:bytes])
	}
	return fmt.Errorf("there is no transfer of kind %d", t.Kind)
}

func (c *messageCarrier) wait(context.Context) error { return c.failure }
func (c *messageCarrier) usesBuffers() bool          { return false }
func (c *messageCarrier) abort()                     { c.links.close() }

func (c *messageCarrier) close() error {
	c.links.close()
	return nil
}

// ahead is the member so many places after this one, around the ring. A negative distance goes back.
func (c *messageCarrier) ahead(distance int) int { return (c.rank + distance + c.size) % c.size }

// chunkOf gives a member's part of a buffer that holds t.Count elements for each member.
func chunkOf(t *mpi.Transfer, buffer []byte, member int) []byte {
	bytes := t.Count * t.Width
	return buffer[member*bytes:][:bytes]
}
