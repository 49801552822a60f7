package calltrace

import "time"

// Limit gives the most events that the running Recorder keeps, or 0 if there is none.
func Limit() int {
	r := active.Load()
	if r == nil {
		return 0
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return cap(r.recording.Events)
}

// Epoch returns the zero of this process's trace clock.
func Epoch() time.Time { return epoch }

// AddCalls adds the calls of a child process, whose clock began at childEpoch, to the running Recorder.
func AddCalls(child *Recording, childEpoch time.Time) {
	r := active.Load()
	if r == nil {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.functions == nil {
		return
	}

	own := &r.recording
	firstFunction := int32(len(own.Functions))
	own.Functions = append(own.Functions, child.Functions...)
	kept := child.Events[:min(len(child.Events), cap(own.Events)-len(own.Events))]
	own.Dropped += child.Dropped + int64(len(child.Events)-len(kept))

	shift := childEpoch.Sub(epoch)
	for _, event := range kept {
		event.Function += firstFunction
		event.Start += shift
		event.End += shift
		own.Events = append(own.Events, event)
	}
}
