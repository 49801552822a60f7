package runfile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("../../nccltests/testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func load(t *testing.T, name, content string) (File, error) {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func mustLoad(t *testing.T, name, content string) File {
	t.Helper()
	file, err := load(t, name, content)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func sampleRows() []result.Row {
	var rows []result.Row
	for i, r := range [][3]float64{{1 << 10, 16, 0.06}, {1 << 10, 12.8, 0.08}, {1 << 20, 64, 16.38}, {1 << 20, 51.2, 20.48}, {1 << 30, 25000, 42.95}, {1 << 30, 24000, 44.74}} {
		rows = append(rows, result.Row{Collective: "all_reduce", Bytes: int64(r[0]), Count: int64(r[0]) / 4, Type: "float", Op: "sum",
			Root: -1, InPlace: i%2 == 1, TimeUS: r[1], AlgBW: r[2], BusBW: r[2], Wrong: new(int64)})
	}
	return rows
}

func TestLogsAsPeopleHaveThemGiveTheSameRows(t *testing.T) {
	text, document := sample(t, "all_reduce.txt"), sample(t, "all_reduce.json")
	replace := func(pattern, with string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
	prefixed := func(prefix string) string { return replace(`(?m)^`, prefix) }
	// Both pieces of every row are cut off by the line.
	cutBy := func(line string) string { return replace(`(sum      -1)(.{33})`, "${1}"+line+"\n${2}"+line+"\n") }
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	own, _ := json.MarshalIndent(result.Report{Schema: 1, Status: result.OK, Results: sampleRows()}, "", " ")
	for name, content := range map[string]string{
		"text": text, "their JSON": document, "our JSON": string(own),
		"JSON with a BOM":     "\ufeff" + document,
		"older JSON":          strings.ReplaceAll(document, "bandwidth", "bandwidith"),
		"CRLF":                strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":              wide,
		"tabs":                replace(` +`, "\t"),
		"no newer lines":      replace(`(?m)^# (nccl-tests|Collective).*\n`, ""),
		"rows and footer":     replace(`(?m)^#( [^O].*)?\n`, ""),
		"timestamps":          replace(`(?m)( 0)$`, "$1  2026-01-02 03:04:05"),
		"per iteration":       strings.Replace(replace(`(       0)`, "$1    10.10    22.20    21.00     3.50"), "#wrong", "#wrong i_min i_max i_p99 i_cv%", 2),
		"Open MPI 4":          prefixed("[1,0]<stdout>:"),
		"Open MPI 5":          prefixed("[prterun-node01-77@1,0]<stdout>: "),
		"Open MPI, dated":     prefixed("Fri Jan  2 03:04:05 2026[1,0]<stdout>:"),
		"tags inside rows":    replace(`(sum      -1)`, "${1}[1,0]<stdout>:"),
		"srun":                prefixed(" 0: "),
		"MPICH":               prefixed("[0] "),
		"pdsh":                prefixed("node01.example: "),
		"kubectl":             prefixed("[pod/launcher/mpi] 2026-01-02T03:04:05.123456789Z "),
		"Compose":             prefixed("\x1b[36mlauncher-1  |\x1b[0m "),
		"INFO":                cutBy("node01:101:130 [0] NCCL INFO Connected all rings # 2"),
		"INFO of a container": cutBy("7f3a9c0d11:102:131 [0] NCCL INFO Channel 00/0 : 1[0] -> 0[0]"),
		"INFO of a stranger":  cutBy("other-3:102:131 [0] NCCL INFO 12 34 56 78"),
		"dated INFO":          cutBy("[2026-01-02 03:04:05] node01:101:130 [0] NCCL INFO done"),
		"WARN":                cutBy("\nnode01:101:130 [0] misc/socket.cc:50 (connect) NCCL WARN retrying 1 2 3 4"),
		"NCCL's version":      cutBy("NCCL version 2.28.3+cuda13.0"),
		"a comment":           cutBy("# rank 0 sends 10 bytes"),
		"INFO under srun":     regexp.MustCompile(`(?m)^`).ReplaceAllString(cutBy("node01:101:130 [0] NCCL INFO x"), "0: "),
		"a job's other lines": "{\"level\":\"info\"}\n+ module load mpi\n12 nodes allocated\n" + text + "real 0m4.0s\n",
	} {
		t.Run(name, func(t *testing.T) {
			file := mustLoad(t, "job.out", content)
			if diff := cmp.Diff(sampleRows(), file.Rows()); diff != "" {
				t.Error(diff)
			}
			if run := file.Runs[0]; len(file.Runs) != 1 || run.Status != result.OK || len(run.Notes) > 0 {
				t.Errorf("%d runs, the first %s with notes %q", len(file.Runs), run.Status, run.Notes)
			}
		})
	}
}

func TestTheSetUpIsRead(t *testing.T) {
	for name, environment := range map[string]string{"all_reduce.txt": "map[]", "all_reduce.json": "map[NCCL_ALGO:Ring]"} {
		run := mustLoad(t, name, sample(t, name)).Runs[0]
		got := fmt.Sprintln(run.Software.NCCL, len(run.Ranks), run.Ranks[1].Host, run.Ranks[1].GPUName, run.Settings.Warmup, run.Settings.Iters, run.Environment)
		if want := "2.28.3 2 7f3a9c0d11 NVIDIA H100 80GB HBM3 5 20 " + environment + "\n"; got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestRunsThatWentWrong(t *testing.T) {
	text, document := sample(t, "all_reduce.txt"), sample(t, "all_reduce.json")
	upTo := func(content, mark string) string {
		before, _, _ := strings.Cut(content, mark)
		return before
	}
	for name, c := range map[string]struct{ content, want string }{
		"several runs":      {text + "next\n" + text, "6 ok [] [] 6 ok [] [] "},
		"joined JSON":       {document + document, "6 ok [] [] 6 ok [] [] "},
		"cut in a row":      {upTo(text, "  24000.0"), "4 interrupted [1 row could not be read whole the run was cut short"},
		"cut, then another": {upTo(text, "  1073741824  ") + text, "4 interrupted [the run was cut short: it has no closing lines] [] 6 ok"},
		"killed JSON":       {upTo(document, "24000.0"), "4 interrupted [the run was cut short"},
		"closed JSON":       {upTo(document, `,"in_place":{"time":24000`) + "}]}", "5 interrupted [the run was cut short"},
		"wrong data":        {strings.Replace(text, "44.74       0", "44.74   1e+06", 1), "6 failed [] [nccl-tests found wrong data]"},
		"a failed footer":   {strings.Replace(text, "0 OK", "2 FAILED", 1), "6 failed [] [nccl-tests found wrong data]"},
		"an NCCL error":     {upTo(text, "  1073741824  ") + "node01: Test NCCL failure common.cu:9 'remote error'\n", "4 failed [the run was cut short: it has no closing lines] [node01: Test NCCL failure"},
		"a garbled row":     {strings.Replace(text, "64.00", "6.40", 1), "4 ok [1 row could not be read whole]"},
		"not a number":      {strings.Replace(document, "64.000000", `"nan"`, 1), "5 ok [1 row could not be read whole]"},
		"CPU time":          {strings.ReplaceAll(text, "   time", "cputime"), "4 ok [the run reports CPU time"},
	} {
		var got string
		for _, run := range mustLoad(t, "job.out", c.content).Runs {
			var messages []string
			for _, f := range run.Findings {
				messages = append(messages, f.Message)
			}
			got += fmt.Sprint(len(run.Results), " ", run.Status, " ", run.Notes, messages, " ")
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnUnnamedCollectiveIsWorkedOutOrLeftUnknown(t *testing.T) {
	const figures, unchecked = " 64.00 16.38 16.38 0 64.00 16.38 16.38 0\n", " 64.00 16.38 16.38 0 64.00 16.38 16.38 N/A\n"
	const oldFigures = " 64.00 16.38 16.38 2e-07 64.00 16.38 16.38 1e+00\n# Out of bounds values : 0 OK\n"
	for _, c := range []struct{ name, content, want string }{
		{"a", "1048576 262144 float sum 0" + figures, "reduce sum 0"},
		{"a", "1048576 262144 float none 1" + figures, "broadcast none 1"},
		{"a", "1048576 131072 float sum -1" + figures, "reduce_scatter sum -1"},
		{"a", "1048576 262144 float sum -1" + unchecked, "sendrecv none -1"},
		{"a", "1048576 131072 float none 0" + figures, "unknown none 0"},
		{"scatter-8.log", "1048576 131072 float none 0" + figures, "scatter none 0"},
		{"AllGather.log", "1048576 131072 float none -1" + figures, "all_gather none -1"},
		{"a", "+ mpirun build/alltoall_perf -g 1\n1048576 131072 float none -1" + unchecked, "alltoall none -1"},
		{"a", "# Collective test starting: hypercube_perf_mpi\n1048576 131072 float -1" + figures, "hypercube none -1"},
		{"a", "# size count type redop time algbw busbw error time algbw busbw error\n1048576 262144 float sum" + oldFigures, "all_reduce sum -1"},
		{"a", "# size count type root time algbw busbw error time algbw busbw error\n1048576 262144 float 0" + oldFigures, "broadcast none 0"},
	} {
		rows := mustLoad(t, c.name, c.content).Rows()
		if len(rows) != 2 || fmt.Sprint(rows[1].Collective, " ", rows[1].Op, " ", rows[1].Root) != c.want || rows[1].IsWrong() {
			t.Errorf("%q: got %+v, want %s", c.content, rows, c.want)
		}
	}
}

func TestOtherFilesAreRefusedByNameAndCause(t *testing.T) {
	for content, cause := range map[string]string{
		" \n":                         "is empty",
		"\x1f\x8b\x08\x00":            "unpack it",
		"size,time\n1,2\n":            "neither ncclrun's JSON",
		`{"name": "x"}`:               "from neither",
		`{"schema": 2}`:               "schema is not 1",
		`{"schema": 1}`:               "its status",
		"{\n\"schema\": 1,\n}":        "line 3",
		`{"schema": 1, "results": 3}`: "not as ncclrun wrote it",
		`{"schema": 1, "status": "ok", "results": [{"bytes": 8}, {"by`:            "cut short",
		`{"schema": 1, "status": "ok", "results": [{"time_us": -1}]}`:             "result 1",
		`{"a":` + strings.Repeat("[", 20000):                                      "depth",
		`{"results": [` + strings.Repeat("{},", nccltests.MaxRecords) + "{}]}":    "split it",
		strings.Repeat("# Collective test starting: x\n", nccltests.MaxRuns+1000): "split it",
	} {
		if _, err := load(t, "some.file", content); err == nil || !strings.Contains(err.Error(), "some.file") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: got %v, want %q", content, err, cause)
		}
	}
	huge := filepath.Join(t.TempDir(), "huge")
	if err := os.WriteFile(huge, nil, 0o600); err != nil || os.Truncate(huge, MaxBytes+1) != nil {
		t.Fatal("cannot make a sparse file")
	}
	if _, err := Load(huge); err == nil || !strings.Contains(err.Error(), "larger than 256 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f, "all_reduce.txt"))
	f.Add(sample(f, "all_reduce.json"))
	f.Add("0: 8 2 float sum -1node:1:2 [0] NCCL INFO x\n0: 1.0 0.01 0.01 0 1.0 0.01 0.01 N/A\nnode: Test timeout (3s) a:1")
	f.Add(`{"schema":1,"status":"ok","results":[{"bytes":8,"time_us":1,"samples_us":[1]}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		runs, err := parse([]byte(content), "job.out")
		if (err == nil) == (len(runs) == 0) {
			t.Fatalf("%d runs, and error %v", len(runs), err)
		}
		for _, run := range runs {
			if err := validate(run); err != nil {
				t.Fatal(err)
			}
		}
	})
}
