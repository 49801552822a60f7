package collectives

import (
	"math"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Peer is the other end of a one-sided call. Index and Context choose among the signals between the two ranks, and are
// 0 unless Config.RMASignals and Config.RMAContexts asked for more.
type Peer struct{ Rank, Index, Context int }

// Signals is a number of signals to wait for from one peer.
type Signals struct {
	From  Peer
	Count int
}

// PutSignal writes send at offset bytes into the peer's part of window, and then signals it (NCCL 2.29).
// send must itself lie in a window. The peer takes no part until it calls WaitSignal.
func PutSignal[B Buffer](c *Comm, send B, to Peer, window *Window, offset int, stream *gpu.Stream) error {
	if err := c.require(nccl.PutSignal); err != nil {
		return err
	}
	streamHandle, err := c.streamHandle(stream)
	if err != nil {
		return err
	}
	if err := c.checkPeer(to); err != nil {
		return err
	}
	s := spanOf(send)
	if err := c.checkSpan("send buffer", &s, s.length); err != nil {
		return err
	}
	if window == nil || window.resource.comm != c {
		return invalid("the window is not one of this communicator's")
	}

	return c.callLocal(func() error {
		if err := window.checkRange(offset, s.bytes()); err != nil {
			return err
		}
		transfer := nccl.Transfer{Send: s.address, Count: s.length, Type: int32(s.dataType), Stream: streamHandle}
		return c.raw.PutSignal(&transfer, window.handle, offset, to.counter())
	})
}

// Signal signals the peer, after the puts to it that came before (NCCL 2.29).
func Signal(c *Comm, to Peer, stream *gpu.Stream) error {
	streamHandle, err := c.streamHandle(stream)
	if err != nil {
		return err
	}
	if err := c.checkPeer(to); err != nil {
		return err
	}
	return c.callLocal(func() error { return c.raw.Signal(to.counter(), streamHandle) })
}

// WaitSignal holds up the stream until the signals have come, beyond those that earlier calls waited for (NCCL 2.29).
func WaitSignal(c *Comm, expected []Signals, stream *gpu.Stream) error {
	streamHandle, err := c.streamHandle(stream)
	if err != nil {
		return err
	}
	if len(expected) == 0 {
		return c.require(nccl.WaitSignal)
	}

	return c.callLocal(func() error {
		c.signalWaits = c.signalWaits[:0]
		for _, signals := range expected {
			if err := c.checkPeer(signals.From); err != nil {
				return err
			}
			if signals.Count < 1 || signals.Count > math.MaxInt32 {
				return invalid("cannot wait for %d signals", signals.Count)
			}
			c.signalWaits = append(c.signalWaits, signals.From.counter().Wait(signals.Count))
		}
		return c.raw.WaitSignal(c.signalWaits, streamHandle)
	})
}

func (p Peer) counter() nccl.SignalCounter {
	return nccl.SignalCounter{Peer: p.Rank, Index: p.Index, Context: p.Context}
}

func (c *Comm) checkPeer(p Peer) error {
	if min(p.Index, p.Context) < 0 || max(p.Index, p.Context) > math.MaxInt32 {
		return invalid("there is no signal %d in context %d", p.Index, p.Context)
	}
	return c.checkRank(p.Rank)
}
