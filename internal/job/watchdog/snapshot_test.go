package watchdog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// snapshotOf has six processes, two on each host.
func snapshotOf(states map[int]State) snapshot {
	return newSnapshot(states, []int{0, 1, 2, 3, 4, 5}, func(process int) []result.Rank {
		return []result.Rank{{Rank: process, Host: fmt.Sprint("node", process/2)}}
	})
}

func TestAStallBlamesThoseAtFault(t *testing.T) {
	const silent = 0
	for _, c := range []struct {
		steps [6]uint64
		want  []int
		says  string
	}{
		{[6]uint64{5, 5, silent, 4, 5, 6}, []int{2}, "did not answer"},
		{[6]uint64{5, 5, 5, 4, 5, 6}, []int{3}, "fell behind"},
		{[6]uint64{5, 5, 5, 5, 5, 5}, nil, "none can be named"},
		{[6]uint64{5, 5, silent, silent, silent, silent}, []int{0, 1}, "can reach no other host"},
		{[6]uint64{5, silent, silent, silent, silent, silent}, []int{1, 2, 3, 4, 5}, "did not answer"},
	} {
		states := map[int]State{}
		for process, step := range c.steps {
			if step != silent {
				states[process] = State{Step: step, Phase: "collective"}
			}
		}
		finding := snapshotOf(states).stall(time.Second)
		if !slices.Equal(finding.Ranks, c.want) {
			t.Errorf("steps %v: blamed ranks %v, want %v", c.steps, finding.Ranks, c.want)
		}
		if !strings.Contains(finding.Message, c.says) {
			t.Errorf("steps %v: the message %q lacks %q", c.steps, finding.Message, c.says)
		}
	}
}

func TestThoseThatStandAsideShowNoOneToBeBehind(t *testing.T) {
	working, finished, aside := State{Step: 5}, State{Step: 6}, State{Step: 6, Aside: true}
	for _, c := range []struct {
		states [6]State
		want   []int
	}{
		{[6]State{working, working, working, aside, aside, aside}, nil},
		{[6]State{working, finished, working, aside, aside, aside}, []int{0, 2}},
		{[6]State{working, aside, aside, aside, aside, aside}, []int{0}},
	} {
		finding := snapshotOf(maps.Collect(slices.All(c.states[:]))).stall(time.Second)
		if !slices.Equal(finding.Ranks, c.want) {
			t.Errorf("states %+v: blamed ranks %v, want %v", c.states, finding.Ranks, c.want)
		}
	}
}

func TestThoseThatLostAPeerAreNotBlamed(t *testing.T) {
	lost := State{Failure: &Failure{Code: exit.NCCL, Message: "connection closed"}}
	code, findings := snapshotOf(map[int]State{0: {}, 1: lost, 3: lost, 4: {}, 5: {}}).failures()
	if code != exit.NCCL {
		t.Errorf("the exit code is %d, want %d", code, exit.NCCL)
	}
	if len(findings) != 2 {
		t.Fatalf("want a finding for the silent rank and one for the error, got %+v", findings)
	}
	if !slices.Equal(findings[0].Ranks, []int{2}) {
		t.Errorf("the silence is blamed on ranks %v, want [2]", findings[0].Ranks)
	}
	if findings[1].Ranks != nil {
		t.Errorf("the error is blamed on ranks %v, want none", findings[1].Ranks)
	}
}

func TestCtrlCPutsNoHostAtFault(t *testing.T) {
	ctrlC := State{Failure: &Failure{Code: 130, Message: "interrupted"}}
	terminated := State{Failure: &Failure{Code: 143, Message: "told to stop"}}
	_, findings := snapshotOf(map[int]State{0: {}, 1: terminated, 3: ctrlC, 4: {}, 5: {}}).failures()
	if report := (result.Report{Findings: findings}); len(findings) != 3 || report.Culprits() != nil {
		t.Errorf("want a finding for the silent rank and for each signal, with no host at fault, got %+v", findings)
	}
}

func TestManyDifferentErrorsAreCounted(t *testing.T) {
	states := map[int]State{}
	for process := range 6 {
		states[process] = State{Failure: &Failure{Code: exit.CUDA, Message: fmt.Sprint("error ", process)}}
	}
	_, findings := snapshotOf(states).failures()
	if len(findings) != MaxFailures {
		t.Fatalf("got %d findings, want %d", len(findings), MaxFailures)
	}
	const want = "error 2\nOther ranks had 3 different errors more."
	if got := findings[MaxFailures-1].Message; !strings.HasSuffix(got, want) {
		t.Errorf("the last message is %q, want it to end in %q", got, want)
	}
}
