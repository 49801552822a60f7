package explain

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func ranksOf(records []*activity.Record) string {
	var ranks []int
	for _, r := range records {
		ranks = append(ranks, r.Rank)
	}
	slices.Sort(ranks)
	return fmt.Sprint(ranks)
}

// dumpAt is of a rank that launched so many collectives, for a minute up to a time, and was written at another.
func dumpAt(rank int, launched int64, last, written time.Duration) *activity.Record {
	const day = int64(24 * time.Hour)
	return &activity.Record{
		Rank: rank, WorldSize: 2, Seen: day + int64(written),
		Groups:     []activity.Group{{Name: "0", Launched: launched, Members: []int{0, 1}, Size: 2, Place: rank}},
		Operations: []activity.Operation{{Queued: day + int64(last-time.Minute)}, {Queued: day + int64(last)}},
	}
}

func TestOnlyTheLatestJobsDumpsAreChosen(t *testing.T) {
	const timeout = 10 * time.Minute
	for name, c := range map[string]struct {
		other *activity.Record
		want  string
	}{
		"a step behind":        {other: dumpAt(1, 99, -time.Second, timeout), want: "[0 1]"},
		"an hour old":          {other: dumpAt(1, 500, -time.Hour, timeout-time.Hour), want: "[0]"},
		"an hour old, copied":  {other: dumpAt(1, 500, -time.Hour, timeout), want: "[0]"},
		"a clock that is slow": {other: dumpAt(1, 100, -time.Hour, timeout), want: "[0 1]"},
	} {
		if got, _ := chooseDumps([]*activity.Record{c.other, dumpAt(0, 100, 0, timeout)}); ranksOf(got) != c.want {
			t.Errorf("%s: got ranks %s, want %s", name, ranksOf(got), c.want)
		}
	}
}

func TestGroupsThatShareANameAreKeptApart(t *testing.T) {
	var dumps []*activity.Record
	for rank := range 4 {
		split := activity.Group{Name: "1", Members: []int{rank &^ 1, rank | 1}}
		dumps = append(dumps, &activity.Record{Rank: rank, Groups: []activity.Group{split}})
	}
	settleGroups(dumps)
	name := func(rank int) string { return dumps[rank].Groups[0].Name }
	if name(0) != name(1) || name(2) != name(3) || name(0) == name(2) {
		t.Errorf("the names are %q", []string{name(0), name(1), name(2), name(3)})
	}
}

// recordedJob has a record for each rank given, all in one communicator.
func recordedJob(id string, seen int64, life activity.Life, ranks ...int) (records []*activity.Record) {
	for place, rank := range ranks {
		records = append(records, &activity.Record{
			Job: id, Rank: rank, PID: place, Began: seen, Seen: seen, Life: life,
			Groups: []activity.Group{{Name: fmt.Sprint(seen), Size: len(ranks), Place: place}},
		})
	}
	return records
}

func TestOneRecordedJobIsChosen(t *testing.T) {
	old, latest := recordedJob("71", 1, activity.Died, 0, 1, 2), recordedJob("7", 2, activity.Died, 0, 1)
	for name, c := range map[string]struct {
		records      []*activity.Record
		wanted, want string
	}{
		"the latest":    {records: slices.Concat(old, latest), want: "[0 1]"},
		"by its id":     {records: slices.Concat(old, latest), wanted: "71", want: "[0 1 2]"},
		"one that runs": {records: slices.Concat(latest, recordedJob("", 1, activity.Running, 0)), want: "[0]"},
		"copies":        {records: slices.Concat(latest, latest), want: "[0 1]"},
		"two runs with one id": {
			records: slices.Concat(latest, recordedJob("7", 1, activity.Died, 0, 1, 2)), want: "[0 1]",
		},
		"parts with no common communicator": {
			records: slices.Concat(latest, recordedJob("7", 1, activity.Died, 2, 3)), want: "[0 1 2 3]",
		},
		"one task that started several": {records: recordedJob("", 1, activity.Died, 0, 0, 0), want: "[0 1 2]"},
	} {
		if got, _, err := chooseRecordings(c.records, c.wanted); err != nil || ranksOf(got) != c.want {
			t.Errorf("%s: got ranks %s and %v, want %s", name, ranksOf(got), err, c.want)
		}
	}
	if _, _, err := chooseRecordings(latest, "8"); err == nil || !strings.Contains(err.Error(), "are of: 7") {
		t.Errorf("an unknown id gave %v", err)
	}
}

func TestAHostIsBlamedOnlyIfItWasLostAsTheJobStopped(t *testing.T) {
	for name, c := range map[string]struct {
		lost lostHost
		want int
	}{
		"together":          {lost: lostHost{at: time.Now(), ranks: []int{2, 3}}, want: 1},
		"long before":       {lost: lostHost{at: time.Now().Add(-time.Hour), ranks: []int{2, 3}}},
		"after":             {lost: lostHost{at: time.Now(), ranks: []int{2, 3}, isInnocent: true}},
		"with other ranks":  {lost: lostHost{at: time.Now(), ranks: []int{4, 5}}},
		"with some of them": {lost: lostHost{at: time.Now(), ranks: []int{3}}},
	} {
		o := new(outcome)
		o.explanation.Causes = []result.Cause{{Suspects: []int{2, 3}}}
		c.lost.host = "gpu1"
		lostHosts{&c.lost}.account(o, Options{Stall: time.Minute})
		if got := o.explanation.Causes[0].Finding().Hosts; len(got) != c.want {
			t.Errorf("%s: the hosts at fault are %v, want %d", name, got, c.want)
		}
	}
}

func TestTrimmingKeepsWhatIsUnfinished(t *testing.T) {
	r := &activity.Record{Operations: slices.Repeat([]activity.Operation{{State: activity.Completed}}, 10), Dropped: 5}
	r.Operations[4].State = activity.Started
	if trim(r, 2); len(r.Operations) != 7 || r.Dropped != 8 || r.Operations[1].State != activity.Started {
		t.Errorf("%d operations are left, and %d dropped", len(r.Operations), r.Dropped)
	}
}
