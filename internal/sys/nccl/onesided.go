package nccl

/*
#cgo noescape waitSignal
#cgo nocallback waitSignal
#include "shim.h"

static int putSignal(Target t, uintptr_t send, size_t n, int type, int peer, uintptr_t window, size_t offset,
                     int index, int context, uintptr_t stream) {
  return CALL(ncclPutSignal, (void *)send, n, type, peer, (void *)window, offset, index, context, 0,
              COMM, (void *)stream);
}
static int sendSignal(Target t, int peer, int index, int context, uintptr_t stream) {
  return CALL(ncclSignal, peer, index, context, 0, COMM, (void *)stream);
}
static int waitSignal(Target t, int n, SignalWait *waits, uintptr_t stream) {
  return CALL(ncclWaitSignal, n, waits, COMM, (void *)stream);
}
*/
import "C"

// The one-sided calls.
var (
	PutSignal  = declare("ncclPutSignal", "a one-sided put", 22900)
	Signal     = declare("ncclSignal", "a one-sided signal", 22900)
	WaitSignal = declare("ncclWaitSignal", "a one-sided signal", 22900)
)

// SignalCounter is one of the signal counters between this rank and a peer.
type SignalCounter struct{ Peer, Index, Context int }

// SignalWait is an ncclWaitSignalDesc_t.
type SignalWait = C.SignalWait

// Wait describes a wait for count signals.
func (s SignalCounter) Wait(count int) SignalWait {
	return SignalWait{opCnt: C.int(count), peer: C.int(s.Peer), sigIdx: C.int(s.Index), ctx: C.int(s.Context)}
}

// PutSignal queues a write of args.Send at offset bytes into a peer's window, and then a signal.
func (c *Comm) PutSignal(args *Transfer, window uintptr, offset int, to SignalCounter) error {
	return c.call(PutSignal, func(t C.Target) C.int {
		return C.putSignal(t, C.uintptr_t(args.Send), C.size_t(args.Count), C.int(args.Type), C.int(to.Peer),
			C.uintptr_t(window), C.size_t(offset), C.int(to.Index), C.int(to.Context), C.uintptr_t(args.Stream))
	})
}

// Signal queues a signal to a peer.
func (c *Comm) Signal(to SignalCounter, stream uintptr) error {
	return c.call(Signal, func(t C.Target) C.int {
		return C.sendSignal(t, C.int(to.Peer), C.int(to.Index), C.int(to.Context), C.uintptr_t(stream))
	})
}

// WaitSignal queues a wait for signals. waits must not be empty.
func (c *Comm) WaitSignal(waits []SignalWait, stream uintptr) error {
	return c.call(WaitSignal, func(t C.Target) C.int {
		return C.waitSignal(t, C.int(len(waits)), &waits[0], C.uintptr_t(stream))
	})
}
