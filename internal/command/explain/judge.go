package explain

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/hang"
	"github.com/ncclrun/ncclrun/internal/inspect/joblog"
	"github.com/ncclrun/ncclrun/internal/inspect/pace"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// outcome is all that is to be said of a job.
type outcome struct {
	explanation result.Explanation
	notes       []string
	// hosts has the host of each rank for which it is known, and nodes the scheduler's name for each host that has one.
	hosts map[int]string
	nodes map[string]string
}

// judge chooses the files of one job, and has each judge look at them.
func judge(in *inputs, options Options) (*outcome, error) {
	recordings, notes, err := chooseRecordings(in.recordings, options.Job)
	if err != nil {
		return nil, err
	}
	return judgeChosen(in, recordings, notes, options)
}

// judgeChosen is judge for a caller that has chosen one job's recordings, and given them their ranks.
func judgeChosen(
	in *inputs, recordings []*activity.Record, recordingNotes []string, options Options,
) (*outcome, error) {
	dumps, dumpNotes := chooseDumps(in.dumps)
	if len(recordings)+len(dumps)+len(in.logs) == 0 {
		return nil, errors.New("no file can be used. " + strings.Join(slices.Concat(dumpNotes, in.notes), " "))
	}
	account := joblog.Judge(in.logs)
	recordings, dumps, sourceNotes := keepOneJob(recordings, dumps, account, options.Job != "")

	o := &outcome{hosts: map[int]string{}, nodes: map[string]string{}}
	o.explanation.Files = map[string]int{
		string(activity.Recorder):       len(recordings),
		string(activity.FlightRecorder): len(dumps),
		string(activity.Log):            len(in.logs),
	}
	o.placeRanks(account, recordings, dumps)
	o.notes = slices.Concat(in.notes, recordingNotes, dumpNotes, sourceNotes, account.Notes)

	verdict := judgeWaits(account, options, in.logged, recordings, dumps)
	causes := weigh(verdict.Causes, account)
	o.notes = append(o.notes, verdict.Notes...)

	if timed := firstNonEmpty(recordings, dumps); timed != nil {
		slow := pace.Judge(timed)
		causes = append(causes, slow.Causes...)
		o.notes = append(o.notes, slow.Notes...)
		o.explanation.Traffic = slow.Traffic
	}
	if len(causes) == 0 {
		causes = o.doubtCoverage(in.unusable)
	}
	// This puts the errors before the warnings.
	slices.SortStableFunc(causes, func(a, b result.Cause) int { return cmp.Compare(a.Severity, b.Severity) })
	o.explanation.Causes = causes
	o.complete(recordings, dumps)
	return o, nil
}

func firstNonEmpty(sources ...[]*activity.Record) []*activity.Record {
	for _, records := range sources {
		if len(records) > 0 {
			return records
		}
	}
	return nil
}

// placeRanks finds the job's size and each rank's host, and gives the dumps their hosts.
func (o *outcome) placeRanks(account joblog.Account, recordings, dumps []*activity.Record) {
	maps.Copy(o.hosts, account.Hosts)
	for _, r := range recordings {
		o.hosts[r.Rank] = r.Host
		if r.Node != "" {
			o.nodes[r.Host] = r.Node
		}
	}

	recorded := map[int]bool{}
	for _, r := range slices.Concat(recordings, dumps) {
		r.Host = o.hosts[r.Rank]
		recorded[r.Rank] = true
		o.explanation.Ranks = max(o.explanation.Ranks, r.WorldSize, r.Rank+1)
	}
	o.explanation.Recorded = len(recorded)
	if len(recorded) == 0 {
		o.explanation.Ranks = account.WorldSize
	}
}

// judgeWaits follows the waits in each source, and gives the firmest verdict.
func judgeWaits(
	account joblog.Account, options Options, logged time.Time, recordings, dumps []*activity.Record,
) hang.Verdict {
	limits := hang.Options{Stall: options.Stall, Cancelled: account.Cancelled}
	// After an error of its own, a job is ended in flight. Only victims' reports prove that it stood still first.
	if account.Failed && !account.Conclusive && !account.Restarted && len(account.Causes) > 0 {
		limits.Stopped = account.Causes[0].Kind == joblog.Timeout
		limits.Victims = account.Causes[0].Waiting
	}

	var verdicts []hang.Verdict
	for _, records := range [][]*activity.Record{recordings, dumps, account.Records} {
		if len(records) == 0 {
			continue
		}
		verdict := hang.Judge(records, limits)
		switch records[0].Source {
		case activity.FlightRecorder:
			doubtOldDumps(&verdict, records, logged, limits.Stopped)
		case activity.Log:
			verdict = keepWhatALogAdds(verdict, verdicts)
		}
		verdicts = append(verdicts, verdict)
	}
	if len(verdicts) == 0 {
		return hang.Verdict{}
	}
	best := slices.MaxFunc(verdicts, func(a, b hang.Verdict) int { return firmness(a.Causes) - firmness(b.Causes) })

	// Only dumps have frames, and the program's own names for its groups.
	if len(dumps) > 0 && len(best.Causes) > 0 {
		fromDumps := verdicts[min(len(recordings), 1)].Causes
		if len(fromDumps) > 0 && sameCulprits(fromDumps[0], best.Causes[0]) {
			best.Causes[0] = withDumps(best.Causes[0], fromDumps[0])
		}
	}
	return best
}

// withDumps takes the dumps' account of a fault if it is as firm and of the same kind, and otherwise only their frames.
func withDumps(cause, fromDumps result.Cause) result.Cause {
	if cause.Kind == fromDumps.Kind && cause.Severity == fromDumps.Severity && cause.Inferred == fromDumps.Inferred {
		fromDumps.Waiting = othersAmong(cause.Ranks, cause.Waiting, fromDumps.Waiting)
		return fromDumps
	}
	if len(cause.Frames) == 0 {
		cause.Frames = fromDumps.Frames
	}
	return cause
}

// keepWhatALogAdds drops the verdict on a log's counts if fuller records show its culprit waiting, as in a group of
// which the log says nothing. The log's own lines are its evidence.
func keepWhatALogAdds(verdict hang.Verdict, fuller []hang.Verdict) hang.Verdict {
	if len(verdict.Causes) == 0 {
		return verdict
	}
	cause := &verdict.Causes[0]
	for _, other := range fuller {
		waited := func(rank int) bool { return slices.Contains(other.Causes[0].Waiting, rank) }
		if len(other.Causes) > 0 && slices.ContainsFunc(cause.Ranks, waited) {
			return hang.Verdict{}
		}
	}
	cause.Evidence = nil
	return verdict
}

// The degrees to which the first of some causes says who is at fault.
const (
	noCause = iota
	onlyWarns
	namesNoOne
	infers
	names
)

func firmness(causes []result.Cause) int {
	switch {
	case len(causes) == 0:
		return noCause
	case causes[0].Severity != result.Error:
		return onlyWarns
	case len(causes[0].Ranks) == 0:
		return namesNoOne
	case causes[0].Inferred:
		return infers
	}
	return names
}

func sameCulprits(a, b result.Cause) bool { return len(a.Ranks) > 0 && slices.Equal(a.Ranks, b.Ranks) }
