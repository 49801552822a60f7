package comparison

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// goodRun returns a benchmark of two cases that passed.
func goodRun(ranks int, backend string) *result.Report {
	return &result.Report{
		Command: "benchmark", Status: result.OK, Backend: backend,
		Ranks: make([]result.Rank, ranks), Results: []result.Row{row(1, 100), row(2, 100)},
	}
}

func fail(code exit.Code) func(*result.Report) {
	return func(run *result.Report) {
		run.Status = result.Failed
		run.ExitCode = int(code)
		run.Findings = []result.Finding{result.Blame(nil, code.Kind(), "the cause")}
	}
}

// endings are ways in which a good run could have ended instead, with the flaw of each.
var endings = []struct {
	change func(*result.Report)
	want   Flaw
}{
	{change: func(*result.Report) {}},
	{change: func(run *result.Report) { run.Findings = []result.Finding{{Severity: result.Warning}} }},
	{change: fail(exit.NCCL), want: Flaw{Kind: FailedRun, Reason: "failed: the cause"}},
	{change: fail(exit.Timeout), want: Flaw{Kind: FailedRun, Reason: "hung or lost a rank: the cause"}},
	{change: fail(exit.BadVerdict), want: Flaw{Kind: FailedRun, Reason: "failed: the cause", Finished: true}},
	{
		change: func(run *result.Report) { run.Status = result.Interrupted },
		want:   Flaw{Kind: CutShort, Reason: "was cut short"},
	},
	{
		change: func(run *result.Report) { run.Results[0].Wrong = new(int64(1)) },
		want:   Flaw{Kind: WrongData, Reason: "had wrong data"},
	},
	{
		change: func(run *result.Report) { run.Results = []result.Row{row(0, 5)} },
		want:   Flaw{Kind: NothingMeasured, Reason: "measured nothing"},
	},
}

func TestWhyARunIsUnsound(t *testing.T) {
	for i, ending := range endings {
		run := goodRun(2, "nccl")
		ending.change(run)
		if got, unsound := Unsound(run); got != ending.want || unsound != (ending.want.Kind != "") {
			t.Errorf("ending %d: got %+v and %t, want %+v", i, got, unsound, ending.want)
		}
	}
	if flaw, unsound := Unsound(&result.Report{Command: "doctor", Status: result.OK}); unsound {
		t.Errorf("the doctor, which times nothing, %s", flaw.Reason)
	}
}

func TestOnlySoundAndLikeRunsPass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sound := true
		draw := func(name string) runfile.File {
			ranks := rapid.IntRange(0, 2).Draw(t, name+" ranks")
			backend := rapid.SampledFrom([]string{"", "nccl", "host"}).Draw(t, name+" back end")
			f := runfile.File{Name: name}
			for _, at := range rapid.SliceOfN(rapid.IntRange(0, len(endings)-1), 1, 2).Draw(t, name+" endings") {
				run := goodRun(ranks, backend)
				endings[at].change(run)
				sound = sound && endings[at].want.Kind == ""
				f.Runs = append(f.Runs, run)
			}
			return f
		}
		before, after := draw("before"), draw("after")
		rules := Rules{AllowDifferent: rapid.Bool().Draw(t, "allow different")}

		a, b := before.Runs[0], after.Runs[0]
		differs := len(a.Ranks)*len(b.Ranks) > 0 && len(a.Ranks) != len(b.Ranks) ||
			a.Backend != "" && b.Backend != "" && a.Backend != b.Backend
		isRefused := differs && !rules.AllowDifferent

		c, err := rules.Compare(before, after)
		if err != nil {
			t.Fatal(err)
		}
		passes := !(&result.Report{Findings: c.Findings}).HasErrors()
		if passes != (sound && !isRefused) || strings.Contains(kinds(c.Findings), NotComparable) != isRefused {
			t.Errorf("sound is %t and refused is %t, but the findings are %q", sound, isRefused, kinds(c.Findings))
		}
		if c.Coverage.Compared != len(c.Lines) || passes && len(c.Lines) == 0 || isRefused && len(c.Lines) > 0 {
			t.Errorf("%d lines, with the coverage %+v and the findings %q", len(c.Lines), c.Coverage, kinds(c.Findings))
		}
	})
}

func TestAComparisonSaysHowMuchItCovered(t *testing.T) {
	baseline := file("base", row(1, 100), row(2, 100), row(3, 100))
	run := &result.Report{Results: []result.Row{row(3, 100), row(4, 100)}}
	Gate{Baseline: &baseline}.Apply(run)

	c, _ := run.Comparison.(*Comparison)
	if want := (Coverage{Compared: 1, Before: 3, After: 2}); c == nil || c.Coverage != want {
		t.Fatalf("the run's comparison is %+v, want the coverage %+v", c, want)
	}
	const want = "compared 1 of the baseline's 3 cases, and 1 of the run's 2"
	if !slices.ContainsFunc(run.Notes, func(note string) bool { return strings.HasSuffix(note, want) }) {
		t.Errorf("the notes are %q, want one that ends in %q", run.Notes, want)
	}
}

func TestAGateThatJudgedNothingSaysSo(t *testing.T) {
	alone := goodRun(2, "nccl")
	alone.Ranks[1].Group = 1
	collapsed := &result.Report{Soak: &result.Soak{Timeline: []result.SoakPoint{
		{BusBW: 50, Seconds: 1}, {BusBW: 50, Seconds: 1}, {BusBW: 5, Seconds: 10},
	}}}

	for name, c := range map[string]struct {
		gate Gate
		run  *result.Report
		want string
	}{
		"one rank":               {Gate{MinBusBW: 1}, goodRun(1, "nccl"), "error below_minimum"},
		"groups of one rank":     {Gate{MinBusBW: 1}, alone, "error below_minimum"},
		"a soak with no pass":    {Gate{MinBusBW: 1}, &result.Report{Soak: &result.Soak{}}, "error below_minimum"},
		"few, but long and slow": {Gate{MinBusBW: 40}, collapsed, "error below_minimum"},
		"an unread baseline":     {Gate{WantsBaseline: true}, goodRun(2, "nccl"), "error nothing_judged"},
		"an empty name":          {Gate{BlankBaseline: true}, goodRun(2, "nccl"), "warning no_baseline"},
	} {
		c.gate.Apply(c.run)
		if got := kinds(c.run.Findings); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALogThatStopsListingRanksMayHaveHadMore(t *testing.T) {
	shortened := goodRun(8, "nccl")
	shortened.Ranks[7].Unlisted = true
	for ranks, want := range map[int]string{4: "error not_comparable", 8: "", 16: ""} {
		if got := kinds(mustCompare(t, fileOf(*shortened), fileOf(*goodRun(ranks, "nccl")), 0).Findings); got != want {
			t.Errorf("8 ranks or more, and then %d: got %q, want %q", ranks, got, want)
		}
	}
}
