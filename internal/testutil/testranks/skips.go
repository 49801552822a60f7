package testranks

import (
	"regexp"
	"strings"
	"testing"
)

// skip is a test or subtest that a rank skipped.
type skip struct{ test, reason string }

// The lines of `go test -v` that say whose output follows, give a line of it, and report a skip.
var (
	nameLine = regexp.MustCompile(`^=== (?:RUN|CONT|NAME) +(\S+)`)
	logLine  = regexp.MustCompile(`^ +\S+\.go:\d+: (.*)`)
	skipLine = regexp.MustCompile(`^ *--- SKIP: (\S+)`)
)

// findSkips reads a rank's output. The reason for a skip is the last thing that the test logged.
func findSkips(output string) []skip {
	var skips []skip
	var current string
	lastLogged := map[string]string{}
	for line := range strings.Lines(output) {
		if match := nameLine.FindStringSubmatch(line); match != nil {
			current = match[1]
		}
		if match := logLine.FindStringSubmatch(line); match != nil {
			lastLogged[current] = match[1]
		}
		if match := skipLine.FindStringSubmatch(line); match != nil {
			skips = append(skips, skip{test: match[1], reason: lastLogged[match[1]]})
		}
	}
	return skips
}

// repeatSkips skips a subtest of t for each that some rank skipped, and then t itself if some rank skipped that.
func repeatSkips(t *testing.T, skips []skip) {
	t.Helper()
	repeated := map[string]bool{}
	for _, s := range skips {
		if subtest, ok := strings.CutPrefix(s.test, t.Name()+"/"); ok && !repeated[subtest] {
			repeated[subtest] = true
			t.Run(subtest, func(t *testing.T) { t.Skip(s.reason) })
		}
	}

	for _, s := range skips {
		if s.test == t.Name() {
			t.Skip(s.reason) // A test that has failed stays failed.
		}
	}
}
