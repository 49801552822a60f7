package e2e

import (
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// widestTolerance is a tolerance so wide that timings cannot fail a run.
const widestTolerance = " --tolerance 99.99999%"

// releasedRun is the path of a file that a release wrote.
func releasedRun(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(testenv.Root(t), "test", "contract", "testdata", "885baaa", name)
}

func TestABaselineOfAnotherShapeIsComparedOnlyIfAllowed(t *testing.T) {
	hostOnly(t)
	twoRanks := releasedRun(t, "benchmark.json")
	line := "ncclrun -b 1K -e 1K --json r.json --baseline " + twoRanks + widestTolerance
	run(t, 0, line).exits(exitBadVerdict).says(`not comparable .* ranks \(1, was 2\)`)
	o := run(t, 0, line+" --allow-different").exits(0).says("compared 2 of the baseline's 6 cases")
	wantText(o, "r.json", o.file("r.json"), `"compared": 2`)

	line = "ncclrun compare " + twoRanks + " " + o.path("r.json") + widestTolerance
	run(t, 0, line).exits(exitBadVerdict).says("not comparable")
	run(t, 0, line+" --allow-different").exits(0)
	run(t, 0, "ncclrun compare "+releasedRun(t, "gpu.json")+" "+twoRanks).
		exits(exitBadVerdict).says(`back end \(host, was nccl\)`)
}

func TestAFailedBaselinePassesNothing(t *testing.T) {
	hostOnly(t)
	line := "ncclrun -b 1K -e 1K --allow-different --baseline " + releasedRun(t, "failed.json") + widestTolerance
	run(t, 0, line).exits(exitBadVerdict).says("cannot pass a run, since .* had wrong data")
}

func TestAnEmptyBaselineIsWarnedOf(t *testing.T) {
	hostOnly(t)
	each(t, []string{
		"ncclrun -e 1K", "all_reduce_perf -b 1K -e 1K", "ncclrun check -e 64K", "ncclrun soak -e 16K --duration 0.05",
	}, func(t *testing.T, line string) {
		run(t, 0, line+" --baseline=").exits(0).saysOnce("warning: no baseline was applied")
	})
}

func TestASoakTakesTheGates(t *testing.T) {
	hostOnly(t)
	const soak = "ncclrun soak -e 16K --duration 0.05 "
	run(t, 2, soak+"--min-busbw 1e6").exits(exitBadVerdict).says("--min-busbw")
	run(t, 0, soak+"--baseline "+releasedRun(t, "soak.json")).
		exits(exitBadVerdict).says("will not pass", "not comparable")
	run(t, 0, soak+"--baseline "+releasedRun(t, "benchmark.json")).exits(exitUsage).says("is not a soak")
}
