package comparison

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// splitRun gives ncclrun's own run of groups such as "a0 b0=100": GPU 0 of hosts a and b, which took 100 us.
func splitRun(groups ...string) runfile.File {
	f := file("run")
	run := f.Runs[0]
	for number, group := range groups {
		members, time, _ := strings.Cut(group, "=")
		for member := range strings.FieldsSeq(members) {
			device := result.Device{PCIAddress: member[1:]}
			run.Ranks = append(run.Ranks, result.Rank{Group: number, Host: member[:1], Device: device})
		}
		measured := row(8, 0)
		measured.Group = number
		measured.TimeUS, _ = strconv.ParseFloat(time, 64)
		run.Results = append(run.Results, measured)
	}
	return f
}

// logOf gives a log of runs such as "a0 b1=100": a rank on host a in group 0, and one on b in group 1.
func logOf(t *testing.T, runs ...string) runfile.File {
	t.Helper()
	var text strings.Builder
	for _, run := range runs {
		members, time, _ := strings.Cut(run, "=")
		text.WriteString("# Collective test starting: all_reduce_perf\n# Using devices\n")
		for rank, member := range strings.Fields(members) {
			fmt.Fprintf(&text, "#  Rank %d Group %s Pid 1 on %s device 0 [0x10] GPU\n", rank, member[1:], member[:1])
		}
		us, _ := strconv.ParseFloat(time, 64)
		half := fmt.Sprintf(" %.1f %.2f %.2[2]f 0", us, 1000/us)
		text.WriteString("1000000 250000 float sum -1" + half + half + "\n")
		text.WriteString("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 10\n")
	}

	path := filepath.Join(t.TempDir(), "run.log")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := runfile.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestGroupsArePairedByWhereTheyRan(t *testing.T) {
	byHost, byRail := splitRun("a0 a1=100", "b0 b1=200"), splitRun("a0 b0=100", "a1 b1=200")
	pairs, halves := logOf(t, "a0 b0=100", "c0 d0=200"), logOf(t, "a0 a0 b1 b1=100")
	joined := splitRun("a0 b0=100")
	joined.Runs = append(joined.Runs, splitRun("c0 d0=100").Runs...)

	const guessed, slower = "warning " + OtherGroup, "error " + Regression
	for name, c := range map[string]struct {
		before, after runfile.File
		want          string
	}{
		"hosts in another order":  {byHost, splitRun("b0 b1=200", "a0 a1=100"), ""},
		"a loss that order hides": {byHost, splitRun("b0 b1=100", "a0 a1=200"), slower},
		"other GPUs of the hosts": {byHost, splitRun("b2 b3=200", "a2 a3=100"), ""},
		"a host replaced":         {byHost, splitRun("c0 c1=200", "a0 a1=100"), guessed},
		"rails in another order":  {byRail, splitRun("b1 a1=200", "b0 a0=100"), ""},
		"a rail of other GPUs":    {byRail, splitRun("a0 b0=100", "a2 b2=200"), guessed},
		"rails against hosts":     {byRail, byHost, guessed},
		"runs in another order":   {pairs, logOf(t, "d0 c0=200", "a0 b0=100"), ""},
		"only the second run":     {pairs, logOf(t, "c0 d0=200"), ""},
		"a run more":              {pairs, logOf(t, "e0 f0=150", "a0 b0=100", "c0 d0=200"), slower + ", " + guessed},
		"runs of other hosts": {
			logOf(t, "a0 b0=100", "c0 c0=25"), logOf(t, "d0 d0=90", "e0 f0=100"), slower + ", " + guessed,
		},
		"a log that was not split": {halves, logOf(t, "a0 a0 b0 b0=100"), "error " + NotComparable},
		"a log split alike":        {halves, logOf(t, "b0 b0 a1 a1=100"), ""},
		"files joined with cat":    {joined, splitRun("a0 b0=100"), guessed},
	} {
		compared := mustCompare(t, c.before, c.after, 0)
		if got := kinds(compared.Findings); got != c.want {
			t.Errorf("%s: the findings are %+v, want %q", name, compared.Findings, c.want)
		}
	}
}

func TestALogThatWasSplitAnotherWayIsNamed(t *testing.T) {
	got := Differences(logOf(t, "a0 a0 b1 b1=100"), logOf(t, "a0 a1 b0 b1=100"))
	want := Difference{What: "groups", Before: "2 ranks on 1 host", After: "2 ranks on 2 hosts"}
	if len(got) != 1 || got[0] != want {
		t.Errorf("the differences are %v, want %v", got, want)
	}
}
