package flightrecorder

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// ownState is the state that an entry itself shows.
func (s *step) ownState() activity.State {
	switch {
	case s.state == "completed":
		return activity.Completed
	case s.retired && s.title.isGloo:
		// Gloo leaves every entry "scheduled", and retires it when the operation ends, whether well or badly.
		return activity.Completed
	case s.retired:
		return activity.Failed
	case s.state == "started":
		return activity.Started
	}
	return activity.Launched
}

// isOverdue reports whether the entry's timeout had passed at a time.
func (e *entry) isOverdue(at int64) bool {
	return e.timeoutMS > 0 && e.created > 0 && (at-e.created)/1e6 >= e.timeoutMS
}

// failAborted marks the operations that only seem completed, because an abort ended their kernels after the timeout.
// The process launches nothing after that, and the group's watchdog has not seen them end well.
func (h *history) failAborted(lastLaunch int64) {
	if h.status.enqueued == h.status.completed {
		return
	}
	for _, s := range h.steps {
		op := &s.operation
		if s.isKept && op.State == activity.Completed && op.Finished > lastLaunch && s.isOverdue(op.Finished) {
			op.State = activity.Failed
		}
	}
}

// completeUnwatched marks the operations that seem unfinished only because nothing records their end: those that were
// captured in a CUDA graph, and those whose launch's end was left out of a dump of active entries.
func (h *history) completeUnwatched(activeOnly bool) {
	// NCCL runs a communicator's launches in order, so a completed one vouches for those before it. A single send or
	// receive may have a communicator of its own, for that peer.
	groupMovedOn := false
	peerMovedOn := map[int32]bool{}
	for i, l := range slices.Backward(h.launches) {
		if l[0].title.isGloo {
			continue
		}
		if l.end() == nil && (activeOnly && h.endWasLeftOut(l) || len(l) > 1 && i < len(h.launches)-1) {
			l.completeWithoutEnd()
			continue
		}

		if op := &l[0].operation; len(l) == 1 && l.hasOnlyTransfers() {
			peerMovedOn[op.Peer] = completeIf(op, peerMovedOn[op.Peer])
			continue
		}
		for _, s := range l {
			if s.isKept {
				groupMovedOn = completeIf(&s.operation, groupMovedOn)
			}
		}
	}
}

// completeIf marks an operation completed if a later one is, and reports whether either of them is.
func completeIf(op *activity.Operation, laterCompleted bool) bool {
	if laterCompleted && op.State != activity.Failed {
		op.State = activity.Completed
	}
	return laterCompleted || op.State == activity.Completed
}

// endWasLeftOut reports whether a launch in a dump of active entries is what remains of a completed, coalesced one.
func (h *history) endWasLeftOut(l launch) bool {
	last := l[len(l)-1]
	switch {
	case last.hasNext || last.ownState() != activity.Launched || h.status.completed <= 0:
		return false
	case len(l) > 1 || h.status.enqueued == h.status.completed:
		return true
	}
	// A batch of one looks like a single send, so only the one that the watchdog was given last counts as unfinished.
	return l.hasOnlyTransfers() && h.status.enqueued != last.transfers
}

// completeWithoutEnd completes the launch's sends and receives. It drops a collective, which the end would have named.
func (l launch) completeWithoutEnd() {
	for _, s := range l {
		s.isKept = s.title.isTransfer()
		completeIf(&s.operation, true)
	}
}
