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

// WriteChrome writes recordings, by rank, in the JSON of Chrome's trace viewer, which Perfetto opens. Some may be nil.
func WriteChrome(out io.Writer, recordings []*Recording) error {
	_, err := io.WriteString(out, `{"displayTimeUnit":"ns","traceEvents":[`)
	encoder, separator, dropped := json.NewEncoder(out), "", int64(0)
	emit := func(event chromeEvent) {
		if err == nil {
			_, err = io.WriteString(out, separator)
			err, separator = cmp.Or(err, encoder.Encode(event)), ","
		}
	}
	for rank, r := range recordings {
		if r != nil {
			r.emit(rank, emit)
			dropped += r.Dropped
		}
	}
	if err == nil {
		_, err = fmt.Fprintf(out, "],\"otherData\":{\"dropped_events\":%d}}\n", dropped)
	}
	return err
}

func (r *Recording) emit(rank int, emit func(chromeEvent)) {
	emit(chromeEvent{Kind: "M", Name: "process_name", Process: rank, Args: map[string]any{"name": r.Label}})
	tracks := map[string]int{}
	slice := func(track, name, category string, start, end time.Duration, args map[string]any) {
		if tracks[track] == 0 {
			tracks[track] = len(tracks) + 1
			emit(chromeEvent{Kind: "M", Name: "thread_name", Process: rank, Track: tracks[track], Args: map[string]any{"name": track}})
		}
		emit(chromeEvent{"X", name, category, rank, tracks[track], float64(start+r.Offset) / 1e3, float64(end-start) / 1e3, args})
	}
	const main = "phases and calls"
	var boundaries []time.Duration
	lastEnd := map[string]time.Duration{}
	for _, span := range r.Spans {
		if span.Track == "" {
			slice(main, span.Name, "phase", span.Start, span.End, nil)
			boundaries = append(boundaries, span.Start, span.End)
			continue
		}
		start := max(span.Start, lastEnd[span.Track]) // a device's clock is coarser than the host's
		lastEnd[span.Track] = max(start, span.End)
		slice(span.Track, span.Name, "device", start, lastEnd[span.Track], nil)
	}
	// A track must nest, so a call of another thread, which overlaps one or crosses a phase's end, takes the next.
	for _, e := range slices.SortedStableFunc(slices.Values(r.Events), func(a, b Event) int { return cmp.Compare(a.Start, b.Start) }) {
		f, track := r.Functions[e.Function], main
		var args map[string]any
		next := sort.Search(len(boundaries), func(i int) bool { return boundaries[i] > e.Start })
		if f.Polls {
			track, args = "polls: "+f.Name, map[string]any{"calls": e.Calls}
		} else if next < len(boundaries) && boundaries[next] < e.End {
			track = "other threads"
		}
		for base, n := track, 2; lastEnd[track] > e.Start; n++ {
			track = fmt.Sprintf("%s (%d)", base, n)
		}
		lastEnd[track] = e.End
		slice(track, f.Name, f.Library, e.Start, e.End, args)
	}
}
