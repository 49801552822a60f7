package nccl

/*
#cgo noescape waitSignal
#cgo nocallback waitSignal
#include "shim.h"

static int putSignal(Target t, uintptr_t send, size_t n, int type, int peer, uintptr_t window, size_t offset, int index, int context, uintptr_t stream) {
  return CALL(ncclPutSignal, (void *)send, n, type, peer, (void *)window, offset, index, context, 0, COMM, (void *)stream);
}
static int sendSignal(Target t, int peer, int index, int context, uintptr_t stream) {
  return CALL(ncclSignal, peer, index, context, 0, COMM, (void *)stream);
}
static int waitSignal(Target t, int n, SignalWait *waits, uintptr_t stream) { return CALL(ncclWaitSignal, n, waits, COMM, (void *)stream); }
*/
import "C"

// The one-sided calls.
var (
	PutSignal  = declare("ncclPutSignal", "a one-sided put", 22900)
	Signal     = declare("ncclSignal", "a one-sided signal", 22900)
	WaitSignal = declare("ncclWaitSignal", "a one-sided signal", 22900)
)

// Mailbox is one of the signal counters between this rank and a peer.
type Mailbox struct{ Peer, Index, Context int }

// SignalWait is an ncclWaitSignalDesc_t.
type SignalWait = C.SignalWait

// Wait describes a wait for count signals.
func (m Mailbox) Wait(count int) SignalWait {
	return SignalWait{opCnt: C.int(count), peer: C.int(m.Peer), sigIdx: C.int(m.Index), ctx: C.int(m.Context)}
}

// PutSignal writes a.Send to offset bytes into a peer's window, then signals.
func (c *Comm) PutSignal(a *Transfer, window uintptr, offset int, to Mailbox) error {
	return c.call(PutSignal, func(t C.Target) C.int {
		return C.putSignal(t, C.uintptr_t(a.Send), C.size_t(a.Count), C.int(a.Type), C.int(to.Peer),
			C.uintptr_t(window), C.size_t(offset), C.int(to.Index), C.int(to.Context), C.uintptr_t(a.Stream))
	})
}

func (c *Comm) Signal(to Mailbox, stream uintptr) error {
	return c.call(Signal, func(t C.Target) C.int {
		return C.sendSignal(t, C.int(to.Peer), C.int(to.Index), C.int(to.Context), C.uintptr_t(stream))
	})
}

func (c *Comm) WaitSignal(waits []SignalWait, stream uintptr) error {
	return c.call(WaitSignal, func(t C.Target) C.int { return C.waitSignal(t, C.int(len(waits)), &waits[0], C.uintptr_t(stream)) })
}
