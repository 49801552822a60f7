package nccltests

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// sampleLogs returns the made-up logs, of every layout and ending.
func sampleLogs(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/logs/*.log")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no logs: %v", err)
	}
	logs := []string{readSample(t, "all_reduce.txt")}
	for _, path := range paths {
		logs = append(logs, readSample(t, strings.TrimPrefix(path, "testdata/")))
	}
	return logs
}

// prefixPattern gives any text, or pieces of a table that are short of a head or a placement, and then an end.
const prefixPattern = `([ -~]{0,30}|(\d{1,4} |\d\.\d\d |# |sum |-1 |é|\t){0,3})[ :|\])>]`

func TestAnyPrefixGivesTheSameRuns(t *testing.T) {
	logs := sampleLogs(t)
	rapid.Check(t, func(t *rapid.T) {
		log := rapid.SampledFrom(logs).Draw(t, "log")
		want, _ := ParseText(log, "job.out")

		prefix := rapid.StringMatching(prefixPattern).Draw(t, "prefix")
		// A prefix may change with each line, by a counter or a clock.
		changing := rapid.SampledFrom([]string{"%.0s", "%s ", "[%ss] ", "03:04:05.%s "}).Draw(t, "changing")
		trimmed := rapid.Bool().Draw(t, "trimmed")
		var text strings.Builder
		for i, line := range strings.Split(log, "\n") {
			if trimmed {
				line = strings.TrimSpace(line)
			}
			text.WriteString(fmt.Sprintf(changing, fmt.Sprint(i)) + prefix + line + "\n")
		}

		got, err := ParseText(text.String(), "job.out")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("got the error %v and the runs (-want +got):\n%s", err, diff)
		}
	})
}

func TestADamagedRowIsReadOrReported(t *testing.T) {
	text := readSample(t, "all_reduce.txt")
	for _, row := range regexp.MustCompile(`(?m)^ +\d.*$`).FindAllStringIndex(text, -1) {
		for at := row[0]; at <= row[1]; at++ {
			for _, intruder := range []string{"\n", "warning: slow\n", "node01:1:2 [0] NCCL INFO 1 2\n"} {
				run := mustParse(t, text[:at]+intruder+text[at:], "job.out")[0]
				if diff := cmp.Diff(sampleRows(), run.Results); diff != "" && len(run.Notes) == 0 {
					t.Fatalf("%q at %d changes the rows, with no note (-want +got):\n%s", intruder, at-row[0], diff)
				}
			}
		}
	}
}

func FuzzParseText(f *testing.F) {
	for _, log := range sampleLogs(f) {
		f.Add(log)
	}
	f.Fuzz(func(t *testing.T, text string) {
		runs, _ := ParseText(text, "job.out")
		KeepApart(runs, func(i int) string { return fmt.Sprint(i) })
		for _, run := range runs {
			if run.Status == result.OK && (len(run.Results) == 0 || run.HasErrors()) {
				t.Fatalf("a run passed with %d rows and the findings %v", len(run.Results), run.Findings)
			}
			for _, row := range run.Results {
				if !Plausible(row) || (row.IsWrong() && run.Status != result.Failed) {
					t.Fatalf("a run that ended as %s has the row %+v", run.Status, row)
				}
			}
		}
	})
}
