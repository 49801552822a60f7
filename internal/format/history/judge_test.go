package history_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/nightly"
)

var (
	link = nightly.Site{Stage: result.StageRail, Host: 2, Index: 1}
	gpu  = nightly.Site{Stage: result.StageMemory, Host: 0, Index: 1}
)

func quiet(hosts int, effects ...nightly.Effect) nightly.Fleet {
	return nightly.Fleet{Hosts: hosts, GPUs: 2, Noise: 0.005, Seed: 1, Brief: true, Effects: effects}
}

func everywhere(nightly.Site) bool { return true }

func onRails(at nightly.Site) bool { return at.Stage == result.StageRail }

func TestWhoIsBlamed(t *testing.T) {
	with := func(fleet nightly.Fleet, edit func(*nightly.Fleet)) nightly.Fleet {
		edit(&fleet)
		return fleet
	}
	upgrade := func(f *nightly.Fleet) { f.Upgrades = []nightly.Upgrade{{Night: 45, NCCL: "2.28.3"}} }
	decline := func(first, nights int, loss float64, site nightly.Site) nightly.Effect {
		return nightly.Decline(first, nights, loss, nightly.Only(site))
	}
	step := func(night int, loss float64, applies func(nightly.Site) bool) nightly.Effect {
		return nightly.Decline(night, 1, loss, applies)
	}
	const fleet = "declining_fleet []"

	for name, c := range map[string]struct {
		fleet nightly.Fleet
		want  []string
	}{
		"steady":                {quiet(8), nil},
		"no noise at all":       {with(quiet(4), func(f *nightly.Fleet) { f.Noise = 0 }), nil},
		"a drift":               {quiet(8, decline(20, 30, 0.08, link)), []string{nameOf(link)}},
		"an old step":           {quiet(8, decline(10, 1, 0.08, gpu)), []string{nameOf(gpu)}},
		"a step tonight":        {quiet(8, decline(49, 1, 0.08, gpu)), []string{nameOf(gpu)}},
		"within the tolerance":  {quiet(8, decline(20, 1, 0.025, gpu)), nil},
		"a gain":                {quiet(3, decline(30, 1, -0.12, link)), nil},
		"mended last night":     {quiet(8, decline(20, 1, 0.1, link), decline(49, 1, -0.11, link)), nil},
		"blamed by its check":   {quiet(8, decline(20, 30, 0.3, link)), nil},
		"a step of all":         {quiet(8, step(45, 0.1, everywhere)), []string{fleet}},
		"a step of all tonight": {quiet(8, step(49, 0.1, everywhere)), []string{fleet}},
		"a drift of all":        {quiet(8, nightly.Decline(20, 30, 0.08, onRails)), []string{fleet}},
		"a settled step of all": {quiet(8, step(10, 0.1, everywhere)), nil},
		"a part behind a step of all": {
			quiet(8, step(40, 0.05, onRails), decline(20, 30, 0.08, link)), []string{nameOf(link), fleet},
		},
		"a whole rail": {
			quiet(8, step(40, 0.08, func(at nightly.Site) bool { return onRails(at) && at.Index == 1 })),
			[]string{"declining_rail [] rail 1"},
		},
		"a leaf": {
			quiet(36, step(40, 0.08, func(at nightly.Site) bool { return onRails(at) && at.Host >= 32 })),
			[]string{"declining_switch [] leaf2"},
		},
		"a GPU that slows its host and the job": {
			quiet(8, step(40, 0.08, func(at nightly.Site) bool {
				return at == gpu || at == nightly.Site{Stage: result.StageHost} || at.Host < 0
			})),
			[]string{nameOf(gpu)},
		},
		"a lone host": {quiet(1, decline(20, 30, 0.08, gpu)), []string{nameOf(gpu)}},
		"all GPUs of a lone host": {
			with(quiet(1, step(30, 0.08, func(at nightly.Site) bool { return at.Stage == gpu.Stage })),
				func(f *nightly.Fleet) { f.GPUs = 4 }),
			[]string{
				"declining_gpu [gpu0000] GPU 0", "declining_gpu [gpu0000] GPU 1",
				"declining_gpu [gpu0000] GPU 2", "declining_gpu [gpu0000] GPU 3",
			},
		},
		"a lone host's upgrade": {with(quiet(1, step(45, 0.1, everywhere)), upgrade), []string{fleet}},
		"both ends of one link": {quiet(2, step(40, 0.08, onRails)), []string{fleet}},
		"a slower card swapped in": {
			with(quiet(8, decline(30, 1, 0.08, gpu)), func(f *nightly.Fleet) {
				f.Swaps = []nightly.Swap{{Night: 30, Host: gpu.Host, Index: gpu.Index}}
			}), nil,
		},
		"most hosts are new and faster": {
			with(quiet(10, step(0, -0.1, func(at nightly.Site) bool { return at.Host >= 3 })), func(f *nightly.Fleet) {
				f.Away = func(night, host int) bool { return host >= 3 && night < 35 }
			}), nil,
		},
		"hosts take turns away": {
			with(quiet(8, decline(20, 30, 0.08, link)), func(f *nightly.Fleet) {
				f.Away = func(night, host int) bool { return (night+host)%4 == 0 }
			}), []string{nameOf(link)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			judged := judgeLast(nights(c.fleet, 50))
			inAnyOrder := cmpopts.SortSlices(strings.Compare)
			if diff := cmp.Diff(c.want, culpritsOf(judged), inAnyOrder); diff != "" {
				t.Errorf("culprits (-want +got):\n%s%v", diff, judged.Findings)
			}
		})
	}
}

func TestADeclineHasItsEvidenceAndIdentity(t *testing.T) {
	judged := judgeLast(nights(quiet(8, nightly.Decline(20, 30, 0.08, nightly.Only(link))), 50))
	if len(judged.Declines) != 1 || len(judged.Findings) != 1 {
		t.Fatalf("declines %v, findings %v; want one of each", judged.Declines, judged.Findings)
	}
	d, finding := judged.Declines[0], judged.Findings[0]
	if d.Shape != history.Drift || math.Abs(d.Change+0.08) > 0.01 || math.Abs(float64(d.Night-20)) > 3 ||
		math.Abs(d.Before-46) > 0.5 {
		t.Errorf("got %v; want a drift of 8%% from 46 GB/s, since night 20", d)
	}
	if finding.Action != result.Inspect || finding.Parts[0].GUID != "a088:c203:0002:0001" {
		t.Errorf("the finding lacks its action or the NIC's GUID: %+v", finding)
	}
}

func TestChangesOfSetUpAreShownBesideSteps(t *testing.T) {
	fleet := quiet(8, nightly.Decline(10, 1, -0.05, onRails), nightly.Decline(42, 1, 0.09, onRails))
	fleet.Upgrades = []nightly.Upgrade{
		{Night: 10, Driver: "575.51"}, {Night: 25, NCCL: "2.28"}, {Night: 42, NCCL: "2.29"},
	}
	judged := judgeLast(nights(fleet, 50))

	var got []string
	for _, step := range history.Fold(judged.Steps) {
		got = append(got, fmt.Sprintf("%s %d %+.2f %v", step.Title, step.Night, step.Change, step.Beside))
	}
	want := []string{"rails 0-1 10 +0.05 [driver 570.86.15 to 575.51]", "rails 0-1 42 -0.09 [NCCL 2.28 to 2.29]"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("steps (-want +got):\n%s", diff)
	}
	if len(judged.Changes) != 3 {
		t.Errorf("changes = %v; want all three", judged.Changes)
	}
	if f := judged.Findings; len(f) != 1 || f[0].Action != result.Configure || !strings.Contains(f[0].Message, "2.29") {
		t.Errorf("findings = %v; want one that names the new NCCL", f)
	}
}

func TestAHostsOwnDriverIsShownBesideItsStep(t *testing.T) {
	judged := judgeLast(nights(quiet(8, nightly.Decline(15, 1, 0.08, nightly.Only(gpu))), 20,
		func(night int, report *result.Report) {
			if night >= 15 {
				report.Doctor.Hosts[gpu.Host].Checks[0].Text = "580.1, libnvidia-ml.so.1"
			}
		}))
	if f := judged.Findings; len(f) != 1 || !strings.HasSuffix(f[0].Message, "with driver 570.86.15 to 580.1") {
		t.Errorf("findings = %v; want one that ends with the host's driver", f)
	}
}

func TestOneLowNightIsAWarningWhereOthersHaveRecovered(t *testing.T) {
	dips := func(night int, at nightly.Site) float64 {
		if at == gpu && night == 10 || at == link && night >= 20 {
			return 0.9
		}
		return 1
	}
	runs := nights(quiet(8, dips), 22)
	if f := judgeLast(runs[:21]).Findings; len(f) != 1 || f[0].Kind != history.Dip || f[0].Severity != result.Warning {
		t.Errorf("after one night, findings = %v; want only a warning", f)
	}
	if got := culpritsOf(judgeLast(runs)); !slices.Equal(got, []string{nameOf(link)}) {
		t.Errorf("after two nights, culprits = %v", got)
	}
}

func TestRunsAreLeftOutWithAReason(t *testing.T) {
	dead := func(night int, at nightly.Site) float64 {
		if at == link && night == 6 {
			return 0
		}
		return 1
	}
	runs := nights(quiet(4, dead), 16, func(night int, report *result.Report) {
		switch night {
		case 0:
			report.Status = result.Interrupted
		case 1:
			report.Status, report.ExitCode = result.Failed, 4
		case 2:
			report.Backend = "host"
		case 3:
			report.Check.Bytes = 1 << 20
		case 4:
			report.Command = "doctor"
		case 5:
			report.Check.Stages, report.Check.GPUStages = nil, nil
		}
	})
	h := build(runs...)
	judged := history.Judge(h, 14, history.Options{})

	var reasons []string
	for _, left := range judged.LeftOut {
		reasons = append(reasons, left.Reason)
	}
	want := []string{
		"it was cut short", "it failed with exit code 4 before its verdict", "its back end is host, not nccl",
		"it measured at 1 MiB, not 128 MiB", "it is not a check", "it measured nothing", "it ran later",
	}
	if diff := cmp.Diff(want, reasons); diff != "" {
		t.Errorf("reasons (-want +got):\n%s", diff)
	}
	if h.Nights[6].Status != result.Failed || judged.Nights != 8 || len(judged.Findings) > 0 {
		t.Errorf("%d nights, findings %v; want a pass by 8, of which one failed", judged.Nights, judged.Findings)
	}
	for _, night := range []int{0, 1, 5} {
		got := culpritsOf(history.Judge(h, night, history.Options{}))
		if !slices.Equal(got, []string{"unsound_run []"}) {
			t.Errorf("night %d as the run gives %v", night, got)
		}
	}
}

func TestTooLittlePastIsNoPass(t *testing.T) {
	runs := nights(quiet(4), history.MinNights+1)
	for count := 1; count <= history.MinNights; count++ {
		if got := culpritsOf(judgeLast(runs[:count])); !slices.Equal(got, []string{"too_little_past []"}) {
			t.Errorf("%d nights give %v", count, got)
		}
	}
	if got := judgeLast(runs).Findings; len(got) > 0 {
		t.Errorf("enough nights give %v", got)
	}
}

func TestCoverageCountsWhatHadAPast(t *testing.T) {
	fleet := quiet(6)
	fleet.Away = func(night, host int) bool { return host == 5 && night < 9 || host == 4 && night == 11 }
	fleet.Swaps = []nightly.Swap{{Night: 10, Host: 0, Index: 1}}
	judged := judgeLast(nights(fleet, 12))

	const want = "held 4 of 5 hosts, 7 of 10 GPUs, 8 of 10 NICs to 11 earlier checks since 2026-01-01"
	if !strings.HasPrefix(judged.Summary(), want) || len(judged.Findings) > 0 {
		t.Errorf("summary %q, findings %v; want a pass that %s", judged.Summary(), judged.Findings, want)
	}
	for _, name := range []string{"gpu0005", "gpu0004", "GPU 1 of gpu0000"} {
		if !strings.Contains(strings.Join(judged.Notes, " "), name) {
			t.Errorf("no note names %s: %q", name, judged.Notes)
		}
	}
}

func TestPartsThatHaveGoneAreAWarning(t *testing.T) {
	runs := nights(quiet(4), 10, func(night int, report *result.Report) {
		isDropped := func(s result.Stage) bool { return night == 9 && s.Name == result.StageRail }
		report.Check.Stages = slices.DeleteFunc(report.Check.Stages, isDropped)
	})
	got := judgeLast(runs).Findings
	if len(got) != 1 || got[0].Kind != history.PartsGone || !strings.Contains(got[0].Message, "NIC") {
		t.Errorf("a check with no rails gives %+v", got)
	}
}

func TestOrderAndCopiesDoNotMatter(t *testing.T) {
	runs := nights(quiet(3, nightly.Decline(8, 1, 0.08, nightly.Only(link))), 12)
	want := judgeLast(runs)
	rapid.Check(t, func(t *rapid.T) {
		copies := rapid.SliceOfN(rapid.SampledFrom(runs), 0, 3).Draw(t, "copies")
		h := build(rapid.Permutation(slices.Concat(runs, copies)).Draw(t, "order")...)
		got := history.Judge(h, h.LatestCheck(), history.Options{})
		if diff := cmp.Diff(want.Findings, got.Findings); diff != "" || len(got.Findings) != 1 || got.Nights != 11 {
			t.Fatalf("%d nights; findings (-want +got):\n%s", got.Nights, diff)
		}
	})
}

func TestAnyFiguresGiveFiniteShifts(t *testing.T) {
	h := build(nights(nightly.Fleet{Hosts: 3, GPUs: 1, Brief: true}, 12)...)
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.SampledFrom([]float32{1e-12, 0.9, 1, 1e12}), 37, 37).Draw(t, "values")
		for i, series := range h.Series {
			for night := range series.Points {
				value := values[(i*12+night)%len(values)]
				series.Points[night].Value = value
				series.Points[night].Faulty = value < 1 && i%2 == 0
			}
		}
		judged := history.Judge(h, 11, history.Options{})
		for _, s := range slices.Concat(judged.Declines, judged.Steps) {
			if sum := s.Before + s.After + s.Change + s.Sigmas; math.IsNaN(sum) || math.IsInf(sum, 0) {
				t.Fatalf("JSON cannot hold %+v", s)
			}
		}
	})
}
