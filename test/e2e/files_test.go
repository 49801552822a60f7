package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// scaled saves a copy of the report in which every row took factor times as long, and returns its path.
func (o *outcome) scaled(factor float64) string {
	o.t.Helper()
	report := o.report()
	for i := range report.Results {
		row := &report.Results[i]
		row.TimeUS *= factor
		row.AlgBW /= factor
		row.BusBW /= factor
	}

	text, err := json.Marshal(report)
	if err != nil {
		o.t.Fatal(err)
	}
	path := o.path(fmt.Sprint(factor, ".json"))
	testenv.WriteFile(o.t, path, string(text), 0o644)
	return path
}

func TestSavedRunsAreComparedAndGated(t *testing.T) {
	hostOnly(t)
	const line = "ncclrun -b 1K -e 4K -f 2 --json r.json"
	base := run(t, 2, line).exits(0)
	saved := base.path("r.json")

	run(t, 0, "ncclrun compare "+saved+" "+base.scaled(1.05)).exits(0)
	o := run(t, 0, "ncclrun compare --json r.json "+saved+" "+base.scaled(2)).exits(exitBadVerdict).says("slower")
	if o.report().Comparison == nil {
		o.fail("r.json has no comparison")
	}

	run(t, 2, line+" --min-busbw 1e-9 --baseline "+base.scaled(1e6)).exits(0)
	for _, gate := range []string{" --min-busbw 1e6", " --baseline " + base.scaled(1e-6)} {
		o := run(t, 2, line+gate).exits(exitBadVerdict).says("FAILED")
		wantEqual(o, "the status with"+gate, o.report().Status, result.Failed)
	}

	// No command may write its output over its input.
	before := read(t, saved)
	for _, line := range []string{
		"ncclrun report FILE -o FILE",
		"ncclrun compare FILE FILE --json FILE",
		"ncclrun -n 0 --baseline FILE --json FILE",
	} {
		run(t, 0, strings.ReplaceAll(line, "FILE", saved)).exits(exitUsage)
		if read(t, saved) != before {
			t.Errorf("%s replaced its input", line)
		}
	}
}

func TestAMistakeCostsNoFile(t *testing.T) {
	hostOnly(t)
	type attempt struct {
		args string
		code int
	}
	attempts := []attempt{
		{args: "broadcast -r 5 --json mine", code: exitUsage},
		{args: "--baseline mine --json mine", code: exitUsage},
		{args: "check --exclude-file mine --baseline nothing", code: exitError},
		{args: "check --exclude-file mine --json /no/such", code: exitError},
		{args: "-e 1K --json /dev/stdout >>mine", code: 0},
	}
	each(t, attempts, func(t *testing.T, a attempt) {
		o := shell(t, `echo precious >mine; "$ncclrun" `+a.args, "ncclrun="+program(t, "ncclrun")).exits(a.code)
		firstLine, _, _ := strings.Cut(o.file("mine"), "\n")
		wantEqual(o, "the file's first line", firstLine, "precious")
	})
}

func TestFaultAFullDisk(t *testing.T) {
	t.Parallel()
	o := run(t, 2, "ncclrun -e 1K -n 2 --csv /dev/full --json r.json")
	o.exits(exitError).saysOnce("cannot write /dev/full: no space left").says("FAILED after")

	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	cmd := command(t, 0, "ncclrun -e 1K --json r.json")
	cmd.Stdout = full
	o = finish(t, cmd, nil).exits(exitError).saysOnce("printing the results.*no space left")
	wantEqual(o, "rows saved though printing failed", len(o.report().Results), 2)
}
