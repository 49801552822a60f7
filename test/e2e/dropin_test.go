package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func TestEveryNameKeepsTheRulesOfParsers(t *testing.T) {
	hostOnly(t)
	each(t, plan.Standard(), func(t *testing.T, c plan.Collective) {
		name := c.String() + []string{"_perf", "_perf_mpi"}[c%2]
		o := run(t, 2, name+" --minb=1K -e 0x1000 -f2 -n 2 stray").exits(0)
		for _, once := range []string{
			"(?m)^# ncclrun version .* backend=host$", "(?m)^# Collective test starting: " + name + "$", "bandwidth", "out-of-place",
			`(?m)^# nThread 1 nGpus 1 minBytes 1024 maxBytes 4096 step: 2\(factor\) warmup iters: 1 iters: 2 agg iters: 1 validation: 1 graph: 0 unalign: 0$`,
			"(?m)^# Out of bounds values : 0 OK$", `(?m)^# Avg bus bandwidth    : \S+ $`,
		} {
			o.saysOnce(once)
		}
		rows, fields := 0, 13
		if c == plan.Hypercube {
			fields--
		}
		for line := range strings.Lines(o.stdout) {
			if strings.HasPrefix(line, " ") && len(strings.Fields(line)) == fields {
				rows++
			}
		}
		if rows != 3 || o.stderr != "" || strings.Count(o.stdout, " on ") != 2 {
			o.fail("%d rows, or more was printed", rows)
		}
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
		if o := run(t, 2, line+" -b 1K -e 1K").exits(7); !strings.Contains(o.stdout, want) || !strings.Contains(o.stdout, "Test failure") {
			o.fail("no %q and Test failure on stdout", want)
		}
	}
	run(t, 2, "NCCL_TESTS_MIN_BW=1e6 ncclrun -e 1K").exits(7).says("NCCL_TESTS_MIN_BW")
}

func TestTheDropInsJSONNeverReplacesAFile(t *testing.T) {
	hostOnly(t)
	cmd := command(t, 2, "API_KEY=hunter2 gather_perf -b 1K -e 2K -f 2 -I 1 -J out.json")
	if err := os.WriteFile(cmd.Dir+"/out.json", []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	o := finish(t, cmd, nil).exits(0).says(`^# Writing JSON output to out.json.0\n`)
	file, err := runfile.Load(o.path("out.json.0"))
	text := read(t, o.path("out.json.0"))
	if err != nil || len(file.Rows()) != 4 || read(t, o.path("out.json")) != "mine" || strings.Contains(text, "hunter2") || !strings.Contains(text, "per_process_max_times_us") {
		o.fail("%v in %s", err, text)
	}
	run(t, 0, "gather_perf -b 1K -e 1K -J /no/such/out.json").exits(0).says("# skipping json output")
}
