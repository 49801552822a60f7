package calltrace

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"testing"
)

var (
	allReduce   = &Symbol{Library: "NCCL", Name: "ncclAllReduce"}
	streamQuery = &Symbol{Library: "CUDA", Name: "cuStreamQuery"}
)

func TestTheSummaryStaysExactWhenEventsAreDropped(t *testing.T) {
	r := Start(8)
	for range 100 {
		r.addCall(allReduce, 0, 1000)
	}
	for range 2 {
		r.addCall(allReduce, 0, 52_000)
	}
	recording := r.Stop()
	if got := len(recording.Events); got != 8 {
		t.Errorf("%d events were kept, want 8", got)
	}

	var text strings.Builder
	if err := WriteSummary(&text, []*Recording{recording, nil, recording}); err != nil {
		t.Fatal(err)
	}
	const row = `100.0% +408.0 us +204 +2.00 us +1.00 us +1.00 us +52.00 us +7.07 us +ncclAllReduce`
	if want := regexp.MustCompile(row + `\n.*\n188 events`); !want.MatchString(text.String()) {
		t.Errorf("got\n%swant a match for %s", &text, want)
	}
}

// chromeEvents writes a recording with WriteChrome, and reads it back.
func chromeEvents(t *testing.T, recording *Recording) []chromeEvent {
	t.Helper()
	var text bytes.Buffer
	if err := WriteChrome(&text, []*Recording{recording}); err != nil {
		t.Fatal(err)
	}
	var trace struct{ TraceEvents []chromeEvent }
	if err := json.Unmarshal(text.Bytes(), &trace); err != nil {
		t.Fatalf("the trace is not JSON: %v", err)
	}
	return trace.TraceEvents
}

func TestNoTrackHasTheIDOfAnotherOrOfAProcess(t *testing.T) {
	r := Start(8)
	r.addCall(allReduce, 0, 1000)
	recording := r.Stop()
	var text bytes.Buffer
	if err := WriteChrome(&text, []*Recording{recording, recording, recording}); err != nil {
		t.Fatal(err)
	}
	var trace struct{ TraceEvents []chromeEvent }
	if err := json.Unmarshal(text.Bytes(), &trace); err != nil {
		t.Fatal(err)
	}

	ids := map[int]bool{}
	for _, event := range trace.TraceEvents {
		ids[event.Process] = true
		if event.Name == "thread_name" {
			ids[event.Track] = true
		}
	}
	if len(ids) != 6 {
		t.Errorf("three processes with a track each have the ids %v, want six", ids)
	}
}

// crossesEnd reports whether inner starts inside outer, on the same track, and ends outside it.
func crossesEnd(inner, outer *chromeEvent) bool {
	const rounding = 1e-4
	end := outer.Start + outer.Length
	startsInside := outer.Start <= inner.Start && inner.Start < end-rounding
	return inner.Track == outer.Track && startsInside && inner.Start+inner.Length > end+rounding
}

func TestEveryTrackNestsAndEveryCallIsInIt(t *testing.T) {
	r := Start(1 << 16)
	var threads sync.WaitGroup
	for range 4 {
		threads.Go(func() {
			for i := range 500 {
				call := allReduce.Begin()
				EnterPhase([]string{"a", `"b"`}[i/50%2], nil)
				call.End()
				for range 10 {
					streamQuery.Begin().End()
				}
			}
		})
	}
	threads.Wait()
	events := chromeEvents(t, r.Stop())

	calls := map[string]float64{}
	for i, event := range events {
		if merged, isRun := event.Args["calls"].(float64); isRun {
			calls[event.Name] += merged
		} else {
			calls[event.Name]++
		}
		for earlier := range i {
			if crossesEnd(&events[i], &events[earlier]) {
				t.Fatalf("%+v crosses the end of %+v", event, events[earlier])
			}
		}
	}
	for name, want := range map[string]float64{allReduce.Name: 2000, streamQuery.Name: 20000} {
		if calls[name] != want {
			t.Errorf("the trace has %v calls of %s, want %v", calls[name], name, want)
		}
	}
	if len(events) > 8000 {
		t.Errorf("the trace has %d events, want at most 8000, as runs of polls are merged", len(events))
	}
}

func BenchmarkCall(b *testing.B) {
	b.Run("off", func(b *testing.B) {
		for b.Loop() {
			allReduce.Begin().End()
		}
	})
	b.Run("on", func(b *testing.B) {
		recorder := Start(1 << 22)
		defer recorder.Stop()
		for b.Loop() {
			allReduce.Begin().End()
		}
	})
}
