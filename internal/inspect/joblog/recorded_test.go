package joblog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// outcome is what the tests compare of an Account. It describes the first cause.
type outcome struct {
	Kind       string
	Conclusive bool
	Cancelled  bool
	Ranks      []int
	RanOn      []string
	// Blamed are the hosts that would be excluded.
	Blamed  []string
	Waiting []int
}

func outcomeOf(a Account) outcome {
	o := outcome{Conclusive: a.Conclusive, Cancelled: a.Cancelled}
	if len(a.Causes) > 0 {
		cause := a.Causes[0]
		o.Kind = cause.Kind
		o.Ranks = cause.Ranks
		o.RanOn = cause.RanOn
		o.Blamed = cause.Finding().Hosts
		o.Waiting = cause.Waiting
	}
	return o
}

// wordsOf joins all that an Account says.
func wordsOf(a Account) string {
	words := a.Notes
	for _, cause := range a.Causes {
		words = append(append(words, cause.Summary, cause.Fix), cause.Evidence...)
	}
	return strings.Join(words, "\n")
}

// check compares an Account with what is wanted of it, and looks for some words in it.
func check(t *testing.T, a Account, want outcome, words ...string) {
	t.Helper()
	if diff := cmp.Diff(want, outcomeOf(a), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the outcome differs (-want +got):\n%s\nIt says:\n%s", diff, wordsOf(a))
	}
	if a.Failed != (want.Kind != "") {
		t.Errorf("Failed is %t with the cause %q", a.Failed, want.Kind)
	}
	for _, word := range words {
		if !strings.Contains(wordsOf(a), word) {
			t.Errorf("it does not say %q:\n%s", word, wordsOf(a))
		}
	}
}

func recording(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".log"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var recordings = []struct {
	name  string
	want  outcome
	words []string
}{
	{name: "torchrun-healthy"},
	{
		name: "torchrun-exception",
		want: outcome{
			Kind: Exception, Conclusive: true, Ranks: []int{2}, RanOn: []string{"node1"}, Waiting: []int{0, 1},
		},
		words: []string{"rank 2 on node1 raised ValueError: sample 2 has no label"},
	},
	{
		name:  "torchrun-killed",
		want:  outcome{Kind: Killed, Conclusive: true, Ranks: []int{2}, RanOn: []string{"node1"}, Waiting: []int{0, 1}},
		words: []string{"rank 2 on node1 ended on SIGKILL"},
	},
	{
		// torchrun gives rank 0, which only waited, as the root cause.
		name:  "torchrun-timeout",
		want:  outcome{Kind: Timeout, Waiting: []int{0, 1}},
		words: []string{"Rank 2 reported no timeout.", "docs/recorder.md"},
	},
	{
		name:  "torchrun-restart",
		want:  outcome{Kind: Exception, Conclusive: true, Ranks: []int{1}, Waiting: []int{0}},
		words: []string{"may have restarted its workers"},
	},
	{
		name: "srun-label-killed",
		want: outcome{Kind: Killed, Conclusive: true, Ranks: []int{2}, RanOn: []string{"node2"}, Waiting: []int{0, 1}},
	},
	{
		name: "srun-torchrun-killed",
		want: outcome{
			Kind: Killed, Conclusive: true, Ranks: []int{3}, RanOn: []string{"node2"}, Waiting: []int{0, 1, 2},
		},
	},
	{name: "srun-cancelled", want: outcome{Cancelled: true}, words: []string{"CANCELLED AT"}},
	{
		name: "srun-node-failure",
		want: outcome{Kind: Hardware, Conclusive: true, RanOn: []string{"node2"}, Blamed: []string{"node2"}},
	},
	{name: "mpirun-killed", want: outcome{Kind: Killed, Conclusive: true, Ranks: []int{1}, Waiting: []int{0}}},
}

func TestRecordedLogs(t *testing.T) {
	for _, c := range recordings {
		t.Run(c.name, func(t *testing.T) {
			log, err := Read(filepath.Join("testdata", c.name+".log"))
			if err != nil {
				t.Fatal(err)
			}
			if !log.IsOfAJob() {
				t.Error("it is not taken for a job's log")
			}
			first := Judge([]*Log{log})
			check(t, first, c.want, c.words...)
			if diff := cmp.Diff(first, Judge([]*Log{log})); diff != "" {
				t.Errorf("a second judgement differs:\n%s", diff)
			}
		})
	}
}

func TestAnExceptionHasItsLineAndFrames(t *testing.T) {
	text := recording(t, "torchrun-exception")
	cause := judgeTexts(t, text).Causes[0]

	before, _, _ := strings.Cut(text, "]: ValueError")
	wantLine(t, cause.Evidence[0], strings.Count(before, "\n")+1)
	want := []result.Frame{
		{Function: "load_batch", File: "/job/train.py", Line: 6},
		{Function: "main", File: "/job/train.py", Line: 17},
		{Function: "<module>", File: "/job/train.py", Line: 30},
	}
	if diff := cmp.Diff(want, cause.Frames); diff != "" {
		t.Errorf("the frames differ (-want +got):\n%s", diff)
	}
}

func TestTheSummariesPlaceTheRanks(t *testing.T) {
	a := judgeTexts(t, recording(t, "srun-torchrun-killed"))
	want := map[int]string{0: "node1", 1: "node1", 2: "node2", 3: "node2"}
	if diff := cmp.Diff(want, a.Hosts); diff != "" || a.WorldSize != 4 {
		t.Errorf("got %d ranks, want 4; the hosts differ by (-want +got):\n%s", a.WorldSize, diff)
	}
}
