package ras

import (
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/inspect/ras/rastest"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// comm is a communicator of some of the job's ranks, with the number of all-reduces that each has launched.
func comm(members []int, allReduces ...int) rastest.Comm {
	return rastest.Comm{Members: members, AllReduces: allReduces}
}

var (
	two   = []int{0, 1}
	three = []int{0, 1, 2}
	four  = []int{0, 1, 2, 3}
)

// blamed gives the ranks and hosts of all the findings, warnings included.
func (o *observation) blamed() (ranks []int, hosts []string) {
	for _, finding := range o.findings {
		ranks = append(ranks, finding.Ranks...)
		hosts = append(hosts, finding.Hosts...)
	}
	return distinct(ranks), distinct(hosts)
}

func (o *observation) checkAccusesNoOne(t *testing.T) {
	t.Helper()
	if ranks, hosts := o.blamed(); o.hasErrors() || ranks != nil || hosts != nil {
		t.Errorf("got the findings %+v, want no error and no one at fault", o.findings)
	}
}

func TestOnlyTheRootOfTheWaitsIsBlamed(t *testing.T) {
	cases := map[string]struct {
		reply string
		ranks []int
		hosts []string
		says  string
	}{
		"through a second communicator": {
			reply: rastest.Report(comm(four, 6, 6, 5, 5), comm([]int{2, 3}, 9, 8)),
			ranks: []int{3}, hosts: []string{rastest.Host(3)}, says: "rank 3 of the job",
		},
		"through two more communicators": {
			reply: rastest.Report(comm(four), comm(two, 4, 3), comm([]int{1, 2}, 4, 3), comm([]int{2, 3}, 4, 3)),
			ranks: []int{3}, hosts: []string{rastest.Host(3)}, says: "holds up 3 other ranks",
		},
		"with no communicator of all": {
			reply: rastest.Report(comm(two, 4, 3), comm([]int{2, 1}, 2, 2), comm([]int{2, 0}, 8, 7)),
			ranks: []int{1}, hosts: []string{rastest.Host(1)}, says: "rank 1 on " + rastest.Host(1),
		},
		"behind a silent rank": {
			reply: rastest.Report(comm(three, 6, 5, rastest.Silent), comm([]int{1, 2}, 9, rastest.Silent)),
			ranks: []int{2}, hosts: []string{rastest.Host(2)}, says: "no answer from 1 rank",
		},
		"a cycle": {
			reply: rastest.Report(comm(three, 6, 5, 6), comm(two, 8, 9)),
			ranks: two, says: "wait for each other",
		},
		"another collective": {
			reply: rastest.Report(rastest.Comm{Members: three, AllReduces: []int{6, 5, 6}, Broadcasts: []int{0, 1, 0}}),
			ranks: []int{1}, says: "launched other collectives",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			o := observe(t, serve(t, c.reply), false)

			o.checkMovements(t, result.Stuck)
			o.checkPrinted(t, c.says)
			if !o.hasErrors() {
				t.Errorf("got the findings %+v, want an error", o.findings)
			}
			if ranks, hosts := o.blamed(); !slices.Equal(ranks, c.ranks) || !slices.Equal(hosts, c.hosts) {
				t.Errorf("blamed ranks %v and hosts %v, want %v and %v", ranks, hosts, c.ranks, c.hosts)
			}
		})
	}
}

func TestCountsThatAHealthyJobCouldHaveAccuseNoOne(t *testing.T) {
	twoBehind := strings.NewReplacer(
		"2 ranks have launched up to operation 11", "Rank 0 has launched up to operation 11",
		"Rank 1 has launched up to operation 10 -- GPU 0 managed by process 1522 on node 127.0.0.1",
		"2 ranks have launched up to operation 10")
	farBehind := strings.NewReplacer("operation 11", "operation 90000")

	cases := map[string]struct{ reply, says string }{
		"graph replays": {rastest.Report(comm(three, 4, 4, 4)), "graph"},
		"only sends":    {rastest.Report(comm(three)), "sends"},
		"a stage that is done before the others": {
			rastest.Report(comm(four, 5, 5, 5, 6)), "3 ranks at AllReduce 5",
		},
		"a stage whose twin sends to the next": {
			rastest.Report(comm(four), comm(two, 6, 5), comm([]int{1, 3}, 1, 1)), "rank 1 of the job",
		},
		"a lead that no queue could hold": {rastest.Report(comm(three, 90000, 7, 90000)), "graph"},
		"two behind, in text":             {twoBehind.Replace(recorded(t, "2.28-behind-1.txt")), "2 ranks at"},
		"a long lead, in text":            {farBehind.Replace(recorded(t, "2.28-behind-1.txt")), "graph"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			o := observe(t, serve(t, c.reply), false)

			o.checkMovements(t, result.Unknown)
			o.checkAccusesNoOne(t)
			o.checkPrinted(t, c.says)
			o.checkPrinted(t, "ncclrun explain --watch")
		})
	}
}

// watchStop watches a job whose rank 1 is behind by each of the lags in turn while it moves, and which then stops.
func watchStop(t *testing.T, lags ...int) *observation {
	var replies []string
	for step, lag := range lags {
		count := 100 * (step + 1)
		replies = append(replies, rastest.Report(comm(three, count, count-lag, count)))
	}
	replies = append(replies, replies[len(replies)-1])
	return observe(t, clientOf(t, &rastest.Server{Replies: replies, Exits: true}), true)
}

func TestALagThatOutlastedMovementIsNoWait(t *testing.T) {
	o := watchStop(t, 2, 3, 2, 2)

	o.checkMovements(t, result.Moving, result.Moving, result.Moving, result.Unknown)
	o.checkAccusesNoOne(t)
}

func TestALagThatIsNewOrHasGrownIsAWait(t *testing.T) {
	for _, lags := range [][]int{{2, 2, 2, 3}, {1, 0, 1, 1}, {0, 0, 0, 1}} {
		o := watchStop(t, lags...)

		o.checkMovements(t, result.Moving, result.Moving, result.Moving, result.Stuck)
		if ranks, _ := o.blamed(); !slices.Equal(ranks, []int{1}) {
			t.Errorf("lags %v: blamed ranks %v, want rank 1", lags, ranks)
		}
	}
}

func TestAHangIsFoundBesideRanksThatMove(t *testing.T) {
	first := rastest.Report(comm(two, 6, 5), comm([]int{2, 3}, 1, 1))
	second := rastest.Report(comm(two, 6, 5), comm([]int{2, 3}, 2, 2))
	o := observe(t, serve(t, first, second), false)

	o.checkMovements(t, result.Stuck)
	if _, hosts := o.blamed(); !slices.Equal(hosts, []string{rastest.Host(1)}) {
		t.Errorf("blamed the hosts %v, want that of rank 1", hosts)
	}
}

func TestOneGPUOfAProcessCanBeBehind(t *testing.T) {
	oneProcess := strings.NewReplacer(`2.1", "pid": 1001, "nvml_dev": 0`, `2.0", "pid": 1000, "nvml_dev": 1`)
	o := observe(t, serve(t, oneProcess.Replace(rastest.Report(comm(two, 6, 5)))), false)

	o.checkPrinted(t, "1 process,")
	o.checkMovements(t, result.Stuck)
	if ranks, _ := o.blamed(); !slices.Equal(ranks, []int{1}) {
		t.Errorf("blamed ranks %v, want rank 1", ranks)
	}
}
