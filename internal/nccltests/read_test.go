package nccltests

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func readSample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// sampleRows returns the rows that both samples hold.
func sampleRows() []result.Row {
	var rows []result.Row
	add := func(bytes int64, inPlace bool, timeUS, bandwidth float64) {
		rows = append(rows, result.Row{
			Collective: "all_reduce", Type: "float", Op: "sum", Root: result.NoRoot,
			Bytes: bytes, Count: bytes / 4, InPlace: inPlace,
			TimeUS: timeUS, AlgBW: bandwidth, BusBW: bandwidth, Wrong: new(int64),
		})
	}
	add(1<<10, false, 16, 0.06)
	add(1<<10, true, 12.8, 0.08)
	add(1<<20, false, 64, 16.38)
	add(1<<20, true, 51.2, 20.48)
	add(1<<30, false, 25000, 42.95)
	add(1<<30, true, 24000, 44.74)
	return rows
}

// mustParse reads content as JSON if it starts as nccl-tests' JSON does, and otherwise as text.
func mustParse(t *testing.T, content, fileName string) []*result.Report {
	t.Helper()
	if strings.HasPrefix(content, `{"version"`) {
		run, err := ParseJSON([]byte(content), fileName)
		if err != nil {
			t.Fatal(err)
		}
		return []*result.Report{run}
	}

	runs, err := ParseText(content, fileName)
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func mustParseOne(t *testing.T, content, fileName string) *result.Report {
	t.Helper()
	runs := mustParse(t, content, fileName)
	if len(runs) != 1 {
		t.Fatalf("got %d runs, want 1", len(runs))
	}
	return runs[0]
}

func TestLogsAsPeopleHaveThemGiveTheSameRows(t *testing.T) {
	text := readSample(t, "all_reduce.txt")
	document := readSample(t, "all_reduce.json")
	replace := func(text, pattern, with string) string {
		return regexp.MustCompile(pattern).ReplaceAllString(text, with)
	}
	prefixed := func(text, prefix string) string { return replace(text, `(?m)^`, prefix) }
	// cutBy puts a line before each placement of every row.
	cutBy := func(line string) string {
		return replace(text, `(sum      -1)(.{33})`, "${1}"+line+"\n${2}"+line+"\n")
	}
	const preamble = "{\"level\":\"info\"}\n+ module load mpi\n12 nodes allocated\n64 16 float\n"
	perIteration := replace(text, `(       0)`, "$1    10.10    22.20    21.00     3.50")
	perIteration = strings.ReplaceAll(perIteration, "#wrong", "#wrong i_min i_max i_p99 i_cv%")

	for name, content := range map[string]string{
		"text":                 text,
		"JSON":                 document,
		"older JSON":           strings.ReplaceAll(document, "bandwidth", "bandwidith"),
		"CRLF":                 strings.ReplaceAll(text, "\n", "\r\n"),
		"tabs":                 replace(text, ` +`, "\t"),
		"no newer lines":       replace(text, `(?m)^# (nccl-tests|Collective).*\n`, ""),
		"rows and footer":      replace(text, `(?m)^#( [^O].*)?\n`, ""),
		"timestamps":           replace(text, `(?m)( 0)$`, "$1  2026-01-02 03:04:05"),
		"per iteration":        perIteration,
		"Open MPI 4":           prefixed(text, "[1,0]<stdout>:"),
		"Open MPI 5":           prefixed(text, "[prterun-node01-77@1,0]<stdout>: "),
		"Open MPI, dated":      prefixed(text, "Fri Jan  2 03:04:05 2026[1,0]<stdout>:"),
		"tags inside rows":     replace(text, `(sum      -1)`, "${1}[1,0]<stdout>:"),
		"srun":                 prefixed(text, " 0: "),
		"MPICH":                prefixed(text, "[0] "),
		"pdsh":                 prefixed(text, "node01.example: "),
		"kubectl":              prefixed(text, "[pod/launcher/mpi] 2026-01-02T03:04:05.123456789Z "),
		"Compose":              prefixed(text, "\x1b[36mlauncher-1  |\x1b[0m "),
		"INFO":                 cutBy("node01:101:130 [0] NCCL INFO Connected all rings # 2"),
		"INFO of a container":  cutBy("7f3a9c0d11:102:131 [0] NCCL INFO Channel 00/0 : 1[0] -> 0[0]"),
		"INFO of another host": cutBy("other-3:102:131 [0] NCCL INFO 12 34 56 78"),
		"dated INFO":           cutBy("[2026-01-02 03:04:05] node01:101:130 [0] NCCL INFO done"),
		"WARN":                 cutBy("\nnode01:101:130 [0] misc/socket.cc:50 (connect) NCCL WARN retrying 1 2 3 4"),
		"NCCL's version":       cutBy("NCCL version 2.28.3+cuda13.0"),
		"a comment":            cutBy("# rank 0 sends 10 bytes"),
		"INFO under srun":      prefixed(cutBy("node01:101:130 [0] NCCL INFO x"), "0: "),
		"a job's other lines":  preamble + text + "real 0m4.0s\n",
	} {
		t.Run(name, func(t *testing.T) {
			run := mustParseOne(t, content, "job.out")
			if diff := cmp.Diff(sampleRows(), run.Results); diff != "" {
				t.Errorf("rows (-want +got):\n%s", diff)
			}
			if run.Status != result.OK {
				t.Errorf("the status is %s, want %s", run.Status, result.OK)
			}
			if len(run.Notes) > 0 {
				t.Errorf("got the notes %q, want none", run.Notes)
			}
		})
	}
}

func TestTheSetUpIsRead(t *testing.T) {
	type setUp struct {
		NCCL, LastHost, LastGPU string
		Ranks, Warmup, Iters    int
		Environment             map[string]string
	}
	for name, environment := range map[string]map[string]string{
		"all_reduce.txt":  nil,
		"all_reduce.json": {"NCCL_ALGO": "Ring"},
	} {
		run := mustParseOne(t, readSample(t, name), name)
		got := setUp{
			NCCL: run.Software.NCCL, LastHost: run.Ranks[1].Host, LastGPU: run.Ranks[1].GPUName,
			Ranks: len(run.Ranks), Warmup: run.Settings.Warmup, Iters: run.Settings.Iters,
			Environment: run.Environment,
		}
		want := setUp{
			NCCL: "2.28.3", LastHost: "7f3a9c0d11", LastGPU: "NVIDIA H100 80GB HBM3",
			Ranks: 2, Warmup: 5, Iters: 20,
			Environment: environment,
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// outcome is how a run that was read ended.
type outcome struct {
	Rows     int
	Status   result.Status
	Notes    []string
	Findings []string
}

func outcomesOf(runs []*result.Report) []outcome {
	var outcomes []outcome
	for _, run := range runs {
		o := outcome{Rows: len(run.Results), Status: run.Status, Notes: run.Notes}
		for _, f := range run.Findings {
			o.Findings = append(o.Findings, f.Message)
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}

func TestRunsThatWentWrong(t *testing.T) {
	const (
		cutShort   = "the run was cut short: it has no closing lines"
		unreadable = "1 row could not be read whole"
		wrongData  = "nccl-tests found wrong data"
		ncclError  = "node01: Test NCCL failure common.cu:9 'remote error'"
		cpuTime    = "the run reports CPU time (-C), so times come from its bandwidths, " +
			"and rows too slow to show one are left out"
	)
	text := readSample(t, "all_reduce.txt")
	document := readSample(t, "all_reduce.json")
	upTo := func(content, mark string) string {
		before, _, _ := strings.Cut(content, mark)
		return before
	}
	withoutLastRow := upTo(text, "  1073741824  ")
	whole := outcome{Rows: 6, Status: result.OK}

	for name, c := range map[string]struct {
		content string
		want    []outcome
	}{
		"several runs": {
			content: text + "next\n" + text,
			want:    []outcome{whole, whole},
		},
		"cut in a row": {
			content: upTo(text, "  24000.0"),
			want:    []outcome{{Rows: 5, Status: result.Interrupted, Notes: []string{unreadable, cutShort}}},
		},
		"cut, then another": {
			content: withoutLastRow + text,
			want:    []outcome{{Rows: 4, Status: result.Interrupted, Notes: []string{cutShort}}, whole},
		},
		"killed JSON": {
			content: string(CloseJSON([]byte(upTo(document, "24000.0")))),
			want:    []outcome{{Rows: 4, Status: result.Interrupted, Notes: []string{cutShort}}},
		},
		"JSON closed in a row": {
			content: upTo(document, `,"in_place":{"time":24000`) + "}]}",
			want:    []outcome{{Rows: 5, Status: result.Interrupted, Notes: []string{cutShort}}},
		},
		"JSON with a failure": {
			content: upTo(document, `,"out_of_bounds"`) + `,"errors":["` + ncclError + `"]}`,
			want: []outcome{
				{Rows: 6, Status: result.Failed, Notes: []string{cutShort}, Findings: []string{ncclError}},
			},
		},
		"wrong data": {
			content: strings.Replace(text, "44.74       0", "44.74   1e+06", 1),
			want:    []outcome{{Rows: 6, Status: result.Failed, Findings: []string{wrongData}}},
		},
		"a failed footer": {
			content: strings.Replace(text, "0 OK", "2 FAILED", 1),
			want:    []outcome{{Rows: 6, Status: result.Failed, Findings: []string{wrongData}}},
		},
		"an NCCL error": {
			content: withoutLastRow + ncclError + "\n",
			want: []outcome{
				{Rows: 4, Status: result.Failed, Notes: []string{cutShort}, Findings: []string{ncclError}},
			},
		},
		"a garbled row": {
			content: strings.Replace(text, "64.00", "6.40", 1),
			want:    []outcome{{Rows: 4, Status: result.OK, Notes: []string{unreadable}}},
		},
		"not a number": {
			content: strings.Replace(document, "64.000000", `"nan"`, 1),
			want:    []outcome{{Rows: 5, Status: result.OK, Notes: []string{unreadable}}},
		},
		"CPU time": {
			content: strings.ReplaceAll(text, "   time", "cputime"),
			want:    []outcome{{Rows: 4, Status: result.OK, Notes: []string{cpuTime}}},
		},
	} {
		got := outcomesOf(mustParse(t, c.content, "job.out"))
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAnUnnamedCollectiveIsWorkedOutOrLeftUnknown(t *testing.T) {
	const (
		// These start a row whose count is that of the whole buffer, or that of one of two chunks.
		whole   = "1048576 262144 float "
		chunked = "1048576 131072 float "

		checked          = " 64.00 16.38 16.38 0 64.00 16.38 16.38 0\n"
		uncheckedInPlace = " 64.00 16.38 16.38 0 64.00 16.38 16.38 N/A\n"

		oldHeadings = " time algbw busbw error time algbw busbw error\n"
		oldFigures  = " 64.00 16.38 16.38 2e-07 64.00 16.38 16.38 1e+00\n# Out of bounds values : 0 OK\n"
	)
	for _, c := range []struct{ fileName, content, want string }{
		{content: whole + "sum 0" + checked, want: "reduce sum 0"},
		{content: whole + "none 1" + checked, want: "broadcast none 1"},
		{content: chunked + "sum -1" + checked, want: "reduce_scatter sum -1"},
		{content: whole + "sum -1" + uncheckedInPlace, want: "sendrecv none -1"},
		{content: chunked + "none 0" + checked, want: "unknown none 0"},
		{fileName: "scatter-8.log", content: chunked + "none 0" + checked, want: "scatter none 0"},
		{fileName: "AllGather.log", content: chunked + "none -1" + checked, want: "all_gather none -1"},
		{
			content: "+ mpirun build/alltoall_perf -g 1\n" + chunked + "none -1" + uncheckedInPlace,
			want:    "alltoall none -1",
		},
		{
			content: "# Collective test starting: hypercube_perf_mpi\n" + chunked + "-1" + checked,
			want:    "hypercube none -1",
		},
		{content: "# size count type redop" + oldHeadings + whole + "sum" + oldFigures, want: "all_reduce sum -1"},
		{content: "# size count type root" + oldHeadings + whole + "0" + oldFigures, want: "broadcast none 0"},
	} {
		rows := mustParseOne(t, c.content, c.fileName).Results
		if len(rows) != 2 {
			t.Errorf("%q: got %d rows, want 2", c.content, len(rows))
			continue
		}

		row := rows[1]
		if got := fmt.Sprintf("%s %s %d", row.Collective, row.Op, row.Root); got != c.want {
			t.Errorf("%q: got %s, want %s", c.content, got, c.want)
		}
		if row.IsWrong() {
			t.Errorf("%q: got %d wrong elements, want none", c.content, *row.Wrong)
		}
	}
}
