package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// logPrefix matches the file and line that package testing puts before a message.
var logPrefix = regexp.MustCompile(`^\s*\S+\.go:\d+: `)

// event is a line of go test -json. An event with no Test is about the whole package.
type event struct{ Action, Package, Test, Output string }

// results gathers events, and prints the output that a reader needs: that of packages, and of tests that fail.
type results struct {
	out io.Writer

	passed   int
	failures map[string]int               // how many tests failed, by package
	skipped  map[string][]string          // the tests' full names, by reason
	coverage map[string]float64           // the percentage of statements, by package
	running  map[string]map[string]string // the output so far, by package and then by test
}

func newResults(out io.Writer) *results {
	return &results{
		out:      out,
		failures: map[string]int{},
		skipped:  map[string][]string{},
		coverage: map[string]float64{},
		running:  map[string]map[string]string{},
	}
}

func (r *results) add(e event) {
	if e.Test == "" {
		r.addPackageEvent(e)
	} else {
		r.addTestEvent(e)
	}
}

func (r *results) addPackageEvent(e event) {
	if percent, ok := parseCoverage(e.Output); ok {
		r.coverage[e.Package] = percent
	}

	// A package's last line repeats its verdict and its coverage.
	repeated := e.Output == "PASS\n" || strings.HasPrefix(e.Output, "coverage: ")
	if !repeated && !strings.HasSuffix(e.Output, "[no test files]\n") {
		fmt.Fprint(r.out, e.Output)
	}

	if e.Action == "fail" {
		// The tests that a crash or a timeout cut short have failed. A package that fails with no test to show for it,
		// as when it does not compile, counts as one failure.
		r.failures[e.Package] = max(1, r.failures[e.Package]+len(r.running[e.Package]))
	}
}

func (r *results) addTestEvent(e event) {
	if r.running[e.Package] == nil {
		r.running[e.Package] = map[string]string{}
	}
	running := r.running[e.Package]

	switch e.Action {
	case "run":
		running[e.Test] = ""
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") && !strings.Contains(e.Output, "--- SKIP") {
			running[e.Test] += e.Output
		}
	case "pass":
		r.passed++
		delete(running, e.Test)
	case "fail":
		r.failures[e.Package]++
		fmt.Fprint(r.out, running[e.Test])
		delete(running, e.Test)
	case "skip":
		reason := lastMessage(running[e.Test])
		r.skipped[reason] = append(r.skipped[reason], e.Package+"."+e.Test)
		delete(running, e.Test)
	}
}

// lastMessage returns the last line that a test logged. For a skipped test, that is the reason.
func lastMessage(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return logPrefix.ReplaceAllString(lines[len(lines)-1], "")
}

// printUnfinished prints the output of the tests that never ended, which includes a crash's cause.
func (r *results) printUnfinished() {
	for _, pkg := range slices.Sorted(maps.Keys(r.running)) {
		for _, test := range slices.Sorted(maps.Keys(r.running[pkg])) {
			if output := r.running[pkg][test]; output != "" {
				fmt.Fprintf(r.out, "--- UNFINISHED: %s.%s\n%s", pkg, test, output)
			}
		}
	}
}

func (r *results) printSkips() {
	for _, reason := range slices.Sorted(maps.Keys(r.skipped)) {
		tests := r.skipped[reason]
		fmt.Fprintf(r.out, "%d skipped: %s (first: %s)\n", len(tests), reason, tests[0])
	}
}

// checkSkips fails if a test was skipped for any reason but the lack of a GPU.
func (r *results) checkSkips() error {
	for reason := range r.skipped {
		if !strings.HasPrefix(reason, testenv.NoGPU) {
			return errors.New("in CI only GPU tests may skip")
		}
	}
	return nil
}

func (r *results) printTotals() {
	var failed, skipped int
	for _, count := range r.failures {
		failed += count
	}
	for _, tests := range r.skipped {
		skipped += len(tests)
	}
	fmt.Fprintf(r.out, "\n%d passed, %d failed, %d skipped\n", r.passed, failed, skipped)
}
