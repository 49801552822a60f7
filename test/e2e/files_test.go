package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// scaled saves a copy of the run that took so many times as long.
func (o *outcome) scaled(factor float64) string {
	report := o.report()
	for i := range report.Results {
		row := &report.Results[i]
		row.TimeUS, row.AlgBW, row.BusBW = row.TimeUS*factor, row.AlgBW/factor, row.BusBW/factor
	}
	text, _ := json.Marshal(report)
	path := o.path(fmt.Sprint(factor, ".json"))
	if err := os.WriteFile(path, text, 0o644); err != nil {
		o.t.Fatal(err)
	}
	return path
}

func TestSavedRunsAreComparedAndGated(t *testing.T) {
	hostOnly(t)
	const line = "ncclrun -b 1K -e 4K -f 2 --json r.json"
	base := run(t, 2, line).exits(0)
	saved := base.path("r.json")
	run(t, 0, "ncclrun compare "+saved+" "+base.scaled(1.05)).exits(0)
	if o := run(t, 0, "ncclrun compare --json r.json "+saved+" "+base.scaled(2)).exits(7).says("slower"); o.report().Comparison == nil {
		o.fail("no comparison")
	}
	run(t, 2, line+" --min-busbw 1e-9 --baseline "+base.scaled(1e6)).exits(0)
	for _, gate := range []string{" --min-busbw 1e6", " --baseline " + base.scaled(1e-6)} {
		if o := run(t, 2, line+gate).exits(7).says("FAILED"); o.report().Status != result.Failed {
			o.fail("the report passed")
		}
	}
	before := read(t, saved)
	for _, line := range []string{"ncclrun report " + saved + " -o ", "ncclrun compare " + saved + " " + saved + " --json ", "ncclrun -n 0 --baseline " + saved + " --json "} {
		if run(t, 0, line+saved).exits(255); read(t, saved) != before {
			t.Errorf("%s replaced its input", line)
		}
	}
}

func TestTheDropInsTextCanBeReadBack(t *testing.T) {
	hostOnly(t)
	o := run(t, 2, "all_gather_perf -b 1K -e 4K -f 2 -I 1 -S 1 -J peer.json --json r.json").exits(0)
	log := o.path("log")
	if err := os.WriteFile(log, []byte(o.stdout), 0o644); err != nil {
		t.Fatal(err)
	}
	run(t, 0, "ncclrun compare "+log+" "+log).exits(0).says("all_gather float, in place")
	for path, unknown := range map[string]string{log: "", o.path("peer.json"): "program"} {
		same := run(t, 0, "ncclrun compare --tolerance 50 "+path+" "+o.path("r.json")).exits(0)
		if strings.Contains(same.stdout, "back end") || strings.Contains(same.stdout, "program") != (unknown == "program") {
			same.fail("one run differs from itself")
		}
	}
	if page := run(t, 0, "ncclrun report "+log).exits(0); !strings.Contains(read(t, page.path("report.html")), "<svg") {
		page.fail("no chart")
	}
	if page := run(t, 0, "ncclrun report /etc/passwd").exits(1).says("/etc/passwd"); fileExists(page.path("report.html")) {
		page.fail("a page was written")
	}
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestStatusWithNoJob(t *testing.T) {
	hostOnly(t)
	shell(t, `unshare --user --map-root-user --net "$ncclrun" status`, "ncclrun="+program(t, "ncclrun")).exits(1).says("localhost:28028")
}
