package page

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestACulpritHasItsEvidenceIdentityAndAction(t *testing.T) {
	run := checkReport(4, 2, numberedHost)
	run.Check.Coverage = &result.Coverage{Hosts: result.Tested{Tested: 4, Present: 5}}
	nic := result.Part{Kind: result.PartNIC, Name: "mlx5_1", Hosts: []string{"n1"}, GUID: "0x2a", Firmware: "28.39"}
	run.Findings[0].Parts = []result.Part{nic}
	run.Findings[0].Action = result.Replace
	uplink := result.Part{Kind: result.PartUplink, Name: "<leaf2>", Hosts: []string{"n2", "n3"}}
	run.Findings = append([]result.Finding{
		{Severity: result.Warning, Kind: "throttled", Message: "it is hot"},
		{Severity: result.Error, Action: result.Inspect, Parts: []result.Part{uplink}},
	}, run.Findings...)

	wantText(t, render(t, run),
		"Failed: 1 host at fault (n1), and the uplink of <leaf2> tested 4 of 5 hosts · 2 errors, 1 warning",
		"Identity the uplink of <leaf2> · n2, n3 Action inspect",
		"n1 · NIC mlx5_1", "it is slow", "| rail 1 | ▼ 24.00 GB/s | 48.00 GB/s | 50%",
		"NIC mlx5_1 · n1 · switch leaf0 · GUID 0x2a · firmware 28.39 Action replace",
		"it is hot", "Hosts at fault: n1", "1 unjudged")
}

func TestAPassThatJudgedNoSpeedIsInDoubt(t *testing.T) {
	stage := result.Stage{Name: result.StageRail, Scores: []result.Score{{Host: "n0", Grade: result.Unjudged}}}
	check := &result.Check{Stages: []result.Stage{stage}, Coverage: &result.Coverage{}}
	page := render(t, &result.Report{Status: result.OK, Check: check})
	if want := `<h1 class="doubt">Passed, but a check judged no speed</h1>`; !strings.Contains(page, want) {
		t.Errorf("the page lacks %s", want)
	}
}

func TestAnUnjudgedScoreIsNotABadOne(t *testing.T) {
	score := func(host string, grade result.Grade, reference float64) result.Score {
		return result.Score{Host: host, Bandwidth: 10, Reference: reference, Grade: grade}
	}
	check := &result.Check{Tolerance: 0.15, Stages: []result.Stage{
		{Name: result.StageLeaf, Scores: []result.Score{
			score("", result.Broken, 0),
			score("unjudged", result.Unjudged, 0),
			score("good", result.Unjudged, 0),
			score("flapping", result.Unjudged, 0),
		}},
		{Name: result.StageAcross, Scores: []result.Score{
			score("good", result.Good, 10),
			score("flapping", result.Intermittent, 10),
		}},
	}}
	wantText(t, render(t, &result.Report{Status: result.OK, Check: check}),
		"| flapping | ° 10.00 | ~ 10.00 | good | ° 10.00 | 10.00 | unjudged | ° 10.00 |")
}

func TestEveryFigureOfAHostIsOnItsSheet(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rails := rapid.IntRange(1, 4).Draw(r, "rails")
		name := func(host int) string { return fmt.Sprintf("a-name-of-thirty-four-letters-%04d", host) }
		report := checkReport(rapid.IntRange(1, 20).Draw(r, "hosts"), rails, name)
		products := result.GPUStage{Name: "product_bf16", Unit: result.UnitTFLOPS}
		for _, rank := range report.Ranks {
			score := result.GPUScore{Host: rank.Host, Rank: rank.Rank, Grade: result.Good}
			score.Figure = 600 + float64(rank.Rank)
			products.Scores = append(products.Scores, score)
		}
		report.Check.GPUStages = []result.GPUStage{products}

		view := newCheckView(&run{Report: report})
		host := rapid.SampledFrom(view.hosts).Draw(r, "host")
		sheet := fmt.Sprint(view.sheet(host).Fold.Blocks[0].Table, view.sheet(host).Fold.Blocks[1].Table)
		for _, reading := range host.readings {
			if figure := human.Figure(reading.figure); !strings.Contains(sheet, figure) {
				r.Fatalf("the sheet of %s lacks %s of %s: %s", host.name, figure, reading.stage, sheet)
			}
		}
	})
}

func TestTheFleetIsLaidOutBySwitchAndRail(t *testing.T) {
	run := checkReport(48, 2, numberedHost)
	run.Check.Stages = run.Check.Stages[len(run.Check.Stages)-4:]
	wantText(t, render(t, run),
		"leaf0 n0 … n15 host rail 0 rail 1 ▼", "n1 : rail 1", "leaf2 n32 … n47", "n42 : rail 1", "leaf1 n16 … n31",
		"| switch | hosts | rail 0 GB/s | rail 1 GB/s | leaf0 | 16 hosts", "▼ 24.00 | leaf2", "▼ 24.00 | leaf1")
}

func TestARailWithALeafOfItsOwnIsShownThere(t *testing.T) {
	run := checkReport(2, 2, numberedHost)
	for i := range run.Check.Inventory {
		run.Check.Inventory[i].GPUs = []result.GPUPlace{{Rank: 2*i + 1, NICs: []string{"mlx5_1"}}}
		run.Check.Inventory[i].NICs = []result.NIC{{Name: "mlx5_1", Switch: "second"}}
	}
	wantText(t, render(t, run), "second n0 … n1 NIC 1", "rail 1", "n1 : rail 1", "leaf0 n0 … n1")
}

func TestPathsAreAMatrix(t *testing.T) {
	run := checkReport(2, 1, numberedHost)
	run.Check.Stages[0].Paths = []result.Path{
		{From: "leaf2", To: "leaf2", Median: 48, Grade: result.Good},
		{From: "leaf10", To: "leaf2", Median: 24, Grade: result.Slow},
	}
	wantText(t, render(t, run), "| group | leaf2 | leaf10 | leaf2 | 48.00 | ▼ 24.00 | leaf10 | ▼ 24.00 |")

	for i := range 2 * maxMatrix {
		path := result.Path{From: "leaf2", To: fmt.Sprint("far", i), Median: 50 + float64(i), Grade: result.Good}
		run.Check.Stages[0].Paths = append(run.Check.Stages[0].Paths, path)
	}
	wantText(t, render(t, run), "These 16 of 34 groups have the slowest paths", "| leaf2 | far31 | 81.00")
}

func TestEveryShadeButGoodHasAMarkOfItsOwn(t *testing.T) {
	seen := map[string]shade{"": fine}
	for _, s := range shadesWorstFirst[:fine.order()] {
		if other, isTaken := seen[s.Mark()]; isTaken {
			t.Errorf("only colour tells %s from %s", s, other)
		}
		seen[s.Mark()] = s
	}
}

func BenchmarkACheckOf100000Ranks(b *testing.B) {
	run := checkReport(12_500, 8, numberedHost)
	for b.Loop() {
		render(b, run)
	}
}
