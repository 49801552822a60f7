package soak

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// eightRanks are dealt to four hosts in turn, so that a host's ranks are not neighbours.
func eightRanks() (ranks []result.Rank) {
	for rank := range 8 {
		ranks = append(ranks, result.Rank{Rank: rank, Host: fmt.Sprint("node", rank%4)})
	}
	return ranks
}

// teamPause is what every rank learns when those given have stood still.
func teamPause(length time.Duration, paused []int) pause {
	hosts := placementOf(eightRanks())
	var worst pauseFigures
	for _, rank := range paused {
		for i, figure := range hosts.figures(rank, length) {
			worst[i] = max(worst[i], figure)
		}
	}
	return hosts.pauseOf(worst)
}

func TestWhoIsNamedForStalls(t *testing.T) {
	times := func(n int, paused ...int) [][]int { return slices.Repeat([][]int{paused}, n) }
	for name, c := range map[string]struct {
		stalls  [][]int // the ranks that stood still in each
		seconds int
		want    string
	}{
		"one rank":             {times(6, 5), 1, "warning [node1] [5]"},
		"the first rank":       {times(6, 0), 1, "warning [node0] [0]"},
		"a whole host":         {times(6, 3, 7), 1, "warning [node3] [3 7]"},
		"two hosts in turn":    {slices.Concat(times(6, 1), times(6, 2)), 1, "warning [node1 node2] [1 2]"},
		"one among others":     {slices.Concat(times(6, 2), times(1, 0), times(4)), 1, "warning [node2] [2]"},
		"too few":              {times(2, 5), 1, "warning [] []"},
		"a few of many":        {slices.Concat(times(3, 5), times(20)), 1, "warning [] []"},
		"no one stood still":   {times(6), 1, "warning [] []"},
		"hosts together":       {times(6, 0, 1, 4), 1, "warning [] []"},
		"every host is busy":   {slices.Concat(times(5, 0), times(4, 1), times(3, 2), times(4, 3)), 1, "warning [] []"},
		"much of the time":     {times(6, 5), 10, "error [node1] [5]"},
		"suspended once, long": {times(1, 0, 1, 2, 3), 100, "warning [] []"},
	} {
		stats := newStatistics(Options{Duration: 10 * time.Minute}, eightRanks())
		usual := operation{mixedCase: mixedCase{Case: plan.Series{Ranks: 8}.At(1 << 20)}, timeUS: 1000}
		for range 100 {
			stats.add(usual)
		}
		for _, paused := range c.stalls {
			op := usual
			op.timeUS = float64(c.seconds) * 1e6
			op.pause = teamPause(time.Duration(c.seconds)*time.Second, paused)
			stats.add(op)
		}

		f := judgeStalls(stats.section(10*time.Minute), eightRanks())[0]
		if got := fmt.Sprint(f.Severity, " ", f.Hosts, " ", f.Ranks); got != c.want {
			t.Errorf("%s: got %s, want %s: %s", name, got, c.want, f.Message)
		}
	}
}

func TestAPauseBetweenOperationsIsAStallAndAShortOneExplainsNone(t *testing.T) {
	stats := newStatistics(Options{}, eightRanks())
	for range 10 {
		stats.add(operation{timeUS: 1000})
	}
	stats.add(operation{timeUS: 1000, pause: teamPause(time.Second, []int{6})})
	stats.add(operation{timeUS: 1e6, pause: teamPause(60*time.Millisecond, []int{1})})

	if len(stats.Events) != 2 || !slices.Equal(stats.Events[0].Ranks, []int{6}) || len(stats.Events[1].Ranks) > 0 {
		t.Errorf("the events are %+v, want a stall by rank 6 and one by no one", stats.Events)
	}
}

func TestAProcessThatWaitsHasNotPaused(t *testing.T) {
	now := time.Unix(0, 0)
	watch := newPauseWatch(now)
	wait := func(length time.Duration) {
		for range length / pauseTick {
			now = now.Add(pauseTick)
			watch.tick(now)
		}
	}

	wait(time.Second)
	if got := watch.take(now); got != 0 {
		t.Errorf("after a wait the pause is %v, want none", got)
	}
	now = now.Add(time.Second)
	if got := watch.take(now); got != time.Second {
		t.Errorf("before the first tick after a pause of a second, it is %v", got)
	}
	now = now.Add(100 * time.Millisecond)
	wait(time.Second)
	if got := watch.take(now); got != 0 {
		t.Errorf("a short pause in a long wait gives %v, want none", got)
	}
}
