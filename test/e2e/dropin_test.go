package e2e

import (
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// Scripts that parse nccl-tests' output count fields, and search for words that they expect only once.
func TestEveryNameKeepsTheRulesOfParsers(t *testing.T) {
	hostOnly(t)
	each(t, plan.Standard(), func(t *testing.T, c plan.Collective) {
		// Each collective has two names. Half of the collectives try each.
		name := c.String() + "_perf"
		if c%2 == 1 {
			name += "_mpi"
		}
		o := run(t, 2, name+" --minb=1K -e 0x1000 -f2 -n 2 stray").exits(0)

		o.saysOnce("(?m)^# ncclrun version .* backend=host$")
		o.saysOnce("(?m)^# Collective test starting: " + name + "$")
		o.saysOnce(`(?m)^# nThread 1 nGpus 1 minBytes 1024 maxBytes 4096 step: 2\(factor\) ` +
			`warmup iters: 1 iters: 2 agg iters: 1 validation: 1 graph: 0 unalign: 0$`)
		o.saysOnce("bandwidth")
		o.saysOnce("out-of-place")
		o.saysOnce("(?m)^# Out of bounds values : 0 OK$")
		o.saysOnce(`(?m)^# Avg bus bandwidth    : \S+ $`)

		fields := 13
		if c == plan.Hypercube {
			fields-- // Its operator's column is blank.
		}
		rows := 0
		for line := range strings.Lines(o.stdout) {
			if strings.HasPrefix(line, " ") && len(strings.Fields(line)) == fields {
				rows++
			}
		}
		wantEqual(o, "rows with the right number of fields", rows, 3)
		wantEqual(o, `uses of " on ", which marks a rank's line`, strings.Count(o.stdout, " on "), 2)
		wantEqual(o, "standard error", o.stderr, "")
	})
}

func TestTheDropInNeedsNoArgumentsOrLauncher(t *testing.T) {
	t.Parallel()
	run(t, 0, "all_reduce_perf").exits(0).says(`(?m)^ +33554432 +8388608 +float +sum +-1 `)
}

func TestTheDropInFailsAsScriptsExpect(t *testing.T) {
	hostOnly(t)
	for line, want := range map[string]string{
		"NCCLRUN_DRILL=corrupt:1:check all_reduce_perf":     "# Out of bounds values : 1 FAILED",
		"NCCL_TESTS_MIN_BW=1e6 ncclrun --format nccl-tests": " FAILED\n#\n",
	} {
		o := run(t, 2, line+" -b 1K -e 1K").exits(exitBadVerdict)
		wantText(o, "standard output", o.stdout, want)
		wantText(o, "standard output", o.stdout, "Test failure")
	}
	run(t, 2, "NCCL_TESTS_MIN_BW=1e6 ncclrun -e 1K").exits(exitBadVerdict).says("NCCL_TESTS_MIN_BW")
}

func TestTheDropInsJSONNeverReplacesAFile(t *testing.T) {
	hostOnly(t)
	cmd := command(t, 2, "API_KEY="+secret+" gather_perf -b 1K -e 2K -f 2 -I 1 -J out.json")
	testenv.WriteFile(t, cmd.Dir+"/out.json", "mine", 0o644)
	o := finish(t, cmd, nil).exits(0).says(`^# Writing JSON output to out.json.0\n`)
	wantEqual(o, "the file that was there", o.file("out.json"), "mine")

	const written = "out.json.0"
	file, err := runfile.Load(o.path(written))
	if err != nil {
		o.fail("%v in %s", err, o.file(written))
	}
	wantEqual(o, "rows in "+written, len(file.Rows()), 4)
	wantText(o, written, o.file(written), "per_process_max_times_us")
	wantNoText(o, written, o.file(written), secret)

	run(t, 0, "gather_perf -b 1K -e 1K -J /no/such/out.json").exits(0).says("# skipping json output")
}

func TestTheDropInsTextCanBeReadBack(t *testing.T) {
	hostOnly(t)
	o := run(t, 2, "all_gather_perf -b 1K -e 4K -f 2 -I 1 -S 1 -J nccltests.json --json r.json").exits(0)
	log := o.path("log")
	testenv.WriteFile(t, log, o.stdout, 0o644)
	run(t, 0, "ncclrun compare "+log+" "+log).exits(0).says("all_gather float, in place")

	// The three files hold one run, so compare must find no difference in their set-up. Only nccl-tests' JSON does not
	// say which program wrote it.
	for path, programDiffers := range map[string]bool{log: false, o.path("nccltests.json"): true} {
		same := run(t, 0, "ncclrun compare --tolerance 50 "+path+" "+o.path("r.json")).exits(0)
		wantNoText(same, "the comparison", same.stdout, "back end")
		wantEqual(same, "whether the program differs", strings.Contains(same.stdout, "program"), programDiffers)
	}

	page := run(t, 0, "ncclrun report "+log).exits(0)
	wantText(page, "report.html", page.file("report.html"), "<svg")

	page = run(t, 0, "ncclrun report /etc/passwd").exits(exitError).says("/etc/passwd")
	wantEqual(page, "whether report.html was written", fileExists(page.path("report.html")), false)
}
