package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// These are the exit codes that docs/faults.md promises. They are not imported, so that a change to one fails tests.
const (
	exitError       = 1
	exitCUDA        = 2
	exitNCCL        = 3
	exitTimeout     = 4
	exitUnsupported = 5
	exitDeviceAPI   = 6
	exitBadVerdict  = 7
	exitSignal      = 128 // plus the signal's number
	exitKilled      = exitSignal + 9
	exitUsage       = 255
)

// outcome is what a command that has ended left behind. An assertion that does not hold ends the test, and shows
// what the command printed.
type outcome struct {
	t              *testing.T
	dir            string // where the command ran
	stdout, stderr string
	code           int
	signal         syscall.Signal // the one that ended the command, or -1
	codeChecked    bool
}

// path returns the path of a file in the command's folder.
func (o *outcome) path(name string) string { return filepath.Join(o.dir, name) }

// file returns the text of a file in the command's folder.
func (o *outcome) file(name string) string {
	o.t.Helper()
	text, err := os.ReadFile(o.path(name))
	if err != nil {
		o.fail("%v", err)
	}
	return string(text)
}

// fail ends the test with a message and the command's output.
func (o *outcome) fail(format string, args ...any) {
	o.t.Helper()
	message := fmt.Sprintf(format, args...)
	o.t.Fatalf("%s\n--- stdout\n%s\n--- stderr\n%s", message, abridge(o.stdout), abridge(o.stderr))
}

// abridge cuts the middle out of a long text. It keeps the start, because a crash gives its cause there.
func abridge(text string) string {
	const kept = 2000
	if len(text) <= 2*kept {
		return text
	}
	return text[:kept] + "\n...\n" + text[len(text)-kept:]
}

// exits wants this exit code.
func (o *outcome) exits(code int) *outcome {
	o.t.Helper()
	o.codeChecked = true
	wantEqual(o, "the exit code", o.code, code)
	return o
}

// diesOf wants the command to be ended by this signal.
func (o *outcome) diesOf(signal syscall.Signal) *outcome {
	o.t.Helper()
	o.codeChecked = true
	wantEqual(o, "the signal that ended it", o.signal, signal)
	return o
}

// exitsOneOf wants any of these exit codes.
func (o *outcome) exitsOneOf(codes ...int) *outcome {
	o.t.Helper()
	o.codeChecked = true
	if !slices.Contains(codes, o.code) {
		o.fail("the exit code: got %d, want one of %v", o.code, codes)
	}
	return o
}

// exitsNonZero wants a failure. It is for a job whose launcher puts a code of its own in place of the ranks'.
func (o *outcome) exitsNonZero() *outcome {
	o.t.Helper()
	o.codeChecked = true
	wantNonZero(o, "the exit code", o.code)
	return o
}

// exitsByFindings wants a bad verdict if the report has an error, and success if it has none. It is for a command that
// judges the machine itself, whose health a test cannot know.
func (o *outcome) exitsByFindings() *outcome {
	o.t.Helper()
	if o.report().HasErrors() {
		return o.exits(exitBadVerdict)
	}
	return o.exits(0)
}

// says wants each regular expression to match somewhere in the two streams.
func (o *outcome) says(patterns ...string) *outcome {
	o.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(o.stdout + o.stderr) {
			o.fail("nothing matches %q", pattern)
		}
	}
	return o
}

// saysOnce wants a regular expression to match exactly once in the two streams.
func (o *outcome) saysOnce(pattern string) *outcome {
	o.t.Helper()
	matches := regexp.MustCompile(pattern).FindAllString(o.stdout+o.stderr, -1)
	wantEqual(o, fmt.Sprintf("matches of %q", pattern), len(matches), 1)
	return o
}

// report reads r.json, which the command's line must ask for with --json.
func (o *outcome) report() *result.Report {
	o.t.Helper()
	text := o.file("r.json")
	var report result.Report
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		o.fail("r.json: %v", err)
	}

	nullable := []string{"wrong", "drift_percent", "winner"}
	for _, match := range regexp.MustCompile(`"(\w+)": null`).FindAllStringSubmatch(text, -1) {
		if key := match[1]; !slices.Contains(nullable, key) {
			o.fail("%s is null, where a script expects a list or an object", key)
		}
	}
	return &report
}

// verified wants a benchmark that passed with this many rows, all timed and right. Each row must have been checked,
// except those that overwrite their own input.
func (o *outcome) verified(rows int) *result.Report {
	o.t.Helper()
	report := o.exits(0).report()
	wantEqual(o, "rows", len(report.Results), rows)
	wantEqual(o, "the status", report.Status, result.OK)

	for _, row := range report.Results {
		overwritesInput := row.InPlace && slices.Contains([]string{"alltoall", "alltoallv", "sendrecv"}, row.Collective)
		checked := row.Wrong != nil
		switch {
		case row.IsWrong():
			o.fail("a row has wrong data: %+v", row)
		case checked == overwritesInput:
			o.fail("whether a row was checked: got %v, want %v: %+v", checked, !overwritesInput, row)
		case row.TimeUS <= 0:
			o.fail("a row's time: got %v, want more than 0: %+v", row.TimeUS, row)
		}
	}
	return report
}

// blames wants the report's errors to name exactly these ranks, given in ascending order.
func (o *outcome) blames(ranks ...int) *outcome {
	o.t.Helper()
	var blamed []int
	for _, finding := range o.report().Findings {
		if finding.Severity == result.Error {
			blamed = append(blamed, finding.Ranks...)
		}
	}
	slices.Sort(blamed)
	blamed = slices.Compact(blamed)
	if !slices.Equal(blamed, ranks) {
		o.fail("the ranks that are blamed: got %v, want %v", blamed, ranks)
	}
	return o
}

// leavesNoProcess wants every rank in the report to end soon.
func (o *outcome) leavesNoProcess() *outcome {
	o.t.Helper()
	for _, rank := range o.report().Ranks {
		await(o.t, fmt.Sprint("the end of rank ", rank.Rank), func() bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", rank.PID))
			isZombie := strings.Contains(string(stat), ") Z ")
			return err != nil || isZombie
		})
	}
	return o
}

// The want functions check one value, which what names in the failure's message.

func wantEqual[T comparable](o *outcome, what string, got, want T) {
	o.t.Helper()
	if got != want {
		o.fail("%s: got %#v, want %#v", what, got, want)
	}
}

func wantNonZero[T comparable](o *outcome, what string, got T) {
	o.t.Helper()
	var zero T
	if got == zero {
		o.fail("%s: got %#v, want any other value", what, got)
	}
}

func wantAtLeast[T cmp.Ordered](o *outcome, what string, got, least T) {
	o.t.Helper()
	if got < least {
		o.fail("%s: got %v, want at least %v", what, got, least)
	}
}

func wantText(o *outcome, what, text, part string) {
	o.t.Helper()
	if !strings.Contains(text, part) {
		o.fail("%s: want %q in:\n%s", what, part, abridge(text))
	}
}

func wantNoText(o *outcome, what, text, part string) {
	o.t.Helper()
	if strings.Contains(text, part) {
		o.fail("%s: want no %q in:\n%s", what, part, abridge(text))
	}
}

// refusal is a line that must fail with this exit code, and a regular expression for its message.
type refusal struct {
	line string
	code int
	says string
}

// refused runs the refusal's line, and wants its message once, with no panic and no verdict of success.
func refused(t *testing.T, ranks int, r refusal) {
	t.Helper()
	o := run(t, ranks, r.line).exits(r.code).saysOnce(r.says)
	wantNoText(o, "standard error", o.stderr, "goroutine")
	wantNoText(o, "standard output", o.stdout, "PASSED")
}
