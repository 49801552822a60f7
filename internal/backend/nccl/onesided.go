package nccl

import (
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// oneSided gives the function that queues a benchmark of puts and signals.
func (l *lane) oneSided() enqueueFunc {
	for _, r := range l.ranks {
		r.awaited = r.awaited[:0]
		for peer := range l.c.Ranks {
			takesPart := peer != r.number
			if l.c.Collective == plan.PutPingPong {
				takesPart = peer == r.number^1
			}
			if takesPart {
				r.awaited = append(r.awaited, collectives.Signals{From: collectives.Peer{Rank: peer}, Count: 1})
			}
		}
	}

	switch l.c.Collective {
	case plan.PutPingPong:
		const even, odd = 0, 1
		return inOrder(
			l.onEachRank(onlyParity(even, putWhole)),
			l.onEachRank(onlyParity(odd, awaitSignals)),
			l.onEachRank(onlyParity(odd, putWhole)),
			l.onEachRank(onlyParity(even, awaitSignals)),
		)
	case plan.PutAllToAll:
		return inOrder(l.inGroup(putChunks), l.onEachRank(copyOwnChunk), l.onEachRank(awaitSignals))
	default:
		return inOrder(l.inGroup(signalAll), l.onEachRank(awaitSignals))
	}
}

// onlyParity has only the even ranks, or only the odd ones, take a step.
func onlyParity(parity int, do step) step {
	return func(r *rank, send, recv gpu.View) error {
		if r.number%2 != parity {
			return nil
		}
		return do(r, send, recv)
	}
}

// recvOffset is where a view of the rank's receive buffer starts in that buffer, in bytes.
func (r *rank) recvOffset(view gpu.View) (int, error) {
	start, err := view.Pointer()
	if err != nil {
		return 0, err
	}
	base, err := r.buffers[plan.Recv].Pointer()
	return int(start - base), err
}

// put writes send into a peer's receive buffer, at the place that target has in this rank's, and signals the peer.
func (r *rank) put(send gpu.View, to collectives.Peer, target gpu.View) error {
	if send.Len() == 0 {
		return collectives.Signal(r.comm, to, r.stream)
	}
	offset, err := r.recvOffset(target)
	if err != nil {
		return err
	}
	return collectives.PutSignal(r.comm, send, to, r.windows[plan.Recv], offset, r.stream)
}

// putWhole puts the whole input to the rank's one partner.
func putWhole(r *rank, send, recv gpu.View) error { return r.put(send, r.awaited[0].From, recv) }

// putChunks puts to each peer its chunk of the input.
func putChunks(r *rank, send, recv gpu.View) error {
	for _, signals := range r.awaited {
		peer := signals.From
		if err := r.put(r.chunk(send, peer.Rank), peer, r.chunk(recv, r.number)); err != nil {
			return err
		}
	}
	return nil
}

func copyOwnChunk(r *rank, send, recv gpu.View) error {
	return r.chunk(recv, r.number).CopyFrom(r.stream, r.chunk(send, r.number))
}

func signalAll(r *rank, _, _ gpu.View) error {
	for _, signals := range r.awaited {
		if err := collectives.Signal(r.comm, signals.From, r.stream); err != nil {
			return err
		}
	}
	return nil
}

func awaitSignals(r *rank, _, _ gpu.View) error {
	if len(r.awaited) == 0 {
		return nil
	}
	return collectives.WaitSignal(r.comm, r.awaited, r.stream)
}
