package collectives

import (
	"cmp"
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
	s := describe(send)
	handle, err := c.streamHandle(stream)
	if err = cmp.Or(c.raw.Require(nccl.PutSignal), err, c.checkPeer(to), c.checkSpan("send buffer", &s, s.length)); err != nil {
		return err
	}
	if window == nil || window.comm != c {
		return invalid("the window is not one of this communicator's")
	}
	return c.local(func() error {
		if err := window.check(offset, s.bytes()); err != nil {
			return err
		}
		transfer := nccl.Transfer{Send: s.address, Count: s.length, Type: int32(s.dataType), Stream: handle}
		return c.raw.PutSignal(&transfer, window.handle, offset, to.mailbox())
	})
}

// Signal signals the peer, after the puts to it that came before (NCCL 2.29).
func Signal(c *Comm, to Peer, stream *gpu.Stream) error {
	handle, err := c.streamHandle(stream)
	if err = cmp.Or(err, c.checkPeer(to)); err != nil {
		return err
	}
	return c.local(func() error { return c.raw.Signal(to.mailbox(), handle) })
}

// WaitSignal holds up the stream until the signals have come, beyond those that earlier calls waited for (NCCL 2.29).
func WaitSignal(c *Comm, expected []Signals, stream *gpu.Stream) error {
	handle, err := c.streamHandle(stream)
	if err != nil || len(expected) == 0 {
		return cmp.Or(err, c.raw.Require(nccl.WaitSignal))
	}
	return c.local(func() error {
		c.waits = c.waits[:0]
		for _, e := range expected {
			if err := c.checkPeer(e.From); err != nil {
				return err
			}
			if e.Count < 1 || e.Count > math.MaxInt32 {
				return invalid("cannot wait for %d signals", e.Count)
			}
			c.waits = append(c.waits, e.From.mailbox().Wait(e.Count))
		}
		return c.raw.WaitSignal(c.waits, handle)
	})
}

func (p Peer) mailbox() nccl.Mailbox {
	return nccl.Mailbox{Peer: p.Rank, Index: p.Index, Context: p.Context}
}

func (c *Comm) checkPeer(p Peer) error {
	if min(p.Index, p.Context) < 0 || max(p.Index, p.Context) > math.MaxInt32 {
		return invalid("there is no signal %d in context %d", p.Index, p.Context)
	}
	return c.checkRank(p.Rank)
}
