package benchmark

import (
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// An endless run keeps at most this many rows, and this many times of single iterations. It then drops the older half.
const (
	maxRows    = 200_000
	maxSamples = 1 << 19
)

// keptRows counts what the report's rows hold.
type keptRows struct {
	rows, samples int
	// stripped counts the first rows, which have lost their samples.
	stripped int
}

func (k *keptRows) add(report *result.Report, rows []result.Row) {
	report.Results = append(report.Results, rows...)
	k.rows = len(report.Results)
	for _, row := range rows {
		k.samples += len(row.SamplesUS)
	}
}

// makeRoom drops the older rows or samples, if there are too many.
func (k *keptRows) makeRoom(report *result.Report) {
	if k.samples > maxSamples {
		for k.samples > maxSamples/2 {
			k.stripNext(report)
		}
		report.Note("The run has no end, so only its latest rows keep the time of each iteration.")
	}
	if len(report.Results) >= maxRows {
		const dropped = maxRows / 2
		for k.stripped < dropped {
			k.stripNext(report)
		}
		report.Results = slices.Delete(report.Results, 0, dropped)
		k.stripped -= dropped
		report.Note("The run has no end, so only its latest rows are kept.")
	}
}

func (k *keptRows) stripNext(report *result.Report) {
	row := &report.Results[k.stripped]
	k.samples -= len(row.SamplesUS)
	row.SamplesUS = nil
	k.stripped++
}

// isLarge reports whether saving the rows could outlast the quarter of a second that some launchers allow at the end.
func (k *keptRows) isLarge() bool { return k.rows > 5000 || k.samples > 100_000 }

// saveSchedule says when to save the rows so far, in case the process is killed before it can save them all.
type saveSchedule struct {
	// last is when the last save ended, and took is how long it lasted.
	last time.Time
	took time.Duration
}

// isDue keeps saving to about a tenth of the run's time, and spares a short run any.
func (s saveSchedule) isDue(now time.Time, large bool) bool {
	interval := 30 * time.Second
	if large {
		interval = time.Second
	}
	return now.Sub(s.last) >= max(interval, 10*s.took)
}

// saveIfDue is called between sizes, while nothing is timed.
func (r *runner) saveIfDue() {
	if started := time.Now(); r.saves.isDue(started, r.kept.isLarge()) {
		r.Job.SaveProgress()
		r.saves = saveSchedule{last: time.Now(), took: time.Since(started)}
	}
}
