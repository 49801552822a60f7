package contract

// This is the only file here that imports internal packages. No command writes a saved run out again, and most keys
// need a GPU, so only the program's own reader and writers can show that nothing is lost. When they move, change the
// imports and rewrite, and nothing else.

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/prometheus"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// rewrite reads a saved run, and writes it in the format that the extension stands for.
func rewrite(t *testing.T, path, extension string) string {
	t.Helper()
	writers := map[string]func(io.Writer, *result.Report) error{
		".json": records.JSON, ".csv": records.CSV, ".prom": prometheus.Write, ".exclude": records.Exclude,
	}
	file, err := runfile.Load(path)
	must(t, err)
	var text strings.Builder
	must(t, writers[extension](&text, file.Runs[0]))
	return text.String()
}

func TestReleasedFilesAreRewrittenWithNothingLost(t *testing.T) {
	t.Parallel()
	files, err := os.ReadDir(releasedFile(""))
	must(t, err)
	for _, file := range files {
		name := file.Name()
		extension := filepath.Ext(name)
		source := releasedFile(strings.TrimSuffix(name, extension) + ".json")
		released := read(t, releasedFile(name))
		switch {
		case strings.HasPrefix(name, "drop-in"): // These have the layouts of nccl-tests.
		case extension == ".json":
			current := rewrite(t, source, extension)
			requireAll(t, name, jsonKeys(t, released), jsonKeys(t, current))
			requireAll(t, name, jsonValues(t, released), jsonValues(t, current))
		case extension == ".csv":
			current := rewrite(t, source, extension)
			requireAll(t, name, csvCells(t, released, math.MaxInt), csvCells(t, current, math.MaxInt))
		case extension == ".prom":
			current := rewrite(t, source, extension)
			requireAll(t, name, prometheusNames(released), prometheusNames(current))
			requireAll(t, name, prometheusValues(released), prometheusValues(current))
		}
	}
}

// prometheusValues lists each sample's value once for each of its labels, so that a new label changes no line.
// It leaves out the duration, which comes from a monotonic clock that JSON does not keep.
func prometheusValues(text string) []string {
	var lines []string
	for _, sample := range entries(text) {
		metric, _, _ := strings.Cut(sample, "{")
		if metric == "ncclrun_duration_seconds" {
			continue
		}
		value := sample[strings.LastIndex(sample, " "):]
		for _, label := range prometheusLabel.FindAllString(sample, -1) {
			lines = append(lines, metric+"{"+label+"}"+value)
		}
	}
	return lines
}

func TestExcludeFileOfSeveralHosts(t *testing.T) {
	t.Parallel()
	const saved = `{"schema": 1, "status": "failed", "findings": [
		{"severity": "error", "hosts": ["node2", "node1"]}, {"severity": "warning", "hosts": ["node3"]}]}`
	path := filepath.Join(t.TempDir(), "check.json")
	must(t, os.WriteFile(path, []byte(saved), 0o644))
	want := read(t, releasedFile("check.exclude"))
	if got := rewrite(t, path, ".exclude"); got != want {
		t.Errorf("the file holds %q, want %q", got, want)
	}
}
