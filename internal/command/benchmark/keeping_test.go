package benchmark

import (
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestAnEndlessRunKeepsItsLatestRowsAndSamplesWithinBounds(t *testing.T) {
	for samplesEach, cycles := range map[int]int{0: 250_000, 3: 450_000, 10_000: 500, 2 * maxSamples: 4} {
		samples := make([]float64, samplesEach)
		var report result.Report
		var kept keptRows
		for cycle := range cycles {
			kept.makeRoom(&report)
			kept.add(&report, []result.Row{{Cycle: cycle, SamplesUS: samples}})
		}

		held := 0
		for _, row := range report.Results {
			held += len(row.SamplesUS)
		}
		if rows := len(report.Results); rows > maxRows || rows < min(cycles, maxRows/2) {
			t.Errorf("%d of %d rows are kept", rows, cycles)
		}
		if held > maxSamples+samplesEach || held != kept.samples {
			t.Errorf("with %d samples a row, %d are kept and %d are counted", samplesEach, held, kept.samples)
		}
		if last := report.Results[len(report.Results)-1]; len(last.SamplesUS) != samplesEach {
			t.Errorf("the last row has %d samples, want %d", len(last.SamplesUS), samplesEach)
		}
	}
}

func TestProgressIsSavedAsOftenAsItsSizeAndCostAllow(t *testing.T) {
	for _, c := range []struct {
		since, took time.Duration
		large, want bool
	}{
		{since: 5 * time.Second, want: false},
		{since: time.Minute, want: true},
		{since: 2 * time.Second, large: true, want: true},
		{since: 2 * time.Second, took: time.Second, large: true, want: false},
	} {
		schedule := saveSchedule{last: time.Unix(0, 0), took: c.took}
		if got := schedule.isDue(schedule.last.Add(c.since), c.large); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
