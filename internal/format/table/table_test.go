package table

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// checkOutput compares what was printed with want, which starts with a line break so that it reads as a block.
func checkOutput(t *testing.T, got, want string) {
	t.Helper()
	want = strings.TrimPrefix(want, "\n")
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("output (-want +got):\n%s", diff)
	}
}

// conclude prints a report's summary, and checks that doing so leaves the report as it was.
func conclude(t *testing.T, table *Table, report *result.Report) {
	t.Helper()
	before := marshal(t, report)
	if err := table.Conclude(report); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(before, marshal(t, report)); diff != "" {
		t.Errorf("Conclude changed the report (-before +after):\n%s", diff)
	}
}

func marshal(t *testing.T, report *result.Report) string {
	t.Helper()
	text, err := json.MarshalIndent(report, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// newReport returns a report that passed, on hosts of equal size.
func newReport(hosts, ranksPerHost int) *result.Report {
	report := &result.Report{
		Status:   result.OK,
		Version:  "1.0",
		Backend:  plan.NCCL,
		Software: result.Software{NCCL: "2.28.3", CUDADriver: "13.0", MPI: "Open MPI 5"},
		Settings: &result.Settings{},
	}
	for rank := range hosts * ranksPerHost {
		gpu := rank % ranksPerHost
		report.Ranks = append(report.Ranks, result.Rank{
			Rank:   rank,
			Host:   fmt.Sprint("n", rank/ranksPerHost),
			Device: result.Device{GPUIndex: gpu, GPUName: "H100", PCIAddress: fmt.Sprintf("0000:%02x:00.0", gpu)},
		})
	}
	return report
}

func TestABenchmark(t *testing.T) {
	var out strings.Builder
	table := &Table{Out: &out}
	report := newReport(1, 2)
	report.Findings = []result.Finding{{Severity: result.Warning, Message: "an early warning", Fix: "its fix"}}

	before := marshal(t, report)
	table.Begin(report, 0)
	if diff := cmp.Diff(before, marshal(t, report)); diff != "" {
		t.Errorf("Begin changed the report (-before +after):\n%s", diff)
	}

	series := plan.Series{Collective: plan.AllReduce, Type: element.Float32, Ranks: 2}
	measure := func(bytes int64, inPlace bool, us float64, wrong *int64) {
		c := series.At(bytes)
		c.InPlace = inPlace
		row := result.NewRow(c, us)
		row.FastestUS, row.SlowestUS = 0.9*us, us
		row.Wrong = wrong
		report.Results = append(report.Results, row)
		table.Print(result.Measurement{Case: c, Overall: row, Groups: []result.Row{row}})
	}
	measure(1<<10, false, 10, new(int64(0)))
	measure(1<<10, true, 8, nil)
	measure(1<<30, false, 4000, new(int64(0)))
	measure(1<<30, true, 2000, new(int64(3)))

	report.Status = result.Failed
	report.Note("a note")
	report.Findings = append(report.Findings, result.Blame(report.Ranks[1:], "wrong_data", "wrong\ndata"))
	conclude(t, table, report)

	checkOutput(t, out.String(), `
ncclrun 1.0: nccl back end, NCCL 2.28.3, CUDA 13.0, Open MPI 5
2 ranks on 1 host
  rank 0  n0  GPU 0  0000:00:00.0  H100
  rank 1  n0  GPU 1  0000:01:00.0  H100
warning: an early warning
  fix: its fix

all_reduce float sum (bandwidths in GB/s)
           | out of place                                  | in place
      size |       time    algbw    busbw spread     check |       time    algbw    busbw spread     check
     1 KiB |   10.00 us     0.10     0.10    10%        ok |    8.00 us     0.13     0.13    10% unchecked
     1 GiB |    4.00 ms    268.4    268.4    10%        ok |    2.00 ms    536.9    536.9    10%     WRONG

all_reduce:  peak busbw 268.4 GB/s at 1 GiB  latency 10.00 us at 1 KiB
note: a note
error: wrong data
FAILED: see n0
`)
}

func TestLargeJobsAreShownByHostOrByKind(t *testing.T) {
	var out strings.Builder
	(&Table{Out: &out}).Begin(newReport(3, 8), 0)
	checkOutput(t, out.String(), `
ncclrun 1.0: nccl back end, NCCL 2.28.3, CUDA 13.0, Open MPI 5
24 ranks on 3 hosts
  n0  ranks 0-7    8 x H100
  n1  ranks 8-15   8 x H100
  n2  ranks 16-23  8 x H100
`)

	out.Reset()
	report := newReport(20, 8)
	report.Ranks = report.Ranks[:159]
	(&Table{Out: &out}).Begin(report, 0)
	checkOutput(t, out.String(), `
ncclrun 1.0: nccl back end, NCCL 2.28.3, CUDA 13.0, Open MPI 5
159 ranks on 20 hosts
  19 hosts  8 x H100  n0, n1, n2, n3, n4, n5, n6, n7 and 11 more
  1 host    7 x H100  n19
`)
}

func TestNonBlockingCommunicatorsAreMentioned(t *testing.T) {
	report := newReport(1, 1)
	report.Settings.NonBlocking = true
	var out strings.Builder
	(&Table{Out: &out}).Begin(report, 0)

	checkOutput(t, out.String(), `
ncclrun 1.0: nccl back end, NCCL 2.28.3, CUDA 13.0, Open MPI 5, non-blocking communicators
1 rank on 1 host
  rank 0  n0  GPU 0  0000:00:00.0  H100
`)
}

func TestTheEnqueueTimeIsThatOfTheSlowestThread(t *testing.T) {
	c := plan.Series{Collective: plan.PutPingPong, Type: element.Float32, Ranks: 2}.At(1 << 10)
	row := result.NewRow(c, 10)
	var out strings.Builder
	table := &Table{Out: &out, CPUTime: true}
	table.Print(result.Measurement{Case: c, Overall: row, Groups: []result.Row{row}, EnqueueUS: 2, SlowestEnqueueUS: 3})

	checkOutput(t, out.String(), `

put_pingpong float (bandwidths in GB/s)
           | out of place
      size |       time    algbw    busbw spread    enqueue     check
     1 KiB |   10.00 us     0.10     0.20     0%    3.00 us unchecked
`)
}

func TestACheck(t *testing.T) {
	pair := func(a, b int, bandwidth float64, grade result.Grade) result.Score {
		return result.Score{Host: "n0", Ranks: []int{a, b}, Bandwidth: bandwidth, LatencyUS: 7, Grade: grade}
	}
	scores := []result.Score{pair(0, 1, 300, result.Good), pair(0, 2, 310, result.Good), pair(1, 2, 30, result.Slow)}
	stage := result.Stage{Name: result.StageGPUPairs, Rounds: 3, Median: 300, Scores: scores}
	report := &result.Report{Status: result.Failed, Check: &result.Check{Stages: []result.Stage{stage}}}

	var out strings.Builder
	conclude(t, &Table{Out: &out}, report)
	checkOutput(t, out.String(), `

stage        rounds  median      worst       ceiling  latency  grades
local pairs  3       300.0 GB/s  30.00 GB/s  -        7.00 us  2 ok, 1 slow

Pairs on n0, the host with the worst one: GB/s above the diagonal, microseconds below
rank  0     1      2
0     -     300.0  310.0
1     7.00  -      30.00
2     7.00  7.00   -

FAILED
`)
}

func TestASoak(t *testing.T) {
	report := &result.Report{Status: result.Interrupted, Soak: &result.Soak{
		Seconds:      90,
		Operations:   1000,
		Stalls:       1,
		DriftPercent: new(-2.5),
		Cases: []result.SoakCase{
			{Collective: "all_reduce", Bytes: 1 << 20, Operations: 1000, P50US: 40, P99US: 50, P999US: 90, MaxUS: 2e6},
		},
		GPUs: []result.SoakGPU{
			{Rank: 0, MaxTemperatureC: 60, Throttling: []string{result.PowerCap}},
			{Rank: 1, MaxTemperatureC: 85, Throttling: []string{"heat"}, NewErrors: map[string]uint64{"ecc": 2}},
		},
	}}

	var out strings.Builder
	conclude(t, &Table{Out: &out, Colour: true}, report)
	checkOutput(t, out.String(), `

collective  size   operations  p50       p99       p99.9     max
all_reduce  1 MiB  1000        40.00 us  50.00 us  90.00 us  2.00 s

1000 operations verified in 1m30s: 0 wrong, 1 stall, 0 recovered from; bandwidth drifted by -2.5%
The hottest GPU was rank 1's, at 85 C; 1 throttled; 2 new errors
`+"\x1b[33mINTERRUPTED\x1b[0m\n")
}

func TestARunThatNeverBeganShowsOnlyItsFindings(t *testing.T) {
	report := &result.Report{
		Status:   result.Failed,
		Notes:    []string{"a note"},
		Findings: []result.Finding{{Severity: result.Error, Message: "no GPU"}},
	}
	var out strings.Builder
	conclude(t, &Table{Out: &out}, report)
	checkOutput(t, out.String(), "error: no GPU\n")
}
