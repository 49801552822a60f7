package calltrace

import (
	"sync"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/histogram"
)

// Event is one call, or a run of calls to a polling function.
type Event struct {
	Function   int32 // An index into Recording.Functions.
	Calls      int32
	Start, End time.Duration
}

// Span is a phase, or an operation on a device.
type Span struct {
	Track, Name string // A phase's Track is empty.
	Start, End  time.Duration
}

// Function holds the times of all calls to one symbol, including those whose events were dropped.
type Function struct {
	Symbol
	Polls   bool // Whether the function is called in tight loops while waiting.
	Total   time.Duration
	Squares float64 // The sum of the squares of the times in nanoseconds, for their deviation.
	Times   histogram.Histogram

	index int32 // Its place in Recording.Functions.

	// lastEvent is the index of a polling function's latest event. More calls are merged into that event for as long
	// as the Recorder's generation is still lastGeneration.
	lastEvent      int
	lastGeneration int
}

// Recording is what one process recorded.
type Recording struct {
	Functions []*Function
	Events    []Event
	Spans     []Span
	Dropped   int64         // The number of events and spans that did not fit.
	Offset    time.Duration // Adding it puts the times on the clock of the first process.
	Label     string        // The name of the process in a timeline.
}

// Recorder keeps the first events, up to a limit, and the times of all calls.
type Recorder struct {
	mutex      sync.Mutex
	recording  Recording
	functions  map[*Symbol]*Function // It is nil after Stop.
	generation int                   // It grows whenever something other than a poll happens.
	phase      Span                  // The current phase. Its name is empty if there is none.
}

const (
	// maxMergedCalls keeps Event.Calls from overflowing.
	maxMergedCalls = 1 << 30
	// eventsPerSpan sets the limit on spans from the limit on events.
	eventsPerSpan = 4
)

// Start records every call in the process from now on. It replaces any earlier Recorder.
func Start(maxEvents int) *Recorder {
	r := &Recorder{
		recording:  Recording{Events: make([]Event, 0, maxEvents)},
		functions:  map[*Symbol]*Function{},
		generation: 1, // A new Function's lastGeneration, 0, must never match.
	}
	active.Store(r)
	return r
}

// Stop ends the recording and returns it. Later calls return the same recording.
func (r *Recorder) Stop() *Recording {
	active.CompareAndSwap(r, nil)
	r.enterPhase("")

	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.functions = nil
	return &r.recording
}

// isPoll reports whether the named function is called in tight loops while waiting. A run of such calls is kept as a
// single event, or it would crowd out the rest.
func isPoll(name string) bool {
	switch name {
	case "cuStreamQuery", "cuEventQuery", "cuCtxGetCurrent", "ncclCommGetAsyncError", "MPI_Testall", "MPI_Improbe":
		return true
	}
	return false
}

// addCall records a finished call, unless the Recorder has stopped.
func (r *Recorder) addCall(symbol *Symbol, start, end time.Duration) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.functions == nil {
		return
	}

	f := r.function(symbol)
	took := end - start
	f.Total += took
	f.Squares += float64(took) * float64(took)
	f.Times.Add(int64(took))

	r.addEvent(f, start, end)
	if !f.Polls {
		r.generation++
	}
}

// function returns the symbol's Function, which it makes at the first call. The caller holds r.mutex.
func (r *Recorder) function(symbol *Symbol) *Function {
	f := r.functions[symbol]
	if f == nil {
		f = &Function{Symbol: *symbol, Polls: isPoll(symbol.Name), index: int32(len(r.recording.Functions))}
		r.functions[symbol] = f
		r.recording.Functions = append(r.recording.Functions, f)
	}
	return f
}

// addEvent merges a call into its function's run of polls, or else appends it if there is room.
// The caller holds r.mutex.
func (r *Recorder) addEvent(f *Function, start, end time.Duration) {
	events := r.recording.Events
	if f.lastGeneration == r.generation && events[f.lastEvent].Calls < maxMergedCalls {
		run := &events[f.lastEvent]
		run.Calls++
		run.End = max(run.End, end)
		return
	}
	if len(events) == cap(events) {
		r.recording.Dropped++
		return
	}

	if f.Polls {
		f.lastEvent = len(events)
		f.lastGeneration = r.generation
	}
	r.recording.Events = append(r.recording.Events, Event{Function: f.index, Calls: 1, Start: start, End: end})
}

// enterPhase ends the current phase, and starts another unless name is empty.
func (r *Recorder) enterPhase(name string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if name == r.phase.Name {
		return
	}

	now := Now()
	if r.phase.Name != "" {
		r.phase.End = now
		r.addSpan(r.phase)
	}
	r.phase = Span{Name: name, Start: now}
	r.generation++
}

// addSpan appends a span if there is room. The caller holds r.mutex.
func (r *Recorder) addSpan(span Span) {
	if len(r.recording.Spans) >= cap(r.recording.Events)/eventsPerSpan {
		r.recording.Dropped++
		return
	}
	r.recording.Spans = append(r.recording.Spans, span)
}
