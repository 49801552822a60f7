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
		isSingleTransfer := len(l) == 1 && l.hasOnlyTransfers()
		lacksEnd := l.end() == nil && len(l) > 1
		isOver := groupMovedOn
		switch {
		case isSingleTransfer:
			isOver = peerMovedOn[l[0].operation.Peer] || activeOnly && h.status.completed >= l[0].transfers
		case lacksEnd:
			isOver = activeOnly || i < len(h.launches)-1
		}

		for _, s := range l {
			op := &s.operation
			if !s.isKept || s.title.isGloo {
				continue
			}
			if op.State == activity.Completed {
				groupMovedOn = groupMovedOn || !isSingleTransfer
				peerMovedOn[op.Peer] = peerMovedOn[op.Peer] || isSingleTransfer
			} else if isOver && op.State != activity.Failed {
				op.State = activity.Completed
			}
		}
	}
}
