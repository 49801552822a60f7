// Package testranks runs a test as several processes, which talk through files and so need no MPI.
package testranks

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The variables by which a process knows that it is a rank.
const (
	rankVariable   = "NCCLRUN_TEST_RANK"
	folderVariable = "NCCLRUN_TEST_FOLDER"
)

// Run runs the test again in each of size new processes, where it calls body. A rank that fails ends the exchanges of
// the others. One that takes longer than limit prints where its goroutines stand.
//
// If no rank fails and one skips, the test skips with the same reason. So does each subtest that a rank skipped.
func Run(t *testing.T, size int, limit time.Duration, body func(world *World)) {
	t.Helper()
	if rank, err := strconv.Atoi(os.Getenv(rankVariable)); err == nil {
		body(newWorld(t, folder(os.Getenv(folderVariable)), rank, size))
		return
	}

	t.Parallel()
	shared := folder(t.TempDir())
	outcomes := make([]outcome, size)
	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() { outcomes[rank] = runRank(t, shared, rank, limit) })
	}
	running.Wait()
	report(t, shared, outcomes)
}

// UnlimitStack starts this rank again as under `ulimit -s unlimited`, unless it already is. It must come first in the
// body, because all that came before it runs twice.
func UnlimitStack(t *testing.T) {
	t.Helper()
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_STACK, &limit); err != nil {
		t.Fatal(err)
	}
	if limit.Cur == unix.RLIM_INFINITY {
		return
	}
	if limit.Max != unix.RLIM_INFINITY {
		t.Skipf("needs an unlimited stack, and the hard limit is %d bytes", limit.Max)
	}

	limit.Cur = unix.RLIM_INFINITY
	if err := unix.Setrlimit(unix.RLIMIT_STACK, &limit); err != nil {
		t.Fatal(err)
	}
	t.Fatal(syscall.Exec(os.Args[0], os.Args, os.Environ()))
}

// outcome is how a rank's process ended.
type outcome struct {
	output string
	err    error
	skips  []skip
}

// runRank runs one rank to its end, and tells the others if they should stop waiting for it.
func runRank(t *testing.T, shared folder, rank int, limit time.Duration) outcome {
	const timeToPrintStacks = 5 * time.Second
	ctx, cancel := context.WithTimeout(t.Context(), limit+timeToPrintStacks)
	defer cancel()

	cmd := exec.CommandContext(ctx, os.Args[0], rankArguments(t.Name(), limit)...)
	cmd.Env = append(os.Environ(),
		fmt.Sprint(rankVariable, "=", rank), fmt.Sprint(folderVariable, "=", shared), "NCCL_SOCKET_IFNAME=lo")
	output, err := cmd.CombinedOutput()
	result := outcome{output: string(output), err: err, skips: findSkips(string(output))}

	skipped := slices.ContainsFunc(result.skips, func(s skip) bool { return s.test == t.Name() })
	switch {
	case skipped || shared.has(strandedMark(rank)):
		shared.mark(skippedMark(rank))
	case err != nil:
		shared.mark(failedMark)
	}
	return result
}

// rankArguments are the flags that make the test binary run one test alone.
func rankArguments(test string, limit time.Duration) []string {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^") + "$"
	arguments := []string{"-test.v", "-test.run=" + pattern, "-test.timeout=" + limit.String()}

	// Under `go test -cover`, the counters that a rank leaves in this folder are added to the parent's.
	if coverage := flag.Lookup("test.gocoverdir"); coverage != nil && coverage.Value.String() != "" {
		arguments = append(arguments, "-test.gocoverdir="+coverage.Value.String())
	}
	return arguments
}

// report makes the ranks' failures and skips those of t.
func report(t *testing.T, shared folder, outcomes []outcome) {
	t.Helper()
	var skips []skip
	for rank, o := range outcomes {
		skips = append(skips, o.skips...)
		switch {
		case o.err != nil && !shared.has(strandedMark(rank)):
			t.Errorf("rank %d: %v\n%s", rank, o.err, quote(o.output))
		case rank == 0:
			t.Logf("rank 0:\n%s", quote(o.output))
		}
	}
	repeatSkips(t, skips)
}

// progressLine also matches a rank's coverage, which go test would report as that of the whole package.
var progressLine = regexp.MustCompile(`(?m)^(=== |coverage: ).*\n`)

// quote marks a rank's lines, so that nothing takes them for the parent's own results.
func quote(output string) string {
	return "| " + strings.ReplaceAll(progressLine.ReplaceAllString(output, ""), "\n", "\n| ")
}

// folder is where a test's processes leave their messages, and marks, which are empty files.
type folder string

// failedMark says that some rank has failed.
const failedMark = "failed"

// skippedMark says that a rank has skipped the test, or was stranded by one that had.
func skippedMark(rank int) string { return fmt.Sprint("skipped-", rank) }

// strandedMark says that a rank had not failed when it found that it was waiting for one that had skipped.
func strandedMark(rank int) string { return fmt.Sprint("stranded-", rank) }

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) mark(name string) {
	_ = os.WriteFile(f.path(name), nil, 0o644) // Without the mark the test still ends, as a failure.
}

func (f folder) has(name string) bool {
	_, err := os.Stat(f.path(name))
	return err == nil
}
