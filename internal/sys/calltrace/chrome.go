package calltrace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sort"
	"time"
)

// chromeEvent is an event in the JSON format of Chrome's trace viewer. Its times are in microseconds.
type chromeEvent struct {
	Kind     string         `json:"ph"`
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Track    int            `json:"tid"`
	Start    float64        `json:"ts"`
	Length   float64        `json:"dur"`
	Args     map[string]any `json:"args,omitempty"`
}

// The kinds of chromeEvent that we write.
const (
	kindMetadata = "M" // It names a process or a track.
	kindInterval = "X"
)

// mainTrack holds the phases, and the calls that nest in them.
const mainTrack = "phases and calls"

// WriteChrome writes recordings in the JSON format of Chrome's trace viewer, which Perfetto opens.
// They are indexed by rank, and some may be nil.
func WriteChrome(out io.Writer, recordings []*Recording) error {
	if _, err := io.WriteString(out, `{"displayTimeUnit":"ns","traceEvents":[`); err != nil {
		return err
	}

	// Perfetto takes the ids for those of one system, in which no two threads or processes have the same.
	events := &eventWriter{out: out, encoder: json.NewEncoder(out), lastTrack: len(recordings)}
	for rank, r := range recordings {
		if r != nil {
			writeTimeline(events, rank, r)
		}
	}
	if events.err != nil {
		return events.err
	}

	_, err := fmt.Fprintf(out, "],\"otherData\":{\"dropped_events\":%d}}\n", countDropped(recordings))
	return err
}

// eventWriter writes the elements of a JSON array. After an error it writes no more.
type eventWriter struct {
	out       io.Writer
	encoder   *json.Encoder
	separator string
	err       error
	// lastTrack is the highest id that any process or track has so far.
	lastTrack int
}

func (w *eventWriter) write(event chromeEvent) {
	if w.err == nil {
		_, w.err = io.WriteString(w.out, w.separator)
	}
	if w.err == nil {
		w.err = w.encoder.Encode(event)
	}
	w.separator = ","
}

// timeline lays one process's recording out on tracks. The viewer needs the intervals on a track to nest: none may
// start inside another and end outside it.
type timeline struct {
	events    *eventWriter
	rank      int
	recording *Recording

	trackIDs   map[string]int
	trackEnds  map[string]time.Duration // The end of each track's latest call or device operation.
	boundaries []time.Duration          // The starts and ends of the phases, in order.
}

// writeTimeline writes all the events of one process.
func writeTimeline(events *eventWriter, rank int, r *Recording) {
	t := &timeline{
		events:    events,
		rank:      rank,
		recording: r,
		trackIDs:  map[string]int{},
		trackEnds: map[string]time.Duration{},
	}
	t.writeName("process_name", 0, r.Label)

	for _, span := range r.Spans {
		if span.Track == "" {
			t.writePhase(span)
		} else {
			t.writeDeviceSpan(span)
		}
	}

	byStart := func(a, b Event) int { return cmp.Compare(a.Start, b.Start) }
	for _, event := range slices.SortedStableFunc(slices.Values(r.Events), byStart) {
		t.writeCall(event)
	}
}

func (t *timeline) writePhase(span Span) {
	span.Track = mainTrack
	t.writeInterval(span, "phase", nil)
	t.boundaries = append(t.boundaries, span.Start, span.End)
}

// writeDeviceSpan trims a span that seems to overlap the one before, as a device's clock is coarser than the host's.
func (t *timeline) writeDeviceSpan(span Span) {
	span.Start = max(span.Start, t.trackEnds[span.Track])
	span.End = max(span.Start, span.End)
	t.trackEnds[span.Track] = span.End
	t.writeInterval(span, "device", nil)
}

// writeCall puts a call on the main track if it nests there. A run of polls does not, and nor does another thread's
// call that overlaps a call or crosses a phase's boundary.
func (t *timeline) writeCall(event Event) {
	f := t.recording.Functions[event.Function]
	track := mainTrack
	var args map[string]any
	switch {
	case f.Polls:
		track = "polls: " + f.Name
		args = map[string]any{"calls": event.Calls}
	case t.crossesPhaseBoundary(event):
		track = "other threads"
	}

	track = t.freeTrack(track, event.Start)
	t.trackEnds[track] = event.End
	t.writeInterval(Span{Track: track, Name: f.Name, Start: event.Start, End: event.End}, f.Library, args)
}

func (t *timeline) crossesPhaseBoundary(event Event) bool {
	next := sort.Search(len(t.boundaries), func(i int) bool { return t.boundaries[i] > event.Start })
	return next < len(t.boundaries) && t.boundaries[next] < event.End
}

// freeTrack returns the first of the tracks "name", "name (2)" and so on whose calls have all ended by start.
func (t *timeline) freeTrack(name string, start time.Duration) string {
	track := name
	for n := 2; t.trackEnds[track] > start; n++ {
		track = fmt.Sprintf("%s (%d)", name, n)
	}
	return track
}

// writeInterval writes a span, after the name of its track if that is new.
func (t *timeline) writeInterval(span Span, category string, args map[string]any) {
	id, known := t.trackIDs[span.Track]
	if !known {
		t.events.lastTrack++
		id = t.events.lastTrack
		t.trackIDs[span.Track] = id
		t.writeName("thread_name", id, span.Track)
	}

	t.events.write(chromeEvent{
		Kind:     kindInterval,
		Name:     span.Name,
		Category: category,
		Process:  t.rank,
		Track:    id,
		Start:    float64(span.Start+t.recording.Offset) / 1e3,
		Length:   float64(span.End-span.Start) / 1e3,
		Args:     args,
	})
}

// writeName names the process or a track. key is the format's word for which of the two it is.
func (t *timeline) writeName(key string, track int, name string) {
	args := map[string]any{"name": name}
	t.events.write(chromeEvent{Kind: kindMetadata, Name: key, Process: t.rank, Track: track, Args: args})
}
