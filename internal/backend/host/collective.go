package host

import (
	"context"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/internal/backend/host/arith"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

var kinds = map[plan.Collective]mpi.Kind{
	plan.AllReduce: mpi.KindAllReduce, plan.Reduce: mpi.KindReduce, plan.ReduceScatter: mpi.KindReduceScatter,
	plan.Broadcast: mpi.KindBroadcast, plan.AllGather: mpi.KindAllGather, plan.Gather: mpi.KindGather,
	plan.Scatter: mpi.KindScatter, plan.AllToAll: mpi.KindAllToAll, plan.AllToAllV: mpi.KindAllToAllV,
	plan.SendRecv: mpi.KindExchange, plan.Hypercube: mpi.KindExchange,
}

func (c *comm) Prepare(next plan.Case) error {
	kind, known := kinds[next.Collective]
	if !known {
		return needsGPU(next.Collective.String())
	}
	ranks := next.Ranks
	c.c, c.transfer = next, mpi.Transfer{
		Kind: kind, Width: next.Type.Size(), Count: int(next.Count), Root: next.Root,
		To: (c.rank + 1) % ranks, From: (c.rank + ranks - 1) % ranks,
	}
	if next.Collective.Reduces() {
		c.transfer.Reducer = arith.Reducer(next.Type, next.Op)
	}
	if next.Collective == plan.AllToAllV {
		uneven := make([]int32, 4*ranks)
		var sent, received int32
		for peer := range ranks {
			out, in := int32(next.PairCount(c.rank, peer)), int32(next.PairCount(peer, c.rank))
			uneven[peer], uneven[ranks+peer], uneven[2*ranks+peer], uneven[3*ranks+peer] = out, sent, in, received
			sent, received = sent+out, received+in
		}
		c.transfer.Uneven = uneven
	}
	return nil
}

// Enqueue runs the operation to its end: there is no stream to queue it on.
func (c *comm) Enqueue(ctx context.Context, shift int64) error {
	if err := c.handle.Wait(ctx); err != nil || c.c.Bytes() == 0 {
		return err
	}
	sendSpan, recvSpan := c.c.Buffers(c.rank, shift)
	send, recv := c.device.view(sendSpan, c.c.Type), c.device.view(recvSpan, c.c.Type)
	switch c.c.Collective {
	case plan.Hypercube:
		return c.hypercube(ctx, send, recv)
	case plan.Broadcast:
		if c.rank == c.c.Root && !c.c.InPlace {
			copy(recv, send)
		}
	default:
		send = c.stage(send)
	}
	if err := c.run(ctx, send, recv); err != nil {
		return err
	}
	if c.averages() && !c.c.Type.IsFloat() && (c.c.Collective != plan.Reduce || c.rank == c.c.Root) {
		arith.Divide(recv, c.c.Type, c.c.Ranks)
	}
	return nil
}

func (c *comm) averages() bool { return c.c.Collective.Reduces() && c.c.Op == element.Avg }

// stage gives the input as MPI must see it: scaled as NCCL would, and apart from the output.
func (c *comm) stage(send []byte) []byte {
	factor := 1.0
	if c.averages() && c.c.Type.IsFloat() {
		factor = 1 / float64(c.c.Ranks)
	} else if c.c.Collective.Reduces() && c.c.Op == element.MulSum {
		factor = float64(pattern.Scale(c.rank))
	}
	overlaps := c.c.InPlace && c.c.Collective != plan.AllReduce
	sendsNothing := c.c.Collective == plan.Scatter && c.rank != c.c.Root
	if sendsNothing || factor == 1 && !overlaps {
		return send
	}
	staged := c.device.buffers[staging][:len(send)]
	copy(staged, send)
	if factor != 1 {
		arith.Scale(staged, c.c.Type, factor)
	}
	return staged
}

// hypercube doubles what each rank holds by swapping it with a partner, once for each bit of the rank.
func (c *comm) hypercube(ctx context.Context, send, recv []byte) error {
	chunk := len(send)
	copy(recv[c.rank*chunk:], send)
	for held := 1; held < c.c.Ranks; held *= 2 {
		mine := c.rank / held * held
		c.transfer.To, c.transfer.From, c.transfer.Count = c.rank^held, c.rank^held, held*int(c.c.Count)
		if err := c.run(ctx, recv[mine*chunk:], recv[(mine^held)*chunk:]); err != nil {
			return err
		}
	}
	return nil
}

func (c *comm) run(ctx context.Context, send, recv []byte) error {
	c.transfer.Send, c.transfer.Recv = send, recv
	if err := c.handle.Start(&c.transfer); err != nil {
		return err
	}
	return c.handle.Wait(ctx)
}
