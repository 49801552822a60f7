package nccl

import (
	"cmp"
	"context"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// oneSided gives what queues a benchmark of puts and signals.
func (l *lane) oneSided() func(context.Context, int) error {
	for _, r := range l.ranks {
		r.awaited = r.awaited[:0]
		for peer := range l.c.Ranks {
			if peer != r.number && (l.c.Collective != plan.PutPingPong || peer == r.number^1) {
				r.awaited = append(r.awaited, collectives.Signals{From: collectives.Peer{Rank: peer}, Count: 1})
			}
		}
	}
	switch l.c.Collective {
	case plan.PutPingPong:
		return inTurn(l.onEachRank(false, onSide(0, putWhole)), l.onEachRank(false, onSide(1, await)),
			l.onEachRank(false, onSide(1, putWhole)), l.onEachRank(false, onSide(0, await)))
	case plan.PutAllToAll:
		return inTurn(l.onEachRank(true, putChunks), l.onEachRank(false, keepOwnChunk), l.onEachRank(false, await))
	default:
		return inTurn(l.onEachRank(true, signalAll), l.onEachRank(false, await))
	}
}

func inTurn(parts ...func(context.Context, int) error) func(context.Context, int) error {
	return func(ctx context.Context, shift int) error {
		for _, part := range parts {
			if err := part(ctx, shift); err != nil {
				return err
			}
		}
		return nil
	}
}

// onSide has only the even ranks, or only the odd ones, take a step.
func onSide(parity int, do step) step {
	return func(r *rank, send, recv gpu.View) error {
		if r.number%2 != parity {
			return nil
		}
		return do(r, send, recv)
	}
}

// offsetOf is where a view of one of the rank's buffers starts in it, in bytes.
func (r *rank) offsetOf(view gpu.View, buffer plan.Buffer) (int, error) {
	at, err := view.Pointer()
	base, baseErr := r.buffers[buffer].Pointer()
	return int(at - base), cmp.Or(err, baseErr)
}

// put writes send into the peer's buffer, at the place that target has in this rank's.
func (r *rank) put(send gpu.View, to collectives.Peer, target gpu.View) error {
	if send.Len() == 0 {
		return collectives.Signal(r.comm, to, r.stream)
	}
	offset, err := r.offsetOf(target, plan.Recv)
	if err != nil {
		return err
	}
	return collectives.PutSignal(r.comm, send, to, r.windows[plan.Recv], offset, r.stream)
}

func (r *rank) chunk(of gpu.View, number int) gpu.View {
	each := of.Len() / r.comm.Size()
	return of.Slice(number*each, (number+1)*each)
}

func putWhole(r *rank, send, recv gpu.View) error { return r.put(send, r.awaited[0].From, recv) }

func putChunks(r *rank, send, recv gpu.View) error {
	for _, peer := range r.awaited {
		if err := r.put(r.chunk(send, peer.From.Rank), peer.From, r.chunk(recv, r.number)); err != nil {
			return err
		}
	}
	return nil
}

func keepOwnChunk(r *rank, send, recv gpu.View) error {
	return r.chunk(recv, r.number).CopyFrom(r.stream, r.chunk(send, r.number))
}

func signalAll(r *rank, _, _ gpu.View) error {
	for _, peer := range r.awaited {
		if err := collectives.Signal(r.comm, peer.From, r.stream); err != nil {
			return err
		}
	}
	return nil
}

func await(r *rank, _, _ gpu.View) error {
	if len(r.awaited) == 0 {
		return nil
	}
	return collectives.WaitSignal(r.comm, r.awaited, r.stream)
}
