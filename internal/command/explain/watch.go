package explain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/format/prometheus"
	"github.com/ncclrun/ncclrun/internal/format/table"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// operationsPerLook bounds what all hosts send for one look, down to leastKept operations for each rank.
	operationsPerLook   = 1 << 20
	leastKept, mostKept = 128, 2048
)

// Watch follows a running job by its recordings, until that ends. Every process calls it, and reads its host's files.
func Watch(j *job.Job, options Options, screen *table.Table) error {
	lead := func(ctx context.Context, c *job.Coordinator[request, sighting]) error {
		w := &watcher{job: j, coordinator: c, options: options, screen: screen, held: map[int][]*activity.Record{}}
		return w.run(ctx)
	}
	serve := func(_ context.Context, r request) sighting { return look(options.Paths, r) }
	return job.Coordinate(j, lead, serve)
}

// watcher is the coordinator's side of a watch.
type watcher struct {
	job         *job.Job
	coordinator *job.Coordinator[request, sighting]
	options     Options
	screen      *table.Table

	// held has the latest records from each process that is asked.
	held map[int][]*activity.Record
	lost lostHosts
	// watched are the records of the job as of the last look. There are none until one has been seen to run.
	watched []*activity.Record
	faults  faults
}

func (w *watcher) run(ctx context.Context) error {
	w.job.Print(func() {
		w.screen.Event(time.Now(), "Looking for a running job's recordings in "+human.List(w.options.Paths)+".")
	})
	for {
		next := time.After(w.options.Interval)
		isOver, err := w.lookOnce(ctx)
		if err != nil {
			return err
		}
		if isOver {
			return w.lost.failIfUnseen(w.job.Snapshot())
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-next:
		}
	}
}

func (w *watcher) lookOnce(ctx context.Context) (isOver bool, err error) {
	in, err := w.gather(ctx)
	if err != nil {
		return false, err
	}
	recordings, notes := numberRanks(w.follow(in.recordings))
	switch {
	case len(recordings) > 0:
	case len(w.watched) == 0:
		return false, nil
	case len(w.lost) > 0:
		return true, nil
	default:
		return false, errors.New("the job's recordings were removed while it ran")
	}

	o, err := judgeChosen(in, recordings, notes, w.options)
	if err != nil {
		return false, err
	}
	if isStarting(recordings, w.options.Stall) {
		isIncomplete := func(c result.Cause) bool { return c.Kind == incomplete }
		o.explanation.Causes = slices.DeleteFunc(o.explanation.Causes, isIncomplete)
	}
	w.lost.account(o, w.options)
	w.show(o, recordings)
	o.notes = append(o.notes, w.faults.past...)
	w.job.Record(o.fill)

	report := w.job.Snapshot()
	w.keepMetrics(report)
	return !slices.ContainsFunc(recordings, isRunning) || w.options.StopOnFault && report.HasErrors(), nil
}

// isStarting reports whether a rank has only just made its record, so that those of others may be yet to come.
func isStarting(recordings []*activity.Record, within time.Duration) bool {
	return slices.ContainsFunc(recordings, func(r *activity.Record) bool {
		return isRunning(r) && time.Duration(r.Seen-r.Began) < within
	})
}

// gather asks one process on each host for its records. Those of a host that is lost are dropped, being out of date.
func (w *watcher) gather(ctx context.Context) (*inputs, error) {
	const ranksPerHost = 8
	live := w.coordinator.Live()
	keep := min(max(operationsPerLook/(ranksPerHost*len(live)), leastKept), mostKept)

	requests := map[int]request{}
	asked := map[hosthash.Host]bool{}
	for _, member := range live {
		if host := w.coordinator.Host(member); !asked[host] {
			asked[host] = true
			requests[member] = request{Keep: keep, Have: endedPaths(w.held[member])}
		}
	}
	sightings, err := w.coordinator.Call(ctx, requests)
	if err != nil {
		return nil, err
	}

	in := new(inputs)
	for _, member := range w.job.World.Members() {
		host := w.coordinator.Host(member).ShortName()
		if w.coordinator.IsLost(member) {
			// A process that is killed closes its connections, which shows that its host still works.
			isInnocent := !w.coordinator.FellSilent(member) || slices.ContainsFunc(w.faults.current, isAHang)
			w.lost.add(host, w.held[member], w.watched, isInnocent)
			delete(w.held, member)
		}
		s, answered := sightings[member]
		if !answered {
			continue
		}
		fresh, err := s.decode()
		if err != nil {
			return nil, fmt.Errorf("reading the records from %s: %w", host, err)
		}
		if s.Problem != "" && len(in.notes) == 0 {
			in.notes = append(in.notes, fmt.Sprintf("On %s, %s.", host, s.Problem))
		}
		w.held[member] = append(slices.DeleteFunc(w.held[member], isRunning), fresh...)
		in.recordings = append(in.recordings, w.held[member]...)
	}
	return in, nil
}

func endedPaths(records []*activity.Record) (paths []string) {
	for _, r := range records {
		if !isRunning(r) {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

// follow gives the records of the job that is watched, or of one that runs if none is watched yet.
func (w *watcher) follow(records []*activity.Record) []*activity.Record {
	if len(w.watched) == 0 {
		chosen, _, _ := chooseRecordings(records, w.options.Job) // The job that is asked for may not have started.
		if !slices.ContainsFunc(chosen, isRunning) {
			return nil
		}
		w.watched = chosen
		w.job.Print(func() { w.screen.Event(time.Now(), "Watching "+describeJob(chosen)+".") })
	}

	known := map[process]bool{}
	for _, r := range w.watched {
		known[processOf(r)] = true
	}
	for _, ofJob := range splitIntoJobs(records) {
		if slices.ContainsFunc(ofJob, func(r *activity.Record) bool { return known[processOf(r)] }) {
			w.watched = ofJob
			return ofJob
		}
	}
	return nil
}

func describeJob(records []*activity.Record) string {
	name := "a job"
	if id := records[0].Job; id != "" {
		name = "job " + id
	}
	return fmt.Sprintf("%s, of which %s recorded so far", name, human.Count(len(records), "rank"))
}

// show prints what is new since the last look, and puts in the outcome a hang that still holds.
func (w *watcher) show(o *outcome, recordings []*activity.Record) {
	now := time.Now()
	fresh, passed := w.faults.update(o.explanation.Causes, recordings, now)
	o.explanation.Causes = w.faults.current
	if len(fresh)+len(passed) == 0 {
		return
	}
	w.job.Print(func() {
		for _, cause := range passed {
			w.screen.Event(now, "That has passed: "+cause.Summary+".")
		}
		if len(fresh) > 0 {
			w.screen.Event(now, "")
			w.screen.Causes(fresh)
		}
	})
}

// keepMetrics writes the report as if the watch ended now. A file that cannot be written does not end it.
func (w *watcher) keepMetrics(report *result.Report) {
	if w.options.MetricsPath == "" || outfile.IsStream(w.options.MetricsPath) {
		return
	}
	report.Finished = time.Now()
	report.Status = result.OK
	if report.HasErrors() {
		report.Status = result.Failed
		report.ExitCode = int(exit.BadVerdict)
	}
	err := outfile.Write(w.options.MetricsPath, func(out io.Writer) error { return prometheus.Write(out, report) })
	if err != nil {
		w.job.Log.Warn().Msg(err.Error())
	}
}
