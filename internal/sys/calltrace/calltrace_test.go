package calltrace

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"testing"
)

var work, poll = &Symbol{"NCCL", "ncclAllReduce"}, &Symbol{"CUDA", "cuStreamQuery"}

func TestTheSummaryStaysExactWhenEventsAreDropped(t *testing.T) {
	r := Start(8)
	for range 100 {
		r.called(work, 0, 1000)
	}
	for range 2 {
		r.called(work, 0, 52_000)
	}
	var text strings.Builder
	recording := r.Stop()
	if err := WriteSummary(&text, []*Recording{recording, nil, recording}); err != nil || len(recording.Events) != 8 ||
		!regexp.MustCompile(`100.0% +408.0 us +204 +2.00 us +1.00 us +1.00 us +52.00 us +7.07 us +ncclAllReduce\n.*\n188 events`).MatchString(text.String()) {
		t.Errorf("%v\n%s", err, &text)
	}
}

func TestEveryTrackNestsAndEveryCallIsInIt(t *testing.T) {
	r := Start(1 << 16)
	var threads sync.WaitGroup
	for range 4 {
		threads.Go(func() {
			for i := range 500 {
				call := work.Begin()
				EnterPhase([]string{"a", `"b"`}[i/50%2], nil)
				call.End()
				for range 10 {
					poll.Begin().End()
				}
			}
		})
	}
	threads.Wait()
	var text strings.Builder
	var trace struct{ TraceEvents []chromeEvent }
	if err := WriteChrome(&text, []*Recording{r.Stop()}); err != nil || json.Unmarshal([]byte(text.String()), &trace) != nil {
		t.Fatal(err)
	}
	calls := map[string]float64{}
	for i, a := range trace.TraceEvents {
		n, isRun := a.Args["calls"].(float64)
		if calls[a.Name] += n; !isRun {
			calls[a.Name]++
		}
		for _, b := range trace.TraceEvents[:i] {
			if b.Start > a.Start {
				continue
			}
			if end := b.Start + b.Length; a.Track == b.Track && a.Start < end-1e-4 && a.Start+a.Length > end+1e-4 {
				t.Fatalf("%+v crosses the end of %+v", a, b)
			}
		}
	}
	if calls[work.Name] != 2000 || calls[poll.Name] != 20000 || len(trace.TraceEvents) > 8000 {
		t.Errorf("%v in %d events", calls, len(trace.TraceEvents))
	}
}

func BenchmarkCall(b *testing.B) {
	b.Run("off", func(b *testing.B) {
		for b.Loop() {
			work.Begin().End()
		}
	})
	b.Run("on", func(b *testing.B) {
		defer Start(1 << 22).Stop()
		for b.Loop() {
			work.Begin().End()
		}
	})
}
