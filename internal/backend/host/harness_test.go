package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

// guardBytes follow each output, to show a write past its end.
const guardBytes = 64

// cluster is a job whose processes are goroutines, each with the back end open on the in-memory transport.
type cluster struct {
	network  *memory.Network
	worlds   []*bootstrap.World
	backends []backend.Backend
	// round is new for each team and for each case's data.
	round int
}

// newCluster gives each process buffers for cases of up to maxBytes.
// wrap, unless it is nil, changes the transport that the back end uses.
func newCluster(t *testing.T, size, maxBytes int, wrap func(transport.Transport) transport.Transport) *cluster {
	t.Helper()
	c := &cluster{
		network:  memory.NewNetwork(size),
		worlds:   make([]*bootstrap.World, size),
		backends: make([]backend.Backend, size),
	}
	testenv.Must(t, together(t.Context(), size, func(ctx context.Context, rank int) (err error) {
		over := c.network.Transport(rank)
		if c.worlds[rank], err = bootstrap.Over(ctx, over, hosthash.Host{Name: "here"}); err != nil {
			return err
		}
		if wrap != nil {
			over = wrap(over)
		}
		if c.backends[rank], err = Open(plan.Devices{}, size, over); err != nil {
			return err
		}
		t.Cleanup(func() { testenv.Must(t, c.backends[rank].Close()) })
		return c.backends[rank].Devices()[0].Allocate(int64(maxBytes + 4*guardBytes))
	}))
	return c
}

// together calls do for n members at once. The first error cancels the others.
func together(ctx context.Context, n int, do func(ctx context.Context, member int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var all sync.WaitGroup
	for member := range n {
		all.Go(func() {
			if err := do(ctx, member); err != nil {
				cancel(fmt.Errorf("member %d: %w", member, err))
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

// withTeam has each of members make a communicator from a new group of them all.
func (c *cluster) withTeam(
	members []int, connect func(ctx context.Context, rank int, team *bootstrap.Group) (backend.Comm, error),
) ([]backend.Comm, error) {
	c.round++
	comms := make([]backend.Comm, len(members))
	return comms, together(context.Background(), len(members), func(ctx context.Context, member int) error {
		team, err := c.worlds[members[member]].Group(members, c.round)
		if err != nil {
			return err
		}
		comms[member], err = connect(ctx, members[member], team)
		return err
	})
}

func (c *cluster) connect(members ...int) ([]backend.Comm, error) {
	return c.withTeam(members, func(ctx context.Context, rank int, team *bootstrap.Group) (backend.Comm, error) {
		return c.backends[rank].Connect(ctx, team, plan.Comm{})
	})
}

func (c *cluster) mustConnect(t *testing.T, members ...int) []backend.Comm {
	t.Helper()
	comms, err := c.connect(members...)
	testenv.Must(t, err)
	return comms
}

func closeAll(comms []backend.Comm) error {
	return together(context.Background(), len(comms), func(ctx context.Context, member int) error {
		return comms[member].Close(ctx)
	})
}

func floats(collective plan.Collective, ranks, bytes int) plan.Case {
	return plan.Series{Collective: collective, Type: element.Float32, Ranks: ranks}.At(int64(bytes))
}

// repeat runs a case so many times on one member, with nothing between the operations.
func repeat(ctx context.Context, comm backend.Comm, c plan.Case, times int) error {
	lane := comm.Lanes()[0]
	if err := lane.Prepare(c); err != nil {
		return err
	}
	for range times {
		if err := lane.Enqueue(ctx, 0); err != nil {
			return err
		}
	}
	return lane.Wait(ctx)
}

// verify runs a case on new data, with the buffers moved along by shift elements, and checks every member's output.
func (c *cluster) verify(comms []backend.Comm, next plan.Case, shift int64) error {
	c.round++
	err := together(context.Background(), len(comms), func(ctx context.Context, member int) error {
		return verifyOn(ctx, comms[member].Lanes()[0], next, shift, uint64(c.round))
	})
	if err != nil {
		return fmt.Errorf("%s on %d ranks: %w", next, next.Ranks, err)
	}
	return nil
}

// content is a span of a buffer and what it holds.
type content struct {
	span plan.Span
	spec pattern.Spec
}

func verifyOn(ctx context.Context, lane backend.Lane, c plan.Case, shift int64, round uint64) error {
	devices, rank := lane.Ranks()
	send, recv := c.Buffers(rank, shift)
	input := content{send, pattern.Spec{Kind: pattern.Moved, Type: c.Type, Ranks: c.Ranks, Rank: rank, Round: round}}
	guard := content{plan.Span{Buffer: plan.Recv, Count: guardBytes / int64(c.Type.Size())}, input.spec}
	guard.span.Offset = shift + recv.Count
	if c.InPlace {
		guard.span.Offset = shift + max(send.Count, recv.Count)
	}
	if c.Collective.Reduces() {
		input.spec.Kind = pattern.Input
		input.spec.Op = c.Op
	}

	after := outputs(c, rank, recv, input.spec)
	var before []content
	for _, output := range after {
		output.spec.Inverted = true
		before = append(before, output)
	}
	before = append(before, input, guard)
	after = append(after, guard)
	if !c.InPlace {
		after = append(after, input)
	}

	for _, p := range before {
		if err := devices[0].Fill(p.span, p.spec); err != nil {
			return err
		}
	}
	if err := lane.Prepare(c); err != nil {
		return err
	}
	if err := lane.Enqueue(ctx, shift); err != nil {
		return err
	}
	for _, p := range after {
		if wrong, err := devices[0].Check(p.span, p.spec); err != nil || wrong.Count > 0 {
			return errors.Join(err, fmt.Errorf("%+v holds wrong data: %+v", p.span, wrong))
		}
	}
	return nil
}

// outputs gives what a case writes on a rank. It starts from spec, which describes that rank's input.
func outputs(c plan.Case, rank int, recv plan.Span, spec pattern.Spec) []content {
	if rank != c.Root && (c.Collective == plan.Reduce || c.Collective == plan.Gather) {
		return nil
	}
	if c.Collective == plan.ReduceScatter || c.Collective == plan.Scatter || c.Collective == plan.AllToAll {
		spec.First = int64(rank) * c.Count
	}

	switch c.Collective {
	case plan.AllReduce, plan.Reduce, plan.ReduceScatter:
		spec.Kind = pattern.Reduced
		spec.Rank = 0
	case plan.Broadcast, plan.Scatter:
		spec.Rank = c.Root
	case plan.SendRecv:
		spec.Rank = (rank + c.Ranks - 1) % c.Ranks
	default: // A chunk comes from each rank.
		var chunks []content
		for sender := range c.Ranks {
			spec.Rank = sender
			recv.Count = c.Count
			if c.Collective == plan.AllToAllV {
				spec.First = c.SendOffsets(rank)[sender]
				recv.Count = c.PairCount(sender, rank)
			}
			chunks = append(chunks, content{recv, spec})
			recv.Offset += recv.Count
		}
		return chunks
	}
	return []content{{recv, spec}}
}
