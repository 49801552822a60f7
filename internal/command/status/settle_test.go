package status

import (
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/ras/rastest"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// recordOf gives the recording of a rank of the job of counts. The letters are its operations: an all-reduce, a send to
// the next rank or a receive from the one before. Capitals are those that have not finished.
func recordOf(rank int, letters string) *activity.Record {
	record := &activity.Record{
		Source: activity.Recorder, Rank: activity.UnknownRank, Host: "n1", PID: rastest.PID(rank),
		Life: activity.Running, Groups: []activity.Group{{Name: rastest.Hash(0), Size: 3, Place: rank}},
	}
	sequences := map[string]int64{}
	for _, letter := range letters {
		operation := activity.Operation{Name: activity.AllReduce, Bytes: 8, Peer: -1, State: activity.Completed}
		switch letter {
		case 's', 'S':
			operation.Name, operation.Peer = activity.Send, int32(rank+1)%3
		case 'r', 'R':
			operation.Name, operation.Peer = activity.Receive, int32(rank+2)%3
		}
		if letter < 'a' {
			operation.State = activity.Started
		}
		sequences[operation.Name]++
		operation.Sequence = sequences[operation.Name]
		record.Operations = append(record.Operations, operation)
	}
	record.Groups[0].Launched = sequences[activity.AllReduce]
	return record
}

// ranksAt gives the recordings of the first ranks.
func ranksAt(letters ...string) []*activity.Record {
	var records []*activity.Record
	for rank, operations := range letters {
		records = append(records, recordOf(rank, operations))
	}
	return records
}

func changed(records []*activity.Record, change func(*activity.Record)) []*activity.Record {
	for _, record := range records {
		change(record)
	}
	return records
}

func TestRecordingsSettleWhatCountsCannot(t *testing.T) {
	otherJob := func(record *activity.Record) { record.Groups[0].Name = rastest.Hash(9) }
	otherPID := func(record *activity.Record) { record.PID += 50 }
	withGap := func(record *activity.Record) { record.Gaps = []string{"Some ends are reported too early."} }
	launchesOnly := func(record *activity.Record) { record.LaunchesOnly = true }
	// quietFor makes a rank launch once a minute, and then nothing for some time.
	quietFor := func(quiet time.Duration) func(*activity.Record) {
		return func(record *activity.Record) {
			for i := range record.Operations {
				record.Operations[i].Queued = int64(i+1) * int64(time.Minute)
			}
			record.Seen = int64(5*time.Minute + quiet)
		}
	}

	cases := map[string]struct {
		reply         string
		first, second []*activity.Record // a nil second repeats the first
		movement      result.Movement
		basis         result.Basis
		blamed        []int
	}{
		"two ranks send while one waits": {
			reply: counts(1, 1, 2), first: ranksAt("as", "ar", "aA"), second: ranksAt("ass", "arr", "aA"),
			movement: result.Moving, basis: result.ByRecordings,
		},
		"one recorded rank finishes an operation": {
			reply: counts(2, 1, 2), first: ranksAt("aA"), second: ranksAt("aa"),
			movement: result.Moving, basis: result.ByRecordings,
		},
		"all is finished": {
			reply: counts(1, 1, 1), first: ranksAt("a", "a", "a"), movement: result.Idle, basis: result.ByRecordings,
		},
		"the counts differ for good": {
			reply: counts(2, 1, 2), first: ranksAt("aa", "aa", "aa"), movement: result.Idle, basis: result.ByRecordings,
		},
		"two ranks hang": {
			reply: counts(1, 1, 2), first: ranksAt("a", "a", "aA"),
			movement: result.Stuck, basis: result.ByRecordings, blamed: []int{0, 1},
		},
		"a rank that is behind waits for a send": {
			reply: counts(1, 1, 2), first: ranksAt("a", "aR", "aA"),
			movement: result.Stuck, basis: result.ByRecordings, blamed: []int{0},
		},
		"a wait is no longer than usual": {
			reply: counts(5, 4, 5), first: changed(ranksAt("aaaaA", "aaaa", "aaaaA"), quietFor(time.Second)),
			movement: result.Unknown, basis: result.ByRecordings,
		},
		"a wait is far longer than usual": {
			reply: counts(5, 4, 5), first: changed(ranksAt("aaaaA", "aaaa", "aaaaA"), quietFor(time.Hour)),
			movement: result.Stuck, basis: result.ByRecordings, blamed: []int{1},
		},
		"only some ranks are recorded": {
			reply: counts(1, 1, 1), first: ranksAt("a", "a"), movement: result.Unknown, basis: result.ByCounts,
		},
		"the recorder sees no completions": {
			reply: counts(1, 1, 1), first: changed(ranksAt("A", "A", "A"), launchesOnly),
			movement: result.Unknown, basis: result.ByCounts,
		},
		"the recordings may hide a wait": {
			reply: counts(2, 1, 2), first: changed(ranksAt("a", "a", "a"), withGap),
			movement: result.Stuck, basis: result.ByCounts, blamed: []int{1},
		},
		"the recordings assume an end that cannot be": {
			reply: counts(2, 1, 2), first: changed(ranksAt("aa", "a", "aa"), withGap),
			movement: result.Stuck, basis: result.ByRecordings, blamed: []int{1},
		},
		"another job moves": {
			reply: counts(2, 1, 2), first: changed(ranksAt("a"), otherJob), second: changed(ranksAt("aa"), otherJob),
			movement: result.Stuck, basis: result.ByCounts, blamed: []int{1},
		},
		"another process moves": {
			reply: counts(2, 1, 2), first: changed(ranksAt("a"), otherPID), second: changed(ranksAt("aa"), otherPID),
			movement: result.Stuck, basis: result.ByCounts, blamed: []int{1},
		},
		"a rank is silent": {
			reply: counts(1, 1, rastest.Silent), first: ranksAt("as", "ar"), second: ranksAt("ass", "arr"),
			movement: result.Moving, basis: result.ByRecordings, blamed: []int{2},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			recorded := func(look int) []*activity.Record {
				if look > 1 && c.second != nil {
					return slices.Clone(c.second)
				}
				return slices.Clone(c.first)
			}
			got := observe(t, &rastest.Server{Replies: []string{c.reply}}, Options{}, recorded)

			if got.RAS.Movement != c.movement || got.RAS.Basis != c.basis {
				t.Errorf("got %s by %s, want %s by %s:\n%s",
					got.RAS.Movement, got.RAS.Basis, c.movement, c.basis, &got.printed)
			}
			var blamed []int
			for _, finding := range got.Findings {
				blamed = append(blamed, finding.Ranks...)
			}
			slices.Sort(blamed)
			if !slices.Equal(blamed, c.blamed) || got.HasErrors() != (c.blamed != nil) {
				t.Errorf("got the findings %+v, want errors only for ranks %v", got.Findings, c.blamed)
			}
		})
	}
}
