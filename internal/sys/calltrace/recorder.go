package calltrace

import (
	"slices"
	"sync"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/histogram"
)

// polls are called in tight loops while waiting. A run of one is kept as a single event, or it would crowd out the rest.
var polls = []string{"cuStreamQuery", "cuEventQuery", "cuCtxGetCurrent", "ncclCommGetAsyncError", "MPI_Testall", "MPI_Improbe"}

// Event is one call, or a run of polls.
type Event struct {
	Function, Calls int32 // Function is an index into Functions
	Start, End      time.Duration
}

// Span is a phase, or an operation on a device.
type Span struct {
	Track, Name string // phases have no track of their own
	Start, End  time.Duration
}

// Function is the times of all calls to one symbol, also those whose events were dropped.
type Function struct {
	Symbol
	Polls   bool
	Total   time.Duration
	Squares float64
	Times   histogram.Histogram

	number int32
	// The latest event of a poll goes on for as long as nothing else happens.
	run, runEra int
}

// Recording is what one process recorded.
type Recording struct {
	Functions []*Function
	Events    []Event
	Spans     []Span
	Dropped   int64
	// Offset puts the times on the clock of the first process.
	Offset time.Duration
	Label  string
}

// Recorder keeps the first events up to a limit, and the times of all.
type Recorder struct {
	mutex     sync.Mutex
	recording Recording
	functions map[*Symbol]*Function
	era       int
	phase     Span
}

// Start records every call in the process from now on, in place of any recorder before.
func Start(maxEvents int) *Recorder {
	r := &Recorder{functions: map[*Symbol]*Function{}, era: 1}
	r.recording.Events = make([]Event, 0, maxEvents)
	active.Store(r)
	return r
}

// Stop gives the recording. It may be called again, and gives the same.
func (r *Recorder) Stop() *Recording {
	active.CompareAndSwap(r, nil)
	r.enter("")
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.functions = nil
	return &r.recording
}

func (r *Recorder) called(symbol *Symbol, start, end time.Duration) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	all := &r.recording
	f := r.functions[symbol]
	if f == nil {
		if r.functions == nil {
			return
		}
		f = &Function{Symbol: *symbol, Polls: slices.Contains(polls, symbol.Name), number: int32(len(all.Functions))}
		r.functions[symbol], all.Functions = f, append(all.Functions, f)
	}
	took := end - start
	f.Total, f.Squares = f.Total+took, f.Squares+float64(took)*float64(took)
	f.Times.Add(int64(took))
	switch {
	case f.runEra == r.era && all.Events[f.run].Calls < 1<<30:
		all.Events[f.run].Calls++
		all.Events[f.run].End = max(all.Events[f.run].End, end)
		return
	case len(all.Events) == cap(all.Events):
		all.Dropped++
	default:
		if f.Polls {
			f.run, f.runEra = len(all.Events), r.era
		}
		all.Events = append(all.Events, Event{f.number, 1, start, end})
	}
	if !f.Polls {
		r.era++
	}
}

func (r *Recorder) enter(name string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if name == r.phase.Name {
		return
	}
	now := Now()
	if r.phase.End = now; r.phase.Name != "" {
		r.addSpan(r.phase)
	}
	r.phase, r.era = Span{Name: name, Start: now}, r.era+1
}

func (r *Recorder) addSpan(span Span) {
	if all := &r.recording; len(all.Spans) < cap(all.Events)/4 {
		all.Spans = append(all.Spans, span)
	} else {
		all.Dropped++
	}
}
