package comparison

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

func row(size int, us float64) result.Row {
	bytes := int64(size+1) << 20
	return result.Row{Collective: "all_reduce", Type: "float", Op: "sum", Root: result.NoRoot, Bytes: bytes, TimeUS: us, BusBW: float64(bytes) / us / 1e3}
}

func file(name string, rows ...result.Row) runfile.File {
	return runfile.File{Name: name, Runs: []*result.Report{{Status: result.OK, Results: rows, Environment: map[string]string{}}}}
}

func repeats(name string, times ...float64) runfile.File {
	var rows []result.Row
	for _, us := range times {
		rows = append(rows, row(0, us))
	}
	return file(name, rows...)
}

func mustCompare(t testing.TB, before, after runfile.File, tolerance float64) *Comparison {
	t.Helper()
	c, err := Files(before, after, tolerance)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func kinds(findings []result.Finding) string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprint(f.Severity, " ", f.Kind))
	}
	return strings.Join(all, ", ")
}

func TestOneCase(t *testing.T) {
	type times = []float64
	for name, c := range map[string]struct {
		before, after times
		tolerance     float64
		want          Verdict
	}{
		"single, within":        {times{100}, times{110}, 0, Same},
		"single, past":          {times{100}, times{112}, 0, Slower},
		"single, faster":        {times{112}, times{100}, 0, Faster},
		"a wider tolerance":     {times{100}, times{140}, 0.3, Same},
		"a narrower one":        {times{100}, times{103}, 0.02, Slower},
		"two each":              {times{100, 104}, times{200, 230}, 0, Slower},
		"within the baseline's": {times{100, 100, 101, 99, 150}, times{130}, 0, Noisy},
		"small and sure":        {times{100, 101, 99, 100.5, 100}, times{107, 108, 106, 107.5, 107}, 0, Slower},
		"sure but trifling":     {times{100, 100.1, 99.9, 100}, times{102, 102.1, 101.9, 102}, 0, Same},
		"large and unsure":      {times{60, 100, 140, 180, 90}, times{70, 130, 150, 200, 95}, 0, Noisy},
		"with an outlier":       {times{100, 101, 99, 102, 98}, times{130, 131, 129, 132, 9000}, 0, Slower},
		"only an outlier":       {times{100, 101, 99, 102, 98}, times{100, 101, 99, 102, 9000}, 0, Same},
		"no noise at all":       {times{100, 100, 100, 100}, times{200, 200, 200, 200}, 0, Slower},
	} {
		got := mustCompare(t, repeats("a", c.before...), repeats("b", c.after...), c.tolerance)
		if got.Lines[0].Verdict != c.want || (kinds(got.Findings) == "error regression") != (c.want == Slower) {
			t.Errorf("%s: got %+v with findings %q, want %s", name, got.Lines[0], kinds(got.Findings), c.want)
		}
	}
}

func TestIterationsShowTheNoiseOfASingleRun(t *testing.T) {
	sampled := func(us float64, samples ...float64) runfile.File {
		r := row(0, us)
		r.SamplesUS = samples
		return file("x", r)
	}
	before := sampled(100, 100, 101, 99, 100, 102, 98)
	for want, after := range map[Verdict]runfile.File{
		Slower: sampled(107, 107, 108, 106, 107, 109, 105),
		Noisy:  sampled(150, 100, 101, 99, 100, 102, 398),
	} {
		if l := mustCompare(t, before, after, 0).Lines[0]; l.Verdict != want || !l.Tested {
			t.Errorf("got %+v, want %s", l, want)
		}
	}
}

// Uncorrected, nearly every such pair of runs would have some case that seems slower.
func TestManyNoisyCasesSeldomFailAndASlowOneIsFound(t *testing.T) {
	const trials, sizes, cycles = 200, 60, 5
	random := rand.New(rand.NewPCG(1, 1))
	noisy := func(noise, slowdown float64) runfile.File {
		var rows []result.Row
		for i := range sizes * cycles {
			rows = append(rows, row(i%sizes, 100*math.Exp(noise*random.NormFloat64())))
			if i%sizes == 0 {
				rows[i].TimeUS *= slowdown
			}
		}
		return file("x", rows...)
	}
	alarms, found := 0, 0
	for range trials {
		if len(mustCompare(t, noisy(0.1, 1), noisy(0.1, 1), 0).With(Slower)) > 0 {
			alarms++
		}
		if mustCompare(t, noisy(0.03, 1), noisy(0.03, 1.25), 0).Lines[0].Verdict == Slower {
			found++
		}
	}
	if t.Logf("%d false alarms, %d found", alarms, found); alarms > trials*5/100 || found < trials*95/100 {
		t.Errorf("of %d trials, want at most 5%% false alarms and 95%% found", trials)
	}
}

func TestSwappingTheFilesSwapsTheVerdict(t *testing.T) {
	opposite := map[Verdict]Verdict{Same: Same, Noisy: Noisy, Slower: Faster, Faster: Slower}
	times := rapid.SliceOfN(rapid.Float64Range(1, 1000), 1, 8)
	rapid.Check(t, func(r *rapid.T) {
		a, b := repeats("a", times.Draw(r, "a")...), repeats("b", times.Draw(r, "b")...)
		there, back, still := mustCompare(t, a, b, 0).Lines[0], mustCompare(t, b, a, 0).Lines[0], mustCompare(t, a, a, 0).Lines[0]
		if back.Verdict != opposite[there.Verdict] || still.Verdict != Same {
			r.Fatalf("%s one way, %s the other, and %s beside itself", there.Verdict, back.Verdict, still.Verdict)
		}
	})
}

func TestRunsThatDidNotEndWell(t *testing.T) {
	whole := file("whole", row(0, 100), row(1, 100))
	cut, wrong := file("cut", row(0, 100)), file("wrong", row(0, 100), row(1, 100))
	cut.Runs[0].Status, wrong.Runs[0].Results[1].Wrong = result.Interrupted, new(int64(3))
	for _, c := range []struct {
		before, after runfile.File
		want          string
	}{
		{whole, cut, "error cut_short"}, {cut, whole, "warning cut_short"},
		{whole, wrong, "error wrong_data"}, {wrong, whole, "warning wrong_data"},
		{whole, file("fewer", row(1, 100)), ""},
	} {
		if got := kinds(mustCompare(t, c.before, c.after, 0).Findings); got != c.want {
			t.Errorf("%s, then %s: got %q, want %q", c.before.Name, c.after.Name, got, c.want)
		}
	}
	if _, err := Files(cut, file("other", row(1, 100)), 0); err == nil || !strings.Contains(err.Error(), "other has 1 case, starting with all_reduce float sum at 2 MiB") {
		t.Errorf("with nothing in common, got %v", err)
	}
}

func TestDifferencesAreThoseThatBothFilesRecord(t *testing.T) {
	a, b, text := file("a"), file("b"), file("text")
	*a.Runs[0] = result.Report{Software: result.Software{NCCL: "2.28.3", MPI: "Open MPI"}, Environment: map[string]string{"NCCL_ALGO": "Ring"},
		Ranks: []result.Rank{{Host: "n1"}, {Host: "n2"}}, Settings: &result.Settings{}}
	*b.Runs[0] = result.Report{Software: result.Software{NCCL: "2.32.3", MPI: "Open MPI"}, Environment: map[string]string{},
		Ranks: []result.Rank{{Host: "n1"}, {Host: "n3"}}, Settings: &result.Settings{}}
	*text.Runs[0] = result.Report{Command: nccltests.Command, Settings: &result.Settings{}}
	a.Runs[0].Settings.Register = 2
	if got, want := fmt.Sprint(Differences(a, b)), "[{NCCL 2.28.3 2.32.3} {NCCL_ALGO Ring unset} {hosts 2 with n2 2 with n3} {register 2 0}]"; got != want {
		t.Errorf("got %s", got)
	}
	if got := Differences(a, text); len(got) != 1 || got[0].What != "program" {
		t.Errorf("beside nccl-tests' text, got %s", got)
	}
}

func TestGates(t *testing.T) {
	baseline, elsewhere := file("base", row(0, 100), row(9, 100)), file("other", row(5, 100))
	soak := &result.Soak{Timeline: []result.SoakPoint{{BusBW: 1}, {BusBW: 50}, {BusBW: 60}}}
	rows := []result.Row{row(0, 100), row(9, 200)} // 10 and 52 GB/s
	for i, c := range []struct {
		gate Gate
		run  result.Report
		want string
	}{
		{Gate{}, result.Report{}, ""},
		{Gate{MinBusBW: 52}, result.Report{Results: rows}, ""},
		{Gate{MinBusBW: 53}, result.Report{Results: rows}, "error below_minimum"},
		{Gate{MinBusBW: 1}, result.Report{}, "error below_minimum"},
		{Gate{MinBusBW: 50}, result.Report{Soak: soak}, ""},
		{Gate{MinBusBW: 51}, result.Report{Soak: soak}, "error below_minimum"},
		{Gate{Baseline: &baseline}, result.Report{Results: rows}, "error regression"},
		{Gate{Baseline: &baseline, Tolerance: 0.6}, result.Report{Results: rows}, ""},
		{Gate{Baseline: &elsewhere}, result.Report{Results: rows}, "error no_baseline"},
	} {
		if c.gate.Apply(&c.run); kinds(c.run.Findings) != c.want {
			t.Errorf("case %d: got %+v, want %q", i, c.run.Findings, c.want)
		}
	}
}

func TestRunsOfOtherSizesInOneFileAreNotRepeats(t *testing.T) {
	study := func(times ...float64) runfile.File {
		var f runfile.File
		for i, us := range times {
			f.Runs = append(f.Runs, &result.Report{Ranks: make([]result.Rank, 2<<i), Results: []result.Row{row(0, us)}})
		}
		return f
	}
	if slower := mustCompare(t, study(100, 200, 300), study(150, 200, 300), 0).With(Slower); len(slower) != 1 || slower[0].Series != "2 ranks: all_reduce float sum" {
		t.Errorf("got %+v", slower)
	}
}

func TestSharingShowsInEveryLayout(t *testing.T) {
	on := func(command, gpu string, shared bool) runfile.File {
		return runfile.File{Runs: []*result.Report{{Command: command, SharedGPU: shared, Ranks: []result.Rank{{Device: result.Device{GPUName: gpu}}}}}}
	}
	differInGPU := func(a, b runfile.File) bool {
		return slices.ContainsFunc(Differences(a, b), func(d Difference) bool { return d.What == "GPU" })
	}
	alone, dropIn, own := on(nccltests.Command, "H100", false), on(nccltests.Command, "H100 (shared)", true), on("benchmark", "H100", true)
	if !differInGPU(alone, dropIn) || !differInGPU(alone, own) || differInGPU(dropIn, own) {
		t.Error(Differences(alone, dropIn), Differences(alone, own), Differences(dropIn, own))
	}
}
