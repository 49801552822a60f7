package main

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

const sample = `package sample
import ("os"; "testing")
func TestGood(t *testing.T)  { t.Log("chatter") }
func TestGPU(t *testing.T)   { t.Skip("needs a GPU: plug one in") }
func TestRoot(t *testing.T)  { t.Log("first"); t.Skip("needs root") }
func TestBad(t *testing.T)   { t.Error("got 3, want 4") }
func TestCrash(t *testing.T) { t.Log("last words"); os.Exit(3) }
`

func TestSummary(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFile(t, filepath.Join(dir, "sample_test.go"), sample, 0o644)
	for _, tc := range []struct {
		run     string
		want    []string
		allowed bool
	}{
		{"Good|GPU", []string{"1 tests passed", "1 skipped: needs a GPU: plug one in"}, true},
		{"Good|Root|Bad|Crash", []string{"1 skipped: needs root", "got 3, want 4", "last words"}, false},
	} {
		cmd := exec.Command("go", "test", "-json", "-vet=off", "-run", tc.run, "sample_test.go")
		cmd.Dir = dir
		events, _ := cmd.Output() // the sample fails on purpose
		var out strings.Builder
		if err := summarize(bytes.NewReader(events), &out, true); (err == nil) != tc.allowed {
			t.Errorf("%s: verdict in CI is %v", tc.run, err)
		}
		for _, want := range tc.want {
			if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "chatter") {
				t.Errorf("%s: want %q, and no passing test's log, in:\n%s", tc.run, want, &out)
			}
		}
	}
}
