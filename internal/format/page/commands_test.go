package page

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestTheResultsOfEveryCommandAreShown(t *testing.T) {
	for file, texts := range map[string][]string{
		"tune.json":    {"has 9 rules", "| 2 KiB | 9 | 25.50 us | 20.50 us | +24.4% | tree · ll"},
		"doctor.json":  {"| interface | ok | lo 127.0.0.1/8 | node1", "| NCCL_RAS_ADDR | 127.0.0.1:28028"},
		"loop.json":    {"| persistent | 6.50 us | 3.31× | 0"},
		"status.json":  {"Movement: stuck", "rank 2: GPU 0, process 980 on 127.0.0.1"},
		"compare.json": {"6 cases same", "| 1 KiB | same | +0.0% | 140.6 us | 140.6 us"},
		"soak.json":    {"counted back from the run's end", "| all_reduce | 1 KiB | 307 | 93.70 us"},
	} {
		t.Run(file, func(t *testing.T) {
			saved, err := runfile.Load("../../../test/contract/testdata/885baaa/" + file)
			if err != nil {
				t.Fatal(err)
			}
			wantText(t, render(t, saved.Runs...), texts...)
		})
	}
}

func TestEveryPointOfAChartIsInATable(t *testing.T) {
	wantText(t, render(t, sweepReport(360), sweepReport(240)),
		"| run0.json time | run0.json bandwidth | run0.json, in place time",
		"| 8 MiB | 35.30 us | 237.6 GB/s | 34.41 us | 243.8 GB/s | 46.95 us | 178.7 GB/s | 45.61 us | 183.9 GB/s")
}

func TestARunKeepsItsStyleInEveryChart(t *testing.T) {
	both := sweepReport(100)
	for _, row := range sweepReport(100).Results {
		row.Collective = "broadcast"
		both.Results = append(both.Results, row)
	}
	var styles []string
	legend := regexp.MustCompile(`href="#m(\d)"[^<]*</svg>run1.json<`)
	for _, match := range legend.FindAllStringSubmatch(render(t, sweepReport(100), both), -1) {
		styles = append(styles, match[1])
	}
	if want := []string{"1", "1"}; !slices.Equal(styles, want) {
		t.Errorf("the second run has the styles %v, want %v", styles, want)
	}
}

func TestAStallHasItsTimeOfDay(t *testing.T) {
	run := soakReport("it stalled")
	run.Started = time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)
	run.Finished = run.Started.Add(2*time.Hour + 9*time.Second)
	wantText(t, render(t, run), "up to 9s late", "| 1h0m0s | 2027-01-02 04:00:09.0 UTC | it stalled")

	run.Soak.Started = run.Started.Add(8 * time.Second)
	wantText(t, render(t, run), "| 1h0m0s | 2027-01-02 04:00:08.0 UTC | it stalled")
}

// explainReport returns the explanation of a job of two hosts, in which rank 3 never joined.
func explainReport() *result.Report {
	cause := result.Cause{
		Severity: result.Error, Kind: "never_joined", Summary: "rank 3 never joined", Fix: "Look at its stack.",
		Ranks: []int{3}, Waiting: []int{0, 1, 2}, Evidence: []string{"It stopped at collective 4."},
		Frames: []result.Frame{{Function: "train_step", File: "train.py", Line: 66}},
	}
	run := &result.Report{Status: result.Failed, Command: "explain", Findings: []result.Finding{cause.Finding()}}
	run.Explain = &result.Explanation{
		Ranks: 4, Recorded: 3, Causes: []result.Cause{cause},
		Traffic: []result.Traffic{{Communicator: "world", Ranks: 4, Collective: "all_reduce", Bytes: 4096, Count: 7}},
	}
	for rank := range 4 {
		run.Ranks = append(run.Ranks, result.Rank{Rank: rank, Host: numberedHost(rank / 2)})
	}
	return run
}

func TestAJobsWaitsAreShownByHost(t *testing.T) {
	wantText(t, render(t, explainReport()),
		"Failed: see rank 3 on n1 3 of 4 ranks recorded",
		"It stopped at collective 4. train_step at train.py:66 Action Look at its stack.",
		"| host | started it | only waited | n1 | ✕ rank 3 | rank 2 | n0 | | ranks 0-1",
		"| world | 4 | all_reduce | 4 KiB | 7")
}
