package nccl

import (
	"context"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// operator gives a rank's NCCL operator for a case.
func operator(c plan.Case, rank int) collectives.Op {
	switch c.Op {
	case element.Prod:
		return collectives.Prod
	case element.Max:
		return collectives.Max
	case element.Min:
		return collectives.Min
	case element.Avg:
		return collectives.Avg
	case element.MulSum:
		scale := pattern.Encode(c.Type, float64(pattern.Scale(rank)))
		return collectives.PreMulSumBits(gpu.DataType(c.Type), scale)
	}
	return collectives.Sum
}

// collective gives the function that queues the prepared case.
func (l *lane) collective() (enqueueFunc, error) {
	if l.usesKernel {
		return l.deviceKernel()
	}
	if l.c.Collective.OneSided() {
		return l.oneSided(), nil
	}

	switch l.c.Collective {
	case plan.SendRecv:
		return l.inGroup(passOnRing), nil
	case plan.AllToAllV:
		for _, r := range l.ranks {
			r.pairCounts = pairCountsOf(l.c, r.number)
		}
		return l.inGroup(allToAllV), nil
	case plan.Hypercube:
		return l.hypercube(), nil
	}
	if do := oneCall(l.c.Collective, l.c.Root); do != nil {
		return l.onEachRank(do), nil
	}
	return nil, exit.Errorf(exit.Unsupported, "the nccl back end has no %s", l.c.Collective)
}

// oneCall gives the step of a collective that the library has a function for. It is nil for any other.
func oneCall(collective plan.Collective, root int) step {
	switch collective {
	case plan.AllReduce:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.AllReduce(r.comm, send, recv, r.op, r.stream)
		}
	case plan.Reduce:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.Reduce(r.comm, send, recv, r.op, root, r.stream)
		}
	case plan.ReduceScatter:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.ReduceScatter(r.comm, send, recv, r.op, r.stream)
		}
	case plan.Broadcast:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.Broadcast(r.comm, send, recv, root, r.stream)
		}
	case plan.AllGather:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.AllGather(r.comm, send, recv, r.stream)
		}
	case plan.Gather:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.Gather(r.comm, send, recv, root, r.stream)
		}
	case plan.Scatter:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.Scatter(r.comm, send, recv, root, r.stream)
		}
	case plan.AllToAll:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.AllToAll(r.comm, send, recv, r.stream)
		}
	}
	return nil
}

// sendAndReceive must be called in a group.
func (r *rank) sendAndReceive(send gpu.View, to int, recv gpu.View, from int) error {
	if err := collectives.Send(r.comm, send, to, r.stream); err != nil {
		return err
	}
	return collectives.Recv(r.comm, recv, from, r.stream)
}

// chunk gives one rank's part of a view that has an equal part for each rank.
func (r *rank) chunk(of gpu.View, number int) gpu.View {
	count := of.Len() / r.comm.Size()
	return of.Slice(number*count, (number+1)*count)
}

// passOnRing sends to the next rank, and receives from the one before.
func passOnRing(r *rank, send, recv gpu.View) error {
	ranks := r.comm.Size()
	return r.sendAndReceive(send, (r.number+1)%ranks, recv, (r.number+ranks-1)%ranks)
}

// pairCount is the number of elements that a rank sends to a peer in alltoallv, and the number that it receives.
type pairCount struct{ out, in int }

func pairCountsOf(c plan.Case, rank int) []pairCount {
	counts := make([]pairCount, c.Ranks)
	for peer := range counts {
		counts[peer] = pairCount{out: int(c.PairCount(rank, peer)), in: int(c.PairCount(peer, rank))}
	}
	return counts
}

// allToAllV sends to and receives from each peer in order. The parts lie one after another in both buffers.
func allToAllV(r *rank, send, recv gpu.View) error {
	var sent, received int
	for peer, count := range r.pairCounts {
		if count.out > 0 {
			if err := collectives.Send(r.comm, send.Slice(sent, sent+count.out), peer, r.stream); err != nil {
				return err
			}
		}
		if count.in > 0 {
			if err := collectives.Recv(r.comm, recv.Slice(received, received+count.in), peer, r.stream); err != nil {
				return err
			}
		}
		sent += count.out
		received += count.in
	}
	return nil
}

// hypercube doubles the chunks that each rank holds by swapping them with a partner, once for each bit of the rank.
// Each swap needs the one before, so each is a group of its own.
func (l *lane) hypercube() enqueueFunc {
	var parts []enqueueFunc
	if !l.c.InPlace {
		parts = append(parts, l.copyInputToOwnChunk)
	}

	chunk := int(l.c.Count)
	for held := 1; held < l.c.Ranks; held *= 2 {
		parts = append(parts, l.inGroup(func(r *rank, _, recv gpu.View) error {
			partner := r.number ^ held
			myFirst := r.number / held * held
			theirFirst := myFirst ^ held
			mine := recv.Slice(myFirst*chunk, (myFirst+held)*chunk)
			theirs := recv.Slice(theirFirst*chunk, (theirFirst+held)*chunk)
			return r.sendAndReceive(mine, partner, theirs, partner)
		}))
	}
	return inOrder(parts...)
}

// copyInputToOwnChunk calls only CUDA, so it needs no group.
func (l *lane) copyInputToOwnChunk(_ context.Context, shift int) error {
	for _, r := range l.ranks {
		if err := r.chunk(r.recv.at(shift), r.number).CopyFrom(r.stream, r.send.at(shift)); err != nil {
			return err
		}
	}
	return nil
}
