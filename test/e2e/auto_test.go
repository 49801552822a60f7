package e2e

import (
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestAutoTimesAndVerifiesEveryRow(t *testing.T) {
	t.Parallel()
	const sweep = " -b 1K -e 4M -f 4096 -n auto --time-budget 0.01 --json r.json"
	type auto struct {
		ranks, rows int
		line        string
	}
	cases := []auto{
		{ranks: 3, rows: 8, line: "ncclrun all_reduce,broadcast --trace t.json"},
		{ranks: 4, rows: 8, line: "NCCL_TESTS_SPLIT=MOD2 ncclrun -m 2 -a 3"},
		{ranks: 2, rows: 4, line: byBackend("ncclrun -z 3", "ncclrun -G 2")},
	}
	each(t, cases, func(t *testing.T, c auto) {
		o := run(t, c.ranks, c.line+sweep+" --csv r.csv").exits(0).says(`time +\+/- +iters`, `s +[\d.]+% +\d+ `)
		report := o.verified(c.rows)
		wantEqual(o, "the precision", report.Settings.Precision, 0.02)
		for _, row := range report.Results {
			wantAtLeast(o, "a row's iterations", row.Iterations, 3)
			wantNonZero(o, "a row's interval", row.IntervalUS)
		}
		wantText(o, "the CSV", o.file("r.csv"), "channels,iterations,interval_us\n")
	})
}

func TestAutoSaysWhenItsTimeRanOut(t *testing.T) {
	hostOnly(t)
	o := run(t, 2, "ncclrun -e 1K -n auto --precision 0.00001% --time-budget 0.01").exits(0)
	o.saysOnce(`In 2 of 2 timings, time ran out`)
}

func TestAutoFindsWrongData(t *testing.T) {
	hostOnly(t)
	run(t, 2, "NCCLRUN_DRILL=corrupt:1:check ncclrun -e 1K -n auto --json r.json").exitsByFindings().blames(1)
}

func TestAutoInTheDropInCanBeReadBack(t *testing.T) {
	hostOnly(t)
	o := run(t, 2, "all_reduce_perf -b 1K -e 1K -n auto -J j.json").exits(0).says(" iters: auto ")
	testenv.WriteFile(t, o.path("log"), o.stdout, 0o644)
	run(t, 0, "ncclrun report "+o.path("log")+" "+o.path("j.json")).exits(0)
	if strings.Contains(o.file("j.json"), `"actual_iterations":20,`) {
		o.fail("the JSON gives the default number of iterations")
	}
}

func TestAutoIsADifferenceInTheSetUp(t *testing.T) {
	hostOnly(t)
	fixed := run(t, 0, "ncclrun -e 1K --json r.json").exits(0)
	auto := run(t, 0, "ncclrun -e 1K -n auto --json r.json").exits(0)
	run(t, 0, "ncclrun compare "+fixed.path("r.json")+" "+auto.path("r.json")).
		exitsOneOf(0, exitBadVerdict).says("iters: 20 -> auto")
}

func TestAutoRefusesWhatDoesNotFit(t *testing.T) {
	hostOnly(t)
	each(t, []refusal{
		{line: "ncclrun -n many", code: exitUsage, says: "a whole number, or auto"},
		{line: "ncclrun --precision 1%", code: exitUsage, says: "apply to -n auto"},
		{line: "ncclrun -n auto -n 5 --time-budget 1", code: exitUsage, says: "apply to -n auto"},
		{line: "ncclrun -n auto --time-budget 0", code: exitUsage, says: "above 0"},
		{line: "ncclrun -n auto --precision 0.02", code: exitUsage, says: "write the % sign"},
		{line: "ncclrun -n auto -I 1", code: exitUsage, says: "give -n a number"},
	}, func(t *testing.T, r refusal) { refused(t, 0, r) })
}
