package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/hang"
	"github.com/ncclrun/ncclrun/internal/inspect/joblog"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// afterDumps is for how long a job may go on writing its log after it has written its dumps.
const afterDumps = 10 * time.Minute

// keepOneJob drops the recordings or the dumps, if they are of different jobs. A job that is healthy or is killed
// writes no dumps, so those in its folder are often an earlier one's.
func keepOneJob(
	recordings, dumps []*activity.Record, account joblog.Account, jobIsGiven bool,
) (keptRecordings, keptDumps []*activity.Record, notes []string) {
	if len(dumps) == 0 {
		return recordings, nil, nil
	}
	latest := dumps[0] // chooseDumps puts it first.
	if latest.WorldSize > 0 && account.WorldSize > latest.WorldSize {
		return recordings, nil, []string{"The dumps were left out, since they are of a smaller job than the log."}
	}
	if len(recordings) == 0 {
		return nil, dumps, nil
	}

	// A rank's two files share its host's clock, unless it has moved.
	dumped := lastLaunch(latest)
	began := recordings[0].Began - clockSlack
	if i := slices.IndexFunc(recordings, func(r *activity.Record) bool { return r.Rank == latest.Rank }); i >= 0 {
		began = recordings[i].Began - int64(time.Second)
	}
	isLater := dumped > lastSeen(recordings)+clockSlack
	switch {
	case dumped != 0 && dumped < began, isLater && jobIsGiven:
		return recordings, nil, []string{"The dumps were left out, since they are of another job than the recordings."}
	case isLater:
		return nil, dumps, []string{"The recordings were left out, since they are of an earlier job than the dumps."}
	}
	return recordings, dumps, nil
}

// doubtOldDumps dates what the dumps show. It makes warnings of their causes if the log went on long after them, and
// shows no timeout that would have had them written.
func doubtOldDumps(verdict *hang.Verdict, dumps []*activity.Record, logged time.Time, timedOut bool) {
	launched := lastLaunch(dumps[0])
	if len(verdict.Causes) == 0 || launched == 0 {
		return
	}
	verdict.Notes = append(verdict.Notes,
		"The dumps' last operation was launched at "+time.Unix(0, launched).Format(time.DateTime+" MST")+".")

	written := time.Unix(0, max(launched, lastSeen(dumps)))
	if timedOut || logged.Sub(written) < afterDumps {
		return
	}
	for i := range verdict.Causes {
		cause := &verdict.Causes[i]
		cause.Severity = result.Warning
		cause.Summary = "in dumps that may be an earlier job's, " + cause.Summary
	}
	verdict.Notes = append(verdict.Notes, fmt.Sprintf(
		"The log was written %v after the dumps, and has no timeout. To judge the dumps alone, leave it out.",
		logged.Sub(written).Round(time.Minute)))
}
