package comparison

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// row returns a measurement of an all-reduce of so many MiB.
func row(mebibytes int, us float64) result.Row {
	bytes := int64(mebibytes) << 20
	return result.Row{
		Collective: "all_reduce", Type: "float", Op: "sum", Root: result.NoRoot,
		Bytes: bytes, TimeUS: us, BusBW: float64(bytes) / us / 1e3,
	}
}

// file returns a file of one run that passed.
func file(name string, rows ...result.Row) runfile.File {
	run := &result.Report{Status: result.OK, Results: rows, Environment: map[string]string{}}
	return runfile.File{Name: name, Runs: []*result.Report{run}}
}

func fileOf(run result.Report) runfile.File { return runfile.File{Runs: []*result.Report{&run}} }

func mustCompare(t testing.TB, before, after runfile.File, tolerance float64) *Comparison {
	t.Helper()
	c, err := Files(before, after, tolerance)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// kinds lists findings by severity and kind, as in "error regression".
func kinds(findings []result.Finding) string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprint(f.Severity, " ", f.Kind))
	}
	return strings.Join(all, ", ")
}

func TestRunsThatDidNotEndWell(t *testing.T) {
	whole := file("whole", row(1, 100), row(2, 100))
	cut := file("cut", row(1, 100))
	cut.Runs[0].Status = result.Interrupted
	wrong := file("wrong", row(1, 100), row(2, 100))
	wrong.Runs[0].Results[1].Wrong = new(int64(3))

	for _, c := range []struct {
		before, after runfile.File
		want          string
	}{
		{before: whole, after: cut, want: "error cut_short"},
		{before: cut, after: whole, want: "error unsound_baseline"},
		{before: whole, after: wrong, want: "error wrong_data"},
		{before: wrong, after: whole, want: "error unsound_baseline"},
		{before: whole, after: file("fewer", row(2, 100)), want: ""},
	} {
		if got := kinds(mustCompare(t, c.before, c.after, 0).Findings); got != c.want {
			t.Errorf("%s, then %s: got %q, want %q", c.before.Name, c.after.Name, got, c.want)
		}
	}
}

func TestFilesWithNothingInCommonAreRefused(t *testing.T) {
	const want = "other has 1 case, starting with all_reduce float sum at 2 MiB"
	_, err := Files(file("one", row(1, 100)), file("other", row(2, 100)), 0)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestDifferencesAreThoseThatBothFilesRecord(t *testing.T) {
	before := fileOf(result.Report{
		Software:    result.Software{NCCL: "2.28.3", MPI: "Open MPI"},
		Environment: map[string]string{"NCCL_ALGO": "Ring"},
		Ranks:       []result.Rank{{Host: "n1"}, {Host: "n2"}},
		Settings:    &result.Settings{},
	})
	before.Runs[0].Settings.Register = 2
	after := fileOf(result.Report{
		Software:    result.Software{NCCL: "2.32.3", MPI: "Open MPI"},
		Environment: map[string]string{},
		Ranks:       []result.Rank{{Host: "n1"}, {Host: "n3"}},
		Settings:    &result.Settings{},
	})
	want := []Difference{
		{What: "NCCL", Before: "2.28.3", After: "2.32.3"},
		{What: "NCCL_ALGO", Before: "Ring", After: "unset"},
		{What: "hosts", Before: "2 with n2", After: "2 with n3"},
		{What: "register", Before: "2", After: "0"},
	}
	if diff := cmp.Diff(want, Differences(before, after)); diff != "" {
		t.Errorf("between two runs of ncclrun (-want +got):\n%s", diff)
	}

	text := fileOf(result.Report{Command: nccltests.Command, Settings: &result.Settings{}})
	want = []Difference{{What: "program", Before: "ncclrun ", After: "nccl-tests"}}
	if diff := cmp.Diff(want, Differences(before, text)); diff != "" {
		t.Errorf("beside the text of nccl-tests (-want +got):\n%s", diff)
	}
}

func TestGates(t *testing.T) {
	baseline := file("base", row(1, 100), row(10, 100))
	otherSizes := file("other", row(6, 100))
	sweep := result.Report{Results: []result.Row{row(1, 100), row(10, 200)}} // 10 and 52 GB/s
	timeline := []result.SoakPoint{{BusBW: 1, Seconds: 1}, {BusBW: 50, Seconds: 1}, {BusBW: 60, Seconds: 1}}
	soak := result.Report{Soak: &result.Soak{Timeline: timeline}}

	for name, c := range map[string]struct {
		gate Gate
		run  result.Report
		want string
	}{
		"no gate":           {},
		"peak reached":      {gate: Gate{MinBusBW: 52}, run: sweep},
		"peak missed":       {gate: Gate{MinBusBW: 53}, run: sweep, want: "error below_minimum"},
		"nothing measured":  {gate: Gate{MinBusBW: 1}, want: "error below_minimum"},
		"median reached":    {gate: Gate{MinBusBW: 50}, run: soak},
		"median missed":     {gate: Gate{MinBusBW: 51}, run: soak, want: "error below_minimum"},
		"slower":            {gate: Gate{Baseline: &baseline}, run: sweep, want: "error regression"},
		"within tolerance":  {gate: Gate{Baseline: &baseline, Tolerance: 0.6}, run: sweep},
		"nothing in common": {gate: Gate{Baseline: &otherSizes}, run: sweep, want: "error no_baseline"},
	} {
		c.gate.Apply(&c.run)
		if got := kinds(c.run.Findings); got != c.want {
			t.Errorf("%s: got %q, want %q: %+v", name, got, c.want, c.run.Findings)
		}
	}
}

func TestRunsOfOtherSizesInOneFileAreNotRepeats(t *testing.T) {
	// study returns a run for each time, on 2, 4, 8 and so on ranks.
	study := func(times ...float64) runfile.File {
		var f runfile.File
		for i, us := range times {
			f.Runs = append(f.Runs, &result.Report{Ranks: make([]result.Rank, 2<<i), Results: []result.Row{row(1, us)}})
		}
		return f
	}

	var got []string
	for _, line := range mustCompare(t, study(100, 200, 300), study(150, 200, 300), 0).With(Slower) {
		got = append(got, line.Series)
	}
	if want := []string{"2 ranks: all_reduce float sum"}; !slices.Equal(got, want) {
		t.Errorf("the slower series are %q, want %q", got, want)
	}
}

func TestAGroupThatTheBaselineLacksIsHeldToItsFirst(t *testing.T) {
	slow := row(8, 200)
	slow.Group = 1
	c := mustCompare(t, file("before", row(8, 100)), file("after", row(8, 100), slow), 0)
	if got := kinds(c.Findings); !strings.Contains(got, "regression") || c.Coverage.Compared != 2 {
		t.Errorf("the findings are %q, with %d cases compared", got, c.Coverage.Compared)
	}
}

func TestSharingShowsInEveryLayout(t *testing.T) {
	runOn := func(command, gpu string, shared bool) runfile.File {
		ranks := []result.Rank{{Device: result.Device{GPUName: gpu}}}
		return fileOf(result.Report{Command: command, SharedGPU: shared, Ranks: ranks})
	}
	unshared := runOn(nccltests.Command, "H100", false)
	sharedDropIn := runOn(nccltests.Command, "H100 (shared)", true)
	sharedOwn := runOn("benchmark", "H100", true)

	for name, c := range map[string]struct {
		a, b runfile.File
		want bool
	}{
		"unshared, and shared in nccl-tests' layout": {a: unshared, b: sharedDropIn, want: true},
		"unshared, and shared in ncclrun's layout":   {a: unshared, b: sharedOwn, want: true},
		"shared in both layouts":                     {a: sharedDropIn, b: sharedOwn, want: false},
	} {
		differences := Differences(c.a, c.b)
		got := slices.ContainsFunc(differences, func(d Difference) bool { return d.What == "GPU" })
		if got != c.want {
			t.Errorf("%s: that the GPUs differ is %t, want %t: %v", name, got, c.want, differences)
		}
	}
}

func TestAStageIsComparedAtItsOwnSize(t *testing.T) {
	rows := checkRows(&result.Check{Bytes: 1000, Stages: []result.Stage{
		{Name: result.StageEveryone, Median: 1},
		{Name: result.StageLarge, Median: 1, Bytes: 8000},
	}})
	for i, want := range []int64{1000, 8000} {
		if got := rows[i].Bytes; got != want {
			t.Errorf("%s has %d bytes, want %d", rows[i].Collective, got, want)
		}
	}
}
