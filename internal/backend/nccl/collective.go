package nccl

import (
	"cmp"
	"context"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

var builtins = map[element.Op]collectives.Builtin{
	element.Sum: collectives.Sum, element.Prod: collectives.Prod, element.Max: collectives.Max,
	element.Min: collectives.Min, element.Avg: collectives.Avg,
}

func operator(c plan.Case, rank int) collectives.Op {
	if c.Op == element.MulSum {
		return collectives.PreMulSumBits(gpu.DataType(c.Type), pattern.Encode(c.Type, float64(pattern.Scale(rank))))
	}
	return builtins[c.Op]
}

// collective gives what queues the prepared case.
func (l *lane) collective() (func(context.Context, int) error, error) {
	if l.options.Kernel > 0 {
		return l.deviceKernel()
	}
	if l.c.Collective.OneSided() {
		return l.oneSided(), nil
	}
	switch l.c.Collective {
	case plan.SendRecv:
		return l.onEachRank(true, ring), nil
	case plan.AllToAllV:
		for _, r := range l.ranks {
			r.pairs = pairsOf(l.c, r.number)
		}
		return l.onEachRank(true, uneven), nil
	case plan.Hypercube:
		return l.hypercube(), nil
	}
	if do := oneCall(l.c.Collective, l.c.Root); do != nil {
		return l.onEachRank(false, do), nil
	}
	return nil, exit.Errorf(exit.Unsupported, "the nccl back end has no %s", l.c.Collective)
}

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
		return func(r *rank, send, recv gpu.View) error { return collectives.AllGather(r.comm, send, recv, r.stream) }
	case plan.Gather:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.Gather(r.comm, send, recv, root, r.stream)
		}
	case plan.Scatter:
		return func(r *rank, send, recv gpu.View) error {
			return collectives.Scatter(r.comm, send, recv, root, r.stream)
		}
	case plan.AllToAll:
		return func(r *rank, send, recv gpu.View) error { return collectives.AllToAll(r.comm, send, recv, r.stream) }
	}
	return nil
}

func (r *rank) swap(send gpu.View, to int, recv gpu.View, from int) error {
	return cmp.Or(collectives.Send(r.comm, send, to, r.stream), collectives.Recv(r.comm, recv, from, r.stream))
}

func ring(r *rank, send, recv gpu.View) error {
	ranks := r.comm.Size()
	return r.swap(send, (r.number+1)%ranks, recv, (r.number+ranks-1)%ranks)
}

// pair is the elements that a rank sends to a peer in alltoallv, and receives from it.
type pair struct{ out, in int }

func pairsOf(c plan.Case, rank int) []pair {
	pairs := make([]pair, c.Ranks)
	for peer := range pairs {
		pairs[peer] = pair{int(c.PairCount(rank, peer)), int(c.PairCount(peer, rank))}
	}
	return pairs
}

func uneven(r *rank, send, recv gpu.View) (err error) {
	var sent, received int
	for peer, p := range r.pairs {
		if p.out > 0 && err == nil {
			err = collectives.Send(r.comm, send.Slice(sent, sent+p.out), peer, r.stream)
		}
		if p.in > 0 && err == nil {
			err = collectives.Recv(r.comm, recv.Slice(received, received+p.in), peer, r.stream)
		}
		sent, received = sent+p.out, received+p.in
	}
	return err
}

// hypercube doubles what each rank holds by swapping it with a partner, once for each bit of the rank. Each swap needs
// the one before, so each is a group of its own.
func (l *lane) hypercube() func(context.Context, int) error {
	chunk := int(l.c.Count)
	var parts []func(context.Context, int) error
	if !l.c.InPlace {
		parts = append(parts, func(_ context.Context, shift int) (err error) { // CUDA's call, so it needs no group
			for _, r := range l.ranks {
				err = cmp.Or(err, r.chunk(r.recv.at(shift), r.number).CopyFrom(r.stream, r.send.at(shift)))
			}
			return err
		})
	}
	for held := 1; held < l.c.Ranks; held *= 2 {
		parts = append(parts, l.onEachRank(true, func(r *rank, _, recv gpu.View) error {
			mine, partner := r.number/held*held, r.number^held
			theirs := mine ^ held
			return r.swap(recv.Slice(mine*chunk, (mine+held)*chunk), partner, recv.Slice(theirs*chunk, (theirs+held)*chunk), partner)
		}))
	}
	return inTurn(parts...)
}
