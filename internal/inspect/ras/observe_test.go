package ras

import (
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/inspect/ras/rastest"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// observation is what a call of Observe came to.
type observation struct {
	movements []result.Movement // of each look that was recorded
	findings  []result.Finding  // of the last
	printed   strings.Builder
	ended     bool
}

func observe(t *testing.T, client *Client, watch bool) *observation {
	t.Helper()
	o := &observation{}
	ended, err := client.Observe(t.Context(), 0, watch, func(look *Look, findings []result.Finding) {
		if findings == nil {
			t.Error("the findings are nil, which JSON would show as null")
		}
		o.movements = append(o.movements, look.Movement)
		o.findings = findings
		Print(&o.printed, look, findings)
	})
	if err != nil {
		t.Fatal(err)
	}
	o.ended = ended
	return o
}

func (o *observation) hasErrors() bool { return (&result.Report{Findings: o.findings}).HasErrors() }

func (o *observation) checkMovements(t *testing.T, want ...result.Movement) {
	t.Helper()
	if !slices.Equal(o.movements, want) {
		t.Errorf("got the movements %v, want %v:\n%s", o.movements, want, &o.printed)
	}
}

func (o *observation) checkPrinted(t *testing.T, part string) {
	t.Helper()
	if !strings.Contains(o.printed.String(), part) {
		t.Errorf("there is no %q in:\n%s", part, &o.printed)
	}
}

func TestRecordedJobs(t *testing.T) {
	cases := []struct {
		first    string
		second   string          // "" repeats the first
		movement result.Movement // "" allows any
		blamed   []int
		says     string
	}{
		{
			first: "2.32-moving-1.json", second: "2.32-moving-2.json", movement: result.Moving,
			says: "NCCL 2.32.3, 1 node, 3 processes, 3 GPUs",
		},
		{first: "2.32-moving-1.json", movement: result.Unknown, says: "UNKNOWN"},
		{first: "2.32-moving-1.txt", second: "2.32-moving-2.txt", movement: result.Unknown, says: "RUNNING"},
		{
			first: "2.32-behind-1.json", movement: result.Stuck, blamed: []int{1},
			says: "1 rank at AllReduce 10, others at up to 11",
		},
		{first: "2.32-behind-1.txt", movement: result.Stuck, blamed: []int{1}, says: "MISMATCH"},
		{first: "2.28-behind-1.txt", movement: result.Stuck, blamed: []int{1}, says: "NCCL 2.28.3"},
		{
			first: "2.32-stopped-1.json", movement: result.Stuck, blamed: []int{2},
			says: "no answer from 1 rank: rank 2 on 127.0.0.1 (pid 980",
		},
		{first: "2.32-stopped-1.txt", blamed: []int{2}, says: "INCOMPLETE"},
		{first: "2.28-stopped-1.txt", blamed: []int{2}, says: "TIMEOUT"},
	}

	for _, c := range cases {
		t.Run(c.first+c.second, func(t *testing.T) {
			replies := []string{recorded(t, c.first)}
			if c.second != "" {
				replies = append(replies, recorded(t, c.second))
			}
			o := observe(t, serve(t, replies...), false)

			o.checkPrinted(t, c.says)
			if c.movement != "" {
				o.checkMovements(t, c.movement)
			}

			var blamed []int
			for _, finding := range o.findings {
				blamed = append(blamed, finding.Ranks...)
			}
			if !slices.Equal(blamed, c.blamed) {
				t.Errorf("blamed ranks %v, want %v", blamed, c.blamed)
			}
			if want := c.blamed != nil; o.hasErrors() != want {
				t.Errorf("has errors: got %v, want %v: %+v", o.hasErrors(), want, o.findings)
			}
		})
	}
}

func TestDifferingCountsThatMoveAreNotStuck(t *testing.T) {
	advance := strings.NewReplacer(`"AllReduce": 1`, `"AllReduce": 2`, "operation 1", "operation 2")
	for _, name := range []string{"2.32-behind-1.json", "2.28-behind-1.txt"} {
		t.Run(name, func(t *testing.T) {
			first := recorded(t, name)
			o := observe(t, serve(t, first, advance.Replace(first)), false)

			o.checkMovements(t, result.Moving)
			if o.hasErrors() {
				t.Errorf("got the errors %+v, want none", o.findings)
			}
		})
	}
}

func TestAWatchEndsWithTheJob(t *testing.T) {
	first := recorded(t, "2.32-moving-1.json")
	second := recorded(t, "2.32-moving-2.json")
	job := &rastest.Server{Replies: []string{first, second, second}, Exits: true}

	o := observe(t, clientOf(t, job), true)

	o.checkMovements(t, result.Moving, result.Unknown)
	o.checkPrinted(t, "MOVING")
	o.checkPrinted(t, "UNKNOWN")
	if !o.ended {
		t.Error("the end of the job was not reported")
	}
}

func TestAJobThatEndsAfterOneLookHasThatRecorded(t *testing.T) {
	job := &rastest.Server{Replies: []string{recorded(t, "2.32-moving-1.json")}, Exits: true}

	o := observe(t, clientOf(t, job), false)

	o.checkMovements(t, result.Unknown)
	if !o.ended {
		t.Error("the end of the job was not reported")
	}
}
