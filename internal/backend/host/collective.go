package host

import (
	"context"

	"github.com/ncclrun/ncclrun/internal/backend/host/arith"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// kinds has the transfer that carries each collective.
var kinds = map[plan.Collective]mpi.Kind{
	plan.AllReduce:     mpi.KindAllReduce,
	plan.Reduce:        mpi.KindReduce,
	plan.ReduceScatter: mpi.KindReduceScatter,
	plan.Broadcast:     mpi.KindBroadcast,
	plan.AllGather:     mpi.KindAllGather,
	plan.Gather:        mpi.KindGather,
	plan.Scatter:       mpi.KindScatter,
	plan.AllToAll:      mpi.KindAllToAll,
	plan.AllToAllV:     mpi.KindAllToAllV,
	plan.SendRecv:      mpi.KindExchange,
	plan.Hypercube:     mpi.KindExchange,
}

func (c *comm) Prepare(next plan.Case) error {
	kind, known := kinds[next.Collective]
	if !known {
		return needsGPU(next.Collective.String())
	}

	c.c = next
	c.transfer = mpi.Transfer{
		Kind:  kind,
		Width: next.Type.Size(),
		Count: int(next.Count),
		Root:  next.Root,
		To:    (c.rank + 1) % next.Ranks,
		From:  (c.rank + next.Ranks - 1) % next.Ranks,
	}
	if next.Collective.Reduces() {
		c.transfer.Reducer = arith.Reducer(next.Type, next.Op)
	}
	if next.Collective == plan.AllToAllV {
		c.transfer.Uneven = unevenCounts(next, c.rank)
	}
	return nil
}

// unevenCounts gives the four arrays of MPI_Alltoallv, one after another.
func unevenCounts(c plan.Case, rank int) []int32 {
	all := make([]int32, 4*c.Ranks)
	sendCounts, sendOffsets := all, all[c.Ranks:]
	recvCounts, recvOffsets := all[2*c.Ranks:], all[3*c.Ranks:]

	var sent, received int32
	for peer := range c.Ranks {
		sendCounts[peer] = int32(c.PairCount(rank, peer))
		sendOffsets[peer] = sent
		sent += sendCounts[peer]

		recvCounts[peer] = int32(c.PairCount(peer, rank))
		recvOffsets[peer] = received
		received += recvCounts[peer]
	}
	return all
}

// Enqueue runs the operation to its end: there is no stream to queue it on.
func (c *comm) Enqueue(ctx context.Context, shift int64) error {
	if c.closed {
		return errCommClosed
	}
	if err := c.carrier.wait(ctx); err != nil { // An earlier call may have given up on its transfer.
		return err
	}
	if c.c.Bytes() == 0 {
		return nil
	}

	sendSpan, recvSpan := c.c.Buffers(c.rank, shift)
	send, recv := c.device.view(sendSpan, c.c.Type), c.device.view(recvSpan, c.c.Type)
	switch c.c.Collective {
	case plan.Hypercube:
		return c.hypercube(ctx, send, recv)
	case plan.Broadcast: // A carrier's broadcast has only one buffer.
		if c.rank == c.c.Root && !c.c.InPlace {
			copy(recv, send)
		}
	default:
		send = c.stage(send)
	}
	if err := c.run(ctx, send, recv); err != nil {
		return err
	}

	// NCCL divides an average of integers after it has summed them.
	hasOutput := c.c.Collective != plan.Reduce || c.rank == c.c.Root
	if c.averages() && !c.c.Type.IsFloat() && hasOutput {
		arith.Divide(recv, c.c.Type, c.c.Ranks)
	}
	return nil
}

func (c *comm) averages() bool { return c.c.Collective.Reduces() && c.c.Op == element.Avg }

// inputFactor is the number by which NCCL would multiply this rank's input before a sum.
func (c *comm) inputFactor() float64 {
	switch {
	case c.averages() && c.c.Type.IsFloat():
		return 1 / float64(c.c.Ranks)
	case c.c.Collective.Reduces() && c.c.Op == element.MulSum:
		return float64(pattern.Scale(c.rank))
	}
	return 1
}

// stage gives the input as a carrier must see it: scaled as NCCL would scale it, and apart from the output.
func (c *comm) stage(send []byte) []byte {
	if c.c.Collective == plan.Scatter && c.rank != c.c.Root { // This rank sends nothing.
		return send
	}
	factor := c.inputFactor()
	overlaps := c.c.InPlace && c.c.Collective != plan.AllReduce // A carrier can run an all-reduce in place.
	if factor == 1 && !overlaps {
		return send
	}

	staged := c.device.buffers[staging][:len(send)]
	copy(staged, send)
	if factor != 1 {
		arith.Scale(staged, c.c.Type, factor)
	}
	return staged
}

// hypercube doubles the chunks that each rank holds by swapping them with a partner, once for each bit of the rank.
func (c *comm) hypercube(ctx context.Context, send, recv []byte) error {
	chunk := len(send)
	copy(recv[c.rank*chunk:], send)
	for held := 1; held < c.c.Ranks; held *= 2 {
		partner := c.rank ^ held
		c.transfer.To, c.transfer.From = partner, partner
		c.transfer.Count = held * int(c.c.Count)

		myFirst := c.rank / held * held
		theirFirst := myFirst ^ held
		if err := c.run(ctx, recv[myFirst*chunk:], recv[theirFirst*chunk:]); err != nil {
			return err
		}
	}
	return nil
}

// run starts the prepared transfer on these buffers, and waits for it.
func (c *comm) run(ctx context.Context, send, recv []byte) error {
	c.transfer.Send, c.transfer.Recv = send, recv
	return c.carrier.run(ctx, &c.transfer)
}
