package page

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// checkReport returns a check of a made-up fleet, in which every 41st host is slow on rail 1.
func checkReport(hosts, rails int, hostName func(int) string) *result.Report {
	check := &result.Check{Tolerance: 0.15, Bytes: 1 << 28}
	run := &result.Report{Status: result.Failed, Command: "check", Backend: "nccl", Check: check}
	for host := range hosts {
		inventory := result.HostInventory{Name: hostName(host), Switches: []string{fmt.Sprint("leaf", host/16)}}
		check.Inventory = append(check.Inventory, inventory)
	}
	for rank := range hosts * rails {
		run.Ranks = append(run.Ranks, result.Rank{Rank: rank, Host: hostName(rank / rails)})
	}

	random := rand.New(rand.NewPCG(1, 1))
	addStage := func(name string, rail int) {
		stage := result.Stage{Name: name, Rail: rail, Rounds: 2, Median: 48}
		for host := range hosts {
			rank := host*rails + rail
			score := result.Score{Host: hostName(host), Ranks: []int{rank}, Reference: 48, Grade: result.Good}
			score.Bandwidth, score.LatencyUS = 48+random.NormFloat64(), 12
			if name == result.StageRail && rail == 1 && host%41 == 1 {
				score.Bandwidth, score.Grade = 24, result.Slow
				run.Findings = append(run.Findings, result.Blame(run.Ranks[rank:rank+1], "slow_link", "it is slow"))
			}
			stage.Scores = append(stage.Scores, score)
		}
		check.Stages = append(check.Stages, stage)
	}
	for _, name := range []string{result.StageMemory, result.StageHost, result.StageLeaf, result.StageAcross} {
		addStage(name, 0)
	}
	for _, name := range []string{result.StageDomainPairs, result.StageNIC, result.StageRail} {
		for rail := range rails {
			addStage(name, rail)
		}
	}

	pairs := result.Stage{Name: result.StageGPUPairs, Median: 300}
	for b := range rails {
		for a := range b {
			pair := result.Score{Host: hostName(0), Ranks: []int{a, b}, Bandwidth: 300, Grade: result.Good}
			pairs.Scores = append(pairs.Scores, pair)
		}
	}
	everyone := result.Stage{Name: result.StageEveryone, Scores: []result.Score{{Bandwidth: 9, Grade: result.Unjudged}}}
	check.Stages = append(check.Stages, pairs, everyone)
	return run
}

func numberedHost(host int) string { return fmt.Sprint("n", host) }

// sweepReport returns an all-reduce from 8 B to 1 GiB that approaches a peak bandwidth, in GB/s.
func sweepReport(peak float64) *result.Report {
	run := &result.Report{Status: result.OK, Command: "all_reduce", Backend: "nccl"}
	add := func(size int64, inPlace bool, bandwidth float64) {
		us := 12 + float64(size)/bandwidth/1e3
		run.Results = append(run.Results, result.Row{
			Collective: "all_reduce", Type: "float", Op: "sum", Root: result.NoRoot,
			Bytes: size, InPlace: inPlace, TimeUS: us, BusBW: float64(size) / us / 1e3,
		})
	}
	for size := int64(8); size <= 1<<30; size *= 2 {
		add(size, false, peak)
		add(size, true, 1.04*peak)
	}
	return run
}

// soakReport returns a soak of two hours, with one stall that has the given message.
func soakReport(message string) *result.Report {
	soak := &result.Soak{
		Seconds:    7200,
		Operations: 1e6,
		Events:     []result.SoakEvent{{AtSeconds: 3600, Kind: "stall", Message: message}},
		Cases: []result.SoakCase{
			{Collective: "all_reduce", Bytes: 1 << 20, Operations: 1e6, P50US: 40, P99US: 50, P999US: 90, MaxUS: 2e6},
		},
	}
	for i := range result.MaxSoakPoints {
		soak.Timeline = append(soak.Timeline, result.SoakPoint{
			StartSeconds: float64(30 * i),
			Seconds:      30,
			BusBW:        40 + math.Sin(float64(i)),
			MaxUS:        90,
			TemperatureC: 50 + i/10,
		})
	}
	return &result.Report{Status: result.OK, Command: "soak", Backend: "nccl", Soak: soak}
}

// render draws each run as a file of its own.
func render(t testing.TB, runs ...*result.Report) string {
	var files []runfile.File
	for i, run := range runs {
		files = append(files, runfile.File{Name: fmt.Sprintf("run%d.json", i), Runs: []*result.Report{run}})
	}

	var out bytes.Buffer
	if err := Write(&out, files); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheVerdict(t *testing.T) {
	cut := sweepReport(100)
	cut.Status = result.Interrupted
	warned := sweepReport(100)
	warned.Findings = []result.Finding{{Severity: result.Warning}, {Severity: result.Warning}}
	empty := &result.Report{Status: result.OK, Command: "benchmark"}
	banner := regexp.MustCompile(`<body>\s*<header.*\s*<h1 class="(\w+)">(.*)</h1>`)

	for _, c := range []struct {
		runs       []*result.Report
		tone, text string
	}{
		{runs: []*result.Report{sweepReport(100)}, tone: "good", text: "Passed"},
		{runs: []*result.Report{warned}, tone: "doubt", text: "Passed, with 2 warnings"},
		{runs: []*result.Report{empty}, tone: "bad", text: "Failed"},
		{
			runs: []*result.Report{sweepReport(100), sweepReport(50)},
			tone: "doubt",
			text: "Passed in 2 of 2 runs, but run1.json is slower than run0.json",
		},
		{runs: []*result.Report{sweepReport(100), cut}, tone: "doubt", text: "Cut short in 1 of 2 runs"},
		{
			runs: []*result.Report{cut, checkReport(4, 2, numberedHost)},
			tone: "bad",
			text: "Failed in 1 of 2 runs: 1 host at fault (n1)",
		},
	} {
		match := banner.FindStringSubmatch(render(t, c.runs...))
		if match == nil {
			t.Fatalf("the page does not start with a banner, want %q", c.text)
		}
		if got := match[1]; got != c.tone {
			t.Errorf("%s: the tone is %s, want %s", c.text, got, c.tone)
		}
		if got := match[2]; got != c.text {
			t.Errorf("the banner says %q, want %q", got, c.text)
		}
	}
}

// FuzzWrite checks that whatever the readers accept can be compared and drawn.
func FuzzWrite(f *testing.F) {
	small := sweepReport(1)
	small.Schema = result.Schema
	small.Results = small.Results[:3]
	small.Check = checkReport(2, 2, numberedHost).Check
	small.Soak = soakReport("x").Soak
	small.Soak.Timeline = small.Soak.Timeline[:2]
	seed, err := json.Marshal(small)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte(`{"schema":1,"status":"ok","check":{"stages":[{"median":1e308,"scores":[{"host":"a"},{}]}]},` +
		`"soak":{"seconds":-1,"timeline":[{"busbw":1e308},{"busbw":-1}]}}`))
	f.Add([]byte(`{"schema":1,"status":"failed","findings":[{"hosts":["b"],"ranks":[-1],"parts":[{"hosts":["c"]}]}],` +
		`"check":{"stages":[{"name":"rail","rail":-9,"scores":[{"host":"a"}],"paths":[{}]},` +
		`{"name":"gpu_pairs","scores":[{"host":"a","ranks":[1,1]}]}],"gpu_stages":[{"scores":[{}]}]},` +
		`"explain":{"causes":[{"ranks":[9]}]},"loop":{"ways":[{}]},"tune":{"sizes":[{"winner":{}}]},` +
		`"comm_ops":{"rows":[{"slowest_rank":9}]},` +
		`"doctor":{"hosts":[{"checks":[{}]}]},"ras":{"diagnostics":{}},"comparison":{"lines":[{}]},"history":{}}`))
	f.Add([]byte("8 2 float sum -1 1.0 0.01 0.01 0 1.0 0.01 0.01 0"))

	path := filepath.Join(f.TempDir(), "run")
	f.Fuzz(func(t *testing.T, content []byte) {
		testenv.WriteFile(t, path, string(content), 0o600)
		file, err := runfile.Load(path)
		if err != nil {
			return
		}
		if err := Write(io.Discard, []runfile.File{file, file}); err != nil {
			t.Fatal(err)
		}
	})
}
