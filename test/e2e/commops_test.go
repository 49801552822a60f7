package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// everyCommOpOnFour is the rows of a default run on four ranks.
const everyCommOpOnFour = "first init 4, first connect 4, init 2, init 4, connect 2, connect 4, split 2, split 4, " +
	"shrink 2, shrink 4, destroy 2, destroy 4, abort 2, abort 4"

// timedCommOps wants a run of comm_ops that passed with these rows, each timed in every repeat by its own ranks.
func (o *outcome) timedCommOps(want string) *outcome {
	o.t.Helper()
	report := o.exits(0).says("PASSED").report()
	var rows []string
	for _, row := range report.CommOps.Rows {
		rows = append(rows, fmt.Sprint(row.Title(), " ", row.Ranks))
		repeats := report.CommOps.Repeats
		if row.First {
			repeats = 1
		}
		switch {
		case len(row.Samples) != repeats:
			o.fail("a row's samples: want %d: %+v", repeats, row)
		case row.FastestRankUS <= 0 || row.SlowestRank >= row.Ranks:
			o.fail("a row counts a rank that had no part in it: %+v", row)
		case row.SlowestHost != report.Ranks[row.SlowestRank].Host:
			o.fail("a row's host is not that of its slowest rank: %+v", row)
		}
	}
	wantEqual(o, "the rows", strings.Join(rows, ", "), want)
	return o
}

func TestCommOpsOnAGPU(t *testing.T) {
	const ncclWithShrink = 22700
	want := everyCommOpOnFour
	if gpuOnly(t) < ncclWithShrink {
		want = strings.Replace(want, "shrink 2, shrink 4, ", "", 1)
	}
	run(t, 4, "ncclrun comm_ops -n 1 --json r.json").timedCommOps(want)
}

func TestStandInCommOpsTimesEveryOperation(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	o := runOnStandIn(t, host, 4, "ncclrun comm_ops -n 2 --comm-max-ctas 4 --json r.json --trace t.json")
	o.timedCommOps(everyCommOpOnFour)
	wantText(o, "the trace", o.file("t.json"), "shrink of 4 ranks")

	// The sweep has 2 repeats on 2 and on 4 ranks, after the first communicator over 4.
	const sweep, survivors = 2 * (2 + 4), 2 * (1 + 3)
	const communicators = 4 + 2*sweep + sweep + survivors
	for call, want := range map[string]int{
		"ncclCommInitRankConfig": 4 + 2*sweep,
		"ncclCommSplit":          sweep,
		"ncclCommShrink":         survivors,
		"ncclCommAbort":          sweep,
		"ncclCommDestroy":        communicators - sweep,
		"ncclAllReduce":          communicators,
	} {
		wantEqual(o, "calls of "+call, len(host.Calls(call)), want)
	}
	wantEqual(o, "maxCTAs", host.Calls("ncclCommInitRankConfig")[0].Int("maxCTAs"), 4)

	saved := o.path("r.json")
	page := run(t, 0, "ncclrun report "+saved).exits(0)
	wantText(page, "report.html", page.file("report.html"), "Set-up time")
	run(t, 0, "ncclrun compare "+saved+" "+saved).exits(exitError).says("set-up times of comm_ops are not compared")
}

func TestStandInCommOpsWithoutShrink(t *testing.T) {
	hostOnly(t)
	machine := standin.EightGPUs()
	machine.NCCL = 22605
	machine.Env = []string{"CUDA_VISIBLE_DEVICES=0"}
	host := standin.Install(t, machine)
	const line = "ncclrun comm_ops -n 1 --share-gpu --comm-blocking 0 --json r.json"

	o := runOnStandIn(t, host, 2, line).saysOnce("note: Left out an operation: shrink needs .*2.27")
	o.timedCommOps("first init 2, first connect 2, init 2, connect 2, split 2, destroy 2, abort 2")
	runOnStandIn(t, host, 2, line+" --operations init,shrink").exits(exitUnsupported).saysOnce("shrink needs .*2.27")
}

func TestStandInCommOpsOnOneRank(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	runOnStandIn(t, host, 0, "ncclrun comm_ops --operations abort,split --json r.json").timedCommOps("split 1, abort 1")
	runOnStandIn(t, host, 0, "ncclrun comm_ops --operations shrink").exits(exitUnsupported).says("2 ranks or more")
	runOnStandIn(t, host, 0, "ncclrun comm_ops --sizes 2").exits(exitUsage).says("the job has only 1 rank")
}

func TestStandInCommOpsFailsOnWrongDataInAChild(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	// The first two all-reduces are those of the first communicator and of the parent.
	host.Inject(standin.Fault{Call: "ncclAllReduce", GPU: new(1), Nth: 3, Effect: standin.Corrupt})
	o := runOnStandIn(t, host, 3, "ncclrun comm_ops --json r.json")
	o.exits(exitBadVerdict).blames(1).saysOnce("connect after a split of 2 ranks: wrong data").says("ended early")
	wantEqual(o, "the status", o.report().Status, result.Failed)
}

func TestStandInCommOpsNamesTheRankThatFailed(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	o := runOnStandIn(t, host, 3, "NCCLRUN_DRILL=fail:1:recovery ncclrun comm_ops --sizes 3 --json r.json")
	o.exits(exitError).blames(1).says(`in phase recovery \(shrink of 3 ranks\): a drill`).leavesNoProcess()
	wantEqual(o, "rows saved", len(o.report().CommOps.Rows), 5)
}

// Ranks 0 and 1 both wait inside the split, and rank 2 is outside their communicator.
func TestStandInCommOpsBlamesNoRankForAStalledSplit(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	host.Inject(standin.Fault{Call: "ncclCommSplit", Rank: new(1), Effect: standin.Hang})
	o := runOnStandIn(t, host, 3, "ncclrun comm_ops --json r.json"+stallFlag())
	o.exits(exitTimeout).says(`waits in phase init \(split of 2 ranks\)`).blames().leavesNoProcess()
}

// Ranks 0 and 1 both wait inside their half's all-reduce, and the other half has finished its own.
func TestStandInCommOpsBlamesNoRankForAStalledHalf(t *testing.T) {
	hostOnly(t)
	host := standin.Install(t, standin.EightGPUs())
	host.Inject(standin.Fault{Call: "ncclAllReduce", GPU: new(1), Nth: 3, Effect: standin.Hang})
	o := runOnStandIn(t, host, 4, "ncclrun comm_ops --sizes 4 --json r.json"+stallFlag())
	o.exits(exitTimeout).says("connect after a split of 4 ranks").blames()
}

func TestCommOpsRefusals(t *testing.T) {
	hostOnly(t)
	each(t, []refusal{
		{line: "ncclrun comm_ops", code: exitUnsupported, says: "needs --backend nccl"},
		{line: "ncclrun comm_ops -n 0", code: exitUsage, says: "from 1 to"},
		{line: "ncclrun comm_ops --sizes 2,0", code: exitUsage, says: "1 or more"},
		{line: "ncclrun comm_ops --operations grow", code: exitUsage, says: "not one of init, connect"},
		{line: "ncclrun comm_ops --comm-split", code: exitUsage, says: "give --operations split"},
	}, func(t *testing.T, r refusal) { refused(t, 0, r) })
}
