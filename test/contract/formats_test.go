package contract

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// walkJSON visits every value of a document with its path, such as .results[0].bytes.
func walkJSON(t *testing.T, text string, visit func(path string, value any)) {
	t.Helper()
	var document any
	must(t, json.Unmarshal([]byte(text), &document))
	var walk func(path string, value any)
	walk = func(path string, value any) {
		visit(path, value)
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for i, element := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), element)
			}
		}
	}
	walk("", document)
}

func jsonType(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case float64:
		return "number"
	case bool:
		return "boolean"
	}
	return "null"
}

// jsonValues lists every value of a document, as in ".results[0].bytes = 1024".
func jsonValues(t *testing.T, text string) []string {
	t.Helper()
	var lines []string
	walkJSON(t, text, func(path string, value any) {
		if kind := jsonType(value); kind == "object" || kind == "array" {
			value = kind
		}
		lines = append(lines, fmt.Sprintf("%s = %v", path, value))
	})
	return lines
}

var arrayIndex = regexp.MustCompile(`\[\d+\]`)

// jsonKeys lists the keys of a document with their types, as in ".results[].bytes: number".
func jsonKeys(t *testing.T, text string) []string {
	t.Helper()
	var lines []string
	walkJSON(t, text, func(path string, value any) {
		lines = append(lines, arrayIndex.ReplaceAllString(path, "[]")+": "+jsonType(value))
	})
	return lines
}

// csvCells lists the cells of the first rows with their places, since scripts find columns by number too.
func csvCells(t *testing.T, text string, rows int) []string {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	must(t, err)
	var lines []string
	for row, record := range records[:min(rows, len(records))] {
		for column, cell := range record {
			lines = append(lines, fmt.Sprintf("row %d, column %d: %s", row+1, column+1, cell))
		}
	}
	return lines
}

var prometheusLabel = regexp.MustCompile(`(\w+)="((?:[^"\\]|\\.)*)"`)

// prometheusNames lists each metric's type and the names of its labels.
func prometheusNames(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "# TYPE ") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	for _, sample := range entries(text) {
		metric, _, _ := strings.Cut(sample, "{")
		for _, label := range prometheusLabel.FindAllStringSubmatch(sample, -1) {
			lines = append(lines, metric+" has the label "+label[1])
		}
	}
	return lines
}

// circumstantial matches the keys and metrics that come and go with the machine or the timings.
var circumstantial = regexp.MustCompile(`^\.(environment\.|notes\[|soak\.events\[)|drift`)

// names lists what a program that reads the file can always rely on, apart from the values.
func names(t *testing.T, file, text string) []string {
	t.Helper()
	var lines []string
	switch filepath.Ext(file) {
	case ".json":
		lines = jsonKeys(t, text)
		if slices.Contains(jsonValues(t, text), ".status = ok") {
			// The findings of a run that passed are warnings, which depend on the machine.
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, ".findings[") })
		}
	case ".csv":
		lines = csvCells(t, text, 1)
	case ".prom":
		lines = prometheusNames(text)
	}
	return slices.DeleteFunc(lines, circumstantial.MatchString)
}

// Each line names files that the release wrote too. Today's must have all their keys, columns and metrics.
func TestCommandsWriteTheReleasedKeys(t *testing.T) {
	t.Parallel()
	cases := []struct {
		ranks, code int
		line        string
	}{
		{2, 0, "ncclrun all_reduce,broadcast,alltoall -b 1K -e 1K -n 4 -I 1 -M 1 " +
			"--json benchmark.json --csv benchmark.csv --prometheus benchmark.prom"},
		{2, 7, "NCCLRUN_DRILL=corrupt:1:check ncclrun -b 1K -e 1K --json failed.json"},
		{2, 0, "ncclrun check -e 64K --tolerance 99.999% --json check.json --csv check.csv --prometheus check.prom"},
		{2, 0, "ncclrun doctor --json doctor.json"},
		{2, 0, "ncclrun soak all_reduce -b 1K -e 1K --duration 0.3 --json soak.json --prometheus soak.prom"},
		{0, 7, "ncclrun status --interval 0.05 --json status.json"},
		{0, 0, "ncclrun compare released/benchmark.json released/benchmark.json --json compare.json"},
		{0, 0, "ncclrun report released/benchmark.json --json report.json"},
		{2, 0, "all_reduce_perf -b 1K -e 1K -n 4 -I 1 -J drop-in.json"},
	}
	output := regexp.MustCompile(`(?:--json|--csv|--prometheus|-J) (\S+)`)
	for _, c := range cases {
		files := output.FindAllStringSubmatch(c.line, -1)
		t.Run(files[0][1], func(t *testing.T) {
			t.Parallel()
			ended := run(t, c.ranks, c.line).exits(c.code)
			for _, match := range files {
				file := match[1]
				released := read(t, releasedFile(file))
				current := ended.file(file)
				requireAll(t, file, names(t, file, released), names(t, file, current))
				if filepath.Ext(file) == ".json" && file != "drop-in.json" {
					requireAll(t, file, fixedValues(t, released), jsonValues(t, current))
				}
			}
		})
	}
}

// fixed matches the values that depend only on the command line. The settings show the flags' defaults in effect.
var fixed = regexp.MustCompile(`^\.(schema|status|exit_code|command|backend|settings\.\w+|ras\.movement|` +
	`results\[\d+\]\.(collective|bytes|count|type|op|root|in_place)|comparison\.lines\[\d+\]\.verdict) =`)

func fixedValues(t *testing.T, text string) []string {
	t.Helper()
	return slices.DeleteFunc(jsonValues(t, text), func(line string) bool { return !fixed.MatchString(line) })
}

func TestNamesOfCollectives(t *testing.T) {
	t.Parallel()
	for _, operand := range []string{"all", strings.Join(standardCollectives, ",")} {
		saved := run(t, 2, "ncclrun "+operand+" --csv out.csv"+small).exits(0).file("out.csv")
		requireAll(t, "the rows of "+operand, standardCollectives, strings.Split(saved, ","))
	}
	// The host back end knows the one-sided benchmarks, but cannot run them.
	run(t, 2, "ncclrun put_pingpong,put_alltoall,signal_barrier"+small).exits(5)
}

func TestExcludeFile(t *testing.T) {
	t.Parallel()
	const check = "ncclrun check -e 64K --tolerance 99.999% --exclude-file bad-hosts"
	if got := run(t, 2, check).exits(0).file("bad-hosts"); got != "" {
		t.Errorf("after a clean check the file holds %q, want nothing", got)
	}
	hostname, err := os.Hostname()
	must(t, err)
	short, _, _ := strings.Cut(hostname, ".")
	if got := run(t, 2, "NCCLRUN_DRILL=corrupt:1:check "+check).exits(7).file("bad-hosts"); got != short+"\n" {
		t.Errorf("after wrong data the file holds %q, want %q", got, short+"\n")
	}
}

func TestReportOpensReleasedFiles(t *testing.T) {
	t.Parallel()
	for file, shown := range map[string]string{
		"benchmark.json": "broadcast", "failed.json": "wrong data in all_reduce", "check.json": "node2",
		"soak.json": "Slowest operation", "status.json": "41adaf855de3633b", "gpu.json": "2.28.3",
		"drop-in.json": "all_reduce", "drop-in.txt": "all_reduce",
		"doctor.json": "", "compare.json": "", "report.json": "", "loop.json": "", "tune.json": "",
		"every-key.json": "",
	} {
		page := run(t, 0, "ncclrun report released/"+file).exits(0).file("report.html")
		if !strings.Contains(page, shown) {
			t.Errorf("the report of %s does not show %q", file, shown)
		}
	}
}

func TestCompareReadsEveryReleasedRow(t *testing.T) {
	t.Parallel()
	for file, rows := range map[string]int{"benchmark.json": 6, "gpu.json": 1, "drop-in.json": 2, "drop-in.txt": 2} {
		line := fmt.Sprintf("ncclrun compare released/%s released/%[1]s --json out.json", file)
		var want []string
		for row := range rows {
			want = append(want, fmt.Sprintf(".comparison.lines[%d].verdict = same", row))
		}
		requireAll(t, "comparing "+file, want, jsonValues(t, run(t, 0, line).exits(0).file("out.json")))
	}
}

// A baseline that gives nothing to judge fails the run. The tolerance is so wide that timings cannot.
func TestReleasedFilesServeAsBaselines(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		"ncclrun -b 1K -e 1K --baseline released/benchmark.json",
		"ncclrun check -e 64K --baseline released/check.json",
	} {
		run(t, 2, line+" --tolerance 99.999%").exits(0)
	}
}
