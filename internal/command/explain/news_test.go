package explain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// ranksAt makes a record of each word, in which "f" is an operation that finished and "w" one that did not.
func ranksAt(words string) (records []*activity.Record) {
	for rank, word := range strings.Fields(words) {
		r := &activity.Record{Rank: rank, Life: activity.Running}
		for _, letter := range word {
			state := map[rune]activity.State{'f': activity.Completed, 'w': activity.Started}[letter]
			r.Operations = append(r.Operations, activity.Operation{State: state})
		}
		records = append(records, r)
	}
	return records
}

func TestAHangHoldsUntilTheJobMoves(t *testing.T) {
	hangOf := func(kind string, ranks []int, waiting ...int) result.Cause {
		return result.Cause{Severity: result.Error, Kind: kind, Ranks: ranks, Waiting: waiting}
	}
	idle, jam := hangOf("never_joined", []int{1}, 0, 2), hangOf("unfinished", nil, 0, 1, 2)
	slow := result.Cause{Severity: result.Error, Kind: "straggler", Ranks: []int{2}, LostSeconds: 1}
	for name, c := range map[string]struct {
		first         result.Cause
		before, after string
		then          []result.Cause
		// want has the kinds that hold, those that are told, and those that have passed.
		want string
	}{
		"its victims abort and go on": {idle, "fw f fw", "fff f fff", nil, "[never_joined] [] []"},
		"its culprit goes on":         {idle, "fw f fw", "fw fw fw", nil, "[] [] [never_joined]"},
		"its kind changes": {
			idle, "fw f fw", "fw f fw", []result.Cause{hangOf("unmatched", []int{1}, 0, 2)}, "[unmatched] [] []",
		},
		"a victim ends first": {
			idle, "fw f fw", "fw f fw", []result.Cause{hangOf("ended", []int{0}, 2)}, "[never_joined] [] []",
		},
		"another fault joins it": {
			idle, "fw f fw", "fw f fw", []result.Cause{idle, slow}, "[never_joined straggler] [straggler] []",
		},
		"its culprit shows":    {jam, "w w w", "w w w", []result.Cause{idle}, "[never_joined] [never_joined] []"},
		"all abort and launch": {jam, "w w w", "fw fw fw", nil, "[unfinished] [] []"},
		"all finish another":   {jam, "w w w", "ffw ff ff", nil, "[] [] [unfinished]"},
	} {
		var found faults
		found.update([]result.Cause{c.first}, ranksAt(c.before), time.Time{})
		fresh, passed := found.update(c.then, ranksAt(c.after), time.Time{})
		if got := fmt.Sprint(kindsOf(found.current), kindsOf(fresh), kindsOf(passed)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		if len(found.past) != len(passed) {
			t.Errorf("%s: the notes are %q", name, found.past)
		}
	}
}

func kindsOf(causes []result.Cause) (kinds []string) {
	for _, cause := range causes {
		kinds = append(kinds, cause.Kind)
	}
	return kinds
}
