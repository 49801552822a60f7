package flightrecorder

import (
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// step is an entry on its way to becoming an operation.
type step struct {
	*entry
	title     title
	operation activity.Operation
	// hasNext says that the dump also has the process's next entry.
	hasNext bool
	// isKept is false for an entry that is no operation of its own.
	isKept bool
}

// launch is the entries of one group that PyTorch gave to its library at once: a single operation, or the operations
// of a coalesced launch and the entry that ends it. They share both of the group's counts.
type launch []*step

func splitLaunches(steps []*step) []launch {
	launches := make([]launch, 0, len(steps))
	from := 0
	for i, s := range steps {
		isLast := i == len(steps)-1 || s.title.endsLaunch
		if isLast || steps[i+1].collectives != s.collectives || steps[i+1].transfers != s.transfers {
			launches = append(launches, steps[from:i+1])
			from = i + 1
		}
	}
	return launches
}

// end gives the entry that ends a coalesced launch, or nil.
func (l launch) end() *step {
	if last := l[len(l)-1]; last.title.endsLaunch {
		return last
	}
	return nil
}

// calls gives the entries apart from the end.
func (l launch) calls() []*step {
	if l.end() != nil {
		return l[:len(l)-1]
	}
	return l
}

// hasOnlyTransfers reports whether the launch is one or more sends and receives, and no collective.
func (l launch) hasOnlyTransfers() bool {
	for _, s := range l.calls() {
		if !s.title.isTransfer() {
			return false
		}
	}
	return len(l.calls()) > 0
}

// makeOperations keeps one operation for each send and receive, and one for all the launch's collectives, since
// PyTorch counts those as one. mayBeCut says that the launch's first entries may have left the buffer.
func (l launch) makeOperations(mayBeCut bool) {
	end := l.end()
	var collective *step
	var buffer tensors
	for _, s := range l.calls() {
		switch {
		case s.title.isTransfer():
			s.keep(s.title.name, s.title.buffer(s.entry), end)
		case collective == nil:
			collective = s
			buffer = s.title.buffer(s.entry)
		default:
			buffer.merge(s.title.buffer(s.entry))
		}
	}
	if end != nil && mayBeCut {
		buffer = unknownTensors
	}

	switch {
	case end != nil && end.title.name != coalesced:
		end.keep(end.title.name, tensors{bytes: unknownBytes, elementType: buffer.elementType}, end)
	case collective != nil:
		collective.keep(l.collectiveName(), buffer, end)
	case len(l.calls()) == 0 && !mayBeCut:
		// Older versions record a coalesced launch's sends, but not its collectives.
		end.keep(coalesced, unknownTensors, end)
	}
}

// collectiveName gives the name that all the launch's collectives have, or else coalesced.
func (l launch) collectiveName() string {
	name := ""
	for _, s := range l.calls() {
		switch {
		case s.title.isTransfer():
		case name == "":
			name = s.title.name
		case name != s.title.name:
			return coalesced
		}
	}
	return name
}

// keep makes the step an operation. Its progress is that of its launch's end, if it has one.
func (s *step) keep(name string, buffer tensors, end *step) {
	progress := s
	if end != nil {
		progress = end
	}
	s.isKept = true
	s.operation = activity.Operation{
		Name:     name,
		Type:     buffer.elementType,
		Bytes:    buffer.bytes,
		Queued:   progress.created,
		Finished: progress.completed,
		Peer:     int32(s.title.peer),
		State:    progress.ownState(),
	}
	if ms := progress.durationMS; ms > 0 && ms < float64(maxDuration.Milliseconds()) {
		s.operation.Duration = time.Duration(ms * float64(time.Millisecond))
	}
}

// maxDuration keeps a damaged duration from overflowing.
const maxDuration = 365 * 24 * time.Hour
