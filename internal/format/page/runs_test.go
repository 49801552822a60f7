package page

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/nightly"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func renderFolder(t testing.TB, dir string) string {
	t.Helper()
	folder, err := runfile.ListFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	var runs Runs
	runs.AddFolder(folder)
	drawn, err := runs.Draw()
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := drawn.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheLatestNightLeadsWhateverTheOrderOfTheFiles(t *testing.T) {
	fleet := nightly.Fleet{Hosts: 2, GPUs: 1, Brief: true}
	var all []int
	var reports []*result.Report
	for night := range 2 * maxEarlierRuns {
		all = append(all, night)
		reports = append(reports, fleet.Report(night))
	}

	rapid.Check(t, func(r *rapid.T) {
		var runs Runs
		for _, night := range rapid.Permutation(all).Draw(r, "order") {
			runs.Add(runfile.File{Name: fmt.Sprint(night), Runs: reports[night : night+1]})
		}
		for age, run := range runs.all {
			isInOrder := run.name == fmt.Sprint(len(all)-1-age)
			if !isInOrder || run.isEarlier != (age > 0) || run.isTrimmed != (age > maxEarlierRuns) {
				r.Fatalf("place %d has night %s, earlier: %t, trimmed: %t", age, run.name, run.isEarlier, run.isTrimmed)
			}
		}
	})
}

func TestAFolderShowsHostsByNight(t *testing.T) {
	onRail := nightly.Only(nightly.Site{Stage: result.StageRail, Host: 2, Index: 1})
	fleet := nightly.Fleet{
		Hosts: 4, GPUs: 2, Brief: true,
		Effects: []nightly.Effect{nightly.Decline(30, 1, 0.5, onRail), nightly.Decline(31, 1, -1, onRail)},
		Away:    func(night, host int) bool { return night == 31 && host == 2 },
	}
	dir := t.TempDir()
	if err := fleet.Write(dir, 33); err != nil {
		t.Fatal(err)
	}
	testenv.WriteFile(t, filepath.Join(dir, "torn.json"), `{"schema":`, 0o644)

	wantText(t, renderFolder(t, dir),
		"Passed", nightly.FileName(32), "Of 32 earlier runs since 2026-01-01, 1 did not pass.",
		"1 file could not be read",
		"Hosts by night, 2026-02-02 back to 2026-01-03", "| "+nightly.HostName(2)+" | 100 | | ▼50 | 100",
		"2 older nights", "Latest first", nightly.FileName(31), nightly.FileName(30), "✕ Failed", nightly.FileName(0),
		"torn.json | ", "cut short")
}

func TestAPartThatLosesSpeedIsNamedWhileItStillPasses(t *testing.T) {
	onRail := nightly.Only(nightly.Site{Stage: result.StageRail, Host: 5, Index: 1})
	fleet := nightly.Fleet{
		Hosts: 8, GPUs: 2, Noise: 0.005, Seed: 1, Brief: true,
		Effects:  []nightly.Effect{nightly.Decline(20, 1, 0.09, onRail)},
		Upgrades: []nightly.Upgrade{{Night: 10, NCCL: "2.99.1"}},
	}
	dir := t.TempDir()
	if err := fleet.Write(dir, 30); err != nil {
		t.Fatal(err)
	}
	host := nightly.HostName(5)
	wantText(t, renderFolder(t, dir),
		"Passed, but "+host+" lost speed", "Beside its past: 1 error, 0 warnings", host+" · NIC mlx5_1",
		"Changes of set-up", "| 2026-01-11 | NCCL", "2.99.1", "Hosts by night", "| "+host+" | ▽")
}

func TestALaterCheckOfOtherHostsClearsNoCulprit(t *testing.T) {
	earlier := checkReport(4, 2, numberedHost)
	earlier.Started = nightly.Started(0)
	passOf := func(hosts int) *result.Report {
		later := checkReport(hosts, 1, numberedHost)
		later.Status = result.OK
		later.Started = nightly.Started(1)
		later.Check.GPUStages = []result.GPUStage{{Name: result.StageLoad}}
		return later
	}
	wantText(t, render(t, earlier, passOf(1)), "Passed, but an earlier run blames n1, which no later one tested")
	wantText(t, render(t, earlier, passOf(4)), "Passed run1.json", "Of 1 earlier run since 2026-01-01, 1 did not pass.")
}

func TestAFileThatIsNotComparedSaysWhy(t *testing.T) {
	other := sweepReport(100)
	for i := range other.Results {
		other.Results[i].Collective = "broadcast"
	}
	wantText(t, render(t, sweepReport(100), other, explainReport()),
		"1 file could not be compared", "not compared with run0.json: nothing can be compared")
}

func TestAFoldersLatestBenchmarkIsHeldToTheLastThatPassed(t *testing.T) {
	dir := t.TempDir()
	for night, peak := range slices.All([]float64{100, 20, 50}) {
		run := sweepReport(peak)
		run.Schema = result.Schema
		run.Started = nightly.Started(night)
		if night == 1 {
			run.Status = result.Interrupted
		}
		if err := nightly.Save(filepath.Join(dir, fmt.Sprint(9-night, ".json")), run); err != nil {
			t.Fatal(err)
		}
	}
	wantText(t, renderFolder(t, dir),
		"Passed, but "+filepath.Join(dir, "7.json")+" is slower than "+filepath.Join(dir, "9.json"))
}

func TestOnlyARunOfItsKindReplacesAFailedOne(t *testing.T) {
	for want, change := range map[string]func(failed *result.Report){
		"The verdict is that of the latest": func(failed *result.Report) { failed.Results, failed.Ranks = nil, nil },
		"Failed in 1 of 2 runs":             func(failed *result.Report) { failed.Ranks = make([]result.Rank, 64) },
	} {
		dir := t.TempDir()
		for night := range 2 {
			run := sweepReport(100)
			run.Schema = result.Schema
			run.Started = nightly.Started(night)
			if night == 0 {
				run.Status = result.Failed
				change(run)
			}
			if err := nightly.Save(filepath.Join(dir, fmt.Sprint(night, ".json")), run); err != nil {
				t.Fatal(err)
			}
		}
		wantText(t, renderFolder(t, dir), want)
	}
}
