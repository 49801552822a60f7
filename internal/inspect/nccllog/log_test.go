package nccllog

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyWholeNewWarningsAreKept(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	log := &Log{file: file}
	warn := func(text string) { fmt.Fprint(file, "\n[2026-01-01 00:00:00] n1:7:8 [0] init.cc:1 NCCL WARN ", text) }

	fmt.Fprint(file, "NCCL version 2.28.3\n")
	warn("first.\nIts second line\n")
	fmt.Fprint(file, "n1:7:8 [0] NCCL INFO tuning\n")
	warn("again\n")
	warn("again\n")
	warn("half")
	if got, want := log.TakeWarnings(), []string{"first. Its second line", "again"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	fmt.Fprint(file, " a line\n")
	for i := range 1000 {
		warn(fmt.Sprint(i, strings.Repeat(" long", 500), "\n"))
	}
	got := log.TakeWarnings()
	if len(got) != keptWarnings {
		t.Fatalf("got %d warnings, want %d", len(got), keptWarnings)
	}
	if got[0] != "half a line" {
		t.Errorf("the warning that was written in two parts is %q", got[0])
	}
	if len(got[1]) > maxWarningBytes {
		t.Errorf("a long warning has %d bytes, want at most %d", len(got[1]), maxWarningBytes)
	}
}
