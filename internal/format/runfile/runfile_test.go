package runfile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// readSample returns a file of nccl-tests. Both hold the same six rows, as the tests of that package check.
func readSample(t testing.TB, name string) string {
	t.Helper()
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

func TestEveryLayoutIsRecognised(t *testing.T) {
	text := readSample(t, "all_reduce.txt")
	document := readSample(t, "all_reduce.json")
	sample, err := nccltests.ParseJSON([]byte(document), "")
	if err != nil {
		t.Fatal(err)
	}
	own, err := json.MarshalIndent(result.Report{Schema: 1, Status: result.OK, Results: sample.Results}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}

	for name, c := range map[string]struct {
		content string
		runs    int
	}{
		"ncclrun's JSON":              {content: string(own), runs: 1},
		"nccl-tests' text":            {content: text, runs: 1},
		"nccl-tests' JSON":            {content: document, runs: 1},
		"JSON with a BOM":             {content: "\ufeff" + document, runs: 1},
		"UTF-16":                      {content: utf16, runs: 1},
		"a log that starts with JSON": {content: `{"level":"info"}` + "\n" + text, runs: 1},
		"a log that starts with [":    {content: "[0] " + text, runs: 1},
		"joined JSON":                 {content: document + document, runs: 2},
	} {
		t.Run(name, func(t *testing.T) {
			file := mustLoad(t, "job.out", c.content)
			if len(file.Runs) != c.runs {
				t.Fatalf("got %d runs, want %d", len(file.Runs), c.runs)
			}
			for _, run := range file.Runs {
				if diff := cmp.Diff(sample.Results, run.Results); diff != "" {
					t.Errorf("rows (-want +got):\n%s", diff)
				}
				if run.Status != result.OK {
					t.Errorf("the status is %s, want %s", run.Status, result.OK)
				}
				if len(run.Notes) > 0 {
					t.Errorf("got the notes %q, want none", run.Notes)
				}
			}
		})
	}
}

func TestTheJSONOfAKilledRunKeepsItsWholeRows(t *testing.T) {
	partial, _, _ := strings.Cut(readSample(t, "all_reduce.json"), "24000.0")
	file := mustLoad(t, "job.out", partial)

	if got := len(file.Rows()); got != 4 {
		t.Errorf("got %d rows, want 4", got)
	}
	if got := file.Runs[0].Status; got != result.Interrupted {
		t.Errorf("the status is %s, want %s", got, result.Interrupted)
	}
}

func TestOtherFilesAreRefusedByNameAndCause(t *testing.T) {
	tooDeep := `{"a":` + strings.Repeat("[", 20000)
	tooManyRecords := `{"results": [` + strings.Repeat("{},", nccltests.MaxRecords) + "{}]}"
	tooManyRuns := strings.Repeat("# Collective test starting: x\n", nccltests.MaxRuns+1000)

	for content, cause := range map[string]string{
		" \n":                         "is empty",
		"\x1f\x8b\x08\x00":            "unpack it",
		"size,time\n1,2\n":            "neither ncclrun's JSON",
		`{"name": "x"}`:               "from neither",
		`{"schema": 2}`:               "schema is not 1",
		`{"schema": 1}`:               "its status",
		"{\n\"schema\": 1,\n}":        "line 3",
		`{"schema": 1, "results": 3}`: "not as ncclrun wrote it",
		`{"schema": 1, "status": "ok", "results": [{"bytes": 8}, {"by`: "cut short",
		`{"schema": 1, "status": "ok", "results": [{"time_us": -1}]}`:  "result 1",

		"numCycle, collective, gpus, size\n0, \"AllReduce\", 8, 1024\n":    "rccl-tests printed",
		`{"numCycle":0, "name":"AllReduce"}` + "\n" + `{"numCycle":0, "na`: "rccl-tests printed",
		`[{"numCycle":0, "name":"AllReduce", "busBw":1.5}]`:                "rccl-tests printed",

		tooDeep:        "depth",
		tooManyRecords: "split it",
		tooManyRuns:    "split it",
	} {
		_, err := load(t, "some.file", content)
		for _, want := range []string{"some.file", cause} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40q: got %v, want an error with %q", content, err, want)
			}
		}
	}
}

func TestAHugeFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, MaxBytes+1); err != nil {
		t.Fatal(err)
	}

	const want = "larger than 256 MiB"
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(readSample(f, "all_reduce.txt"))
	f.Add(readSample(f, "all_reduce.json"))
	f.Add("0: 8 2 float sum -1node:1:2 [0] NCCL INFO x\n" +
		"0: 1.0 0.01 0.01 0 1.0 0.01 0.01 N/A\nnode: Test timeout (3s) a:1")
	f.Add(`{"schema":1,"status":"ok","results":[{"bytes":8,"time_us":1,"samples_us":[1]}]}`)

	f.Fuzz(func(t *testing.T, content string) {
		runs, err := parse([]byte(content), "job.out")
		if (err == nil) == (len(runs) == 0) {
			t.Fatalf("got %d runs and the error %v, want either runs or an error", len(runs), err)
		}
		for _, run := range runs {
			if err := validate(run); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestUnnamedCollectivesOfTwoFilesShareNoSeries(t *testing.T) {
	gatherOrScatter := strings.ReplaceAll(readSample(t, "logs/unnamed-a.log"), " -1 ", " 0 ")
	first := mustLoad(t, "job.out", gatherOrScatter).Rows()[0]
	second := mustLoad(t, "job.out", gatherOrScatter).Rows()[0]
	if first.Series() == second.Series() {
		t.Errorf("both files have the series %s", first.Series())
	}
}

func TestALogAfterJSONDoesNotHideItsRun(t *testing.T) {
	_, err := load(t, "job.out", readSample(t, "all_reduce.json")+"\n"+readSample(t, "all_reduce.txt"))
	if err == nil || !strings.Contains(err.Error(), "broken on line") {
		t.Errorf("got %v, want an error that names the line", err)
	}
}
