package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// program is the path of ncclrun, or of one of its other names.
func program(t testing.TB, name string) string {
	t.Helper()
	built := cmp.Or(os.Getenv("NCCLRUN_BIN"), filepath.Join(testenv.Root(t), "bin", "ncclrun"))
	if _, err := os.Stat(built); err != nil {
		testenv.Missing(t, "bin/ncclrun, which make build makes")
	}
	return filepath.Join(filepath.Dir(built), name)
}

func backendName() string {
	if testenv.OnGPU() {
		return "nccl"
	}
	return "host"
}

// hostOnly is for what the GPU suite would only repeat, or cannot set up.
func hostOnly(t *testing.T) {
	t.Helper()
	if testenv.OnGPU() {
		t.Skip("runs on the host back end")
	}
	t.Parallel()
}

type outcome struct {
	t                   *testing.T
	dir, stdout, stderr string
	code                int
	took                time.Duration
}

var mpirun = []string{"mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"}

// command prepares a line such as "NAME=value ncclrun -b 8" in a new folder. With no ranks there is no launcher.
func command(t *testing.T, ranks int, line string) *exec.Cmd {
	t.Helper()
	words := strings.Fields(line)
	at := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	argv := append([]string{program(t, words[at])}, words[at+1:]...)
	if testenv.OnGPU() && ranks > 1 && !slices.Contains(words, "doctor") {
		argv = append(argv, "--share-gpu")
	}
	if ranks > 0 {
		testenv.NeedCommand(t, "mpirun")
		argv = slices.Concat(mpirun, []string{"-np", fmt.Sprint(ranks)}, argv)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = t.TempDir()
	// Open MPI's launchers race to make and remove one folder in a TMPDIR that they share.
	cmd.Env = slices.Concat(os.Environ(), []string{"NCCLRUN_BACKEND=" + backendName(), "TMPDIR=" + shortTempDir(t)}, words[:at])
	return cmd
}

// shortTempDir leaves room in a socket's path.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "e2e") //nolint:usetesting // that one's path is too long
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func run(t *testing.T, ranks int, line string) *outcome {
	t.Helper()
	return finish(t, command(t, ranks, line), nil)
}

// finish runs a command, and meanwhile, if it is not nil.
func finish(t *testing.T, cmd *exec.Cmd, meanwhile func(stdout func() string)) *outcome {
	t.Helper()
	logs := t.TempDir()
	stdout, _ := os.Create(filepath.Join(logs, "stdout"))
	stderr, _ := os.Create(filepath.Join(logs, "stderr"))
	defer stdout.Close()
	defer stderr.Close()
	if cmd.Stderr = stderr; cmd.Stdout == nil {
		cmd.Stdout = stdout
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	limit := 8 * time.Minute
	if testenv.OnGPU() {
		limit = time.Minute
	}
	defer time.AfterFunc(limit, func() { _ = cmd.Process.Signal(syscall.SIGTERM) }).Stop()
	defer time.AfterFunc(limit+10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	t.Cleanup(func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	if meanwhile != nil {
		meanwhile(func() string { return read(t, stdout.Name()) })
	}
	_ = cmd.Wait() // the code says how it went
	return &outcome{t, cmd.Dir, read(t, stdout.Name()), read(t, stderr.Name()), cmd.ProcessState.ExitCode(), time.Since(start)}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (o *outcome) path(name string) string { return filepath.Join(o.dir, name) }

func (o *outcome) fail(format string, args ...any) {
	o.t.Helper()
	o.t.Fatalf("%s\n--- stdout\n%s\n--- stderr\n%s", fmt.Sprintf(format, args...), ends(o.stdout), ends(o.stderr))
}

// ends keeps the start too, where a crash gives its cause.
func ends(text string) string {
	const each = 2000
	if len(text) <= 2*each {
		return text
	}
	return text[:each] + "\n...\n" + text[len(text)-each:]
}

func (o *outcome) exits(code int) *outcome {
	o.t.Helper()
	if o.code != code {
		o.fail("exit code %d, want %d", o.code, code)
	}
	return o
}

// says takes patterns that must each match somewhere in the two streams.
func (o *outcome) says(patterns ...string) *outcome {
	o.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(o.stdout + o.stderr) {
			o.fail("nothing matches %q", pattern)
		}
	}
	return o
}

func (o *outcome) saysOnce(pattern string) *outcome {
	o.t.Helper()
	if n := len(regexp.MustCompile(pattern).FindAllString(o.stdout+o.stderr, -1)); n != 1 {
		o.fail("%q matches %d times, want once", pattern, n)
	}
	return o
}

var nullKey = regexp.MustCompile(`"(\w+)": null`)

// report reads r.json.
func (o *outcome) report() *result.Report {
	o.t.Helper()
	var report result.Report
	text, err := os.ReadFile(o.path("r.json"))
	if err = cmp.Or(err, json.Unmarshal(text, &report)); err != nil {
		o.fail("%v", err)
	}
	for _, match := range nullKey.FindAllSubmatch(text, -1) {
		if key := string(match[1]); !slices.Contains([]string{"wrong", "drift_percent", "winner"}, key) {
			o.fail("%s is null, where a script expects a list or an object", key)
		}
	}
	return &report
}

// verified wants so many rows, all right, and checked unless they overwrite their input.
func (o *outcome) verified(rows int) *result.Report {
	o.t.Helper()
	report := o.exits(0).report()
	if len(report.Results) != rows || report.Status != result.OK {
		o.fail("%d rows and status %s, want %d and ok", len(report.Results), report.Status, rows)
	}
	for _, row := range report.Results {
		races := row.InPlace && slices.Contains([]string{"alltoall", "alltoallv", "sendrecv"}, row.Collective)
		if row.IsWrong() || (row.Wrong == nil) != races || row.TimeUS <= 0 {
			o.fail("row %+v", row)
		}
	}
	return report
}

// blames wants the errors to name exactly these ranks.
func (o *outcome) blames(ranks ...int) *outcome {
	o.t.Helper()
	var blamed []int
	for _, finding := range o.report().Findings {
		if finding.Severity == result.Error {
			blamed = append(blamed, finding.Ranks...)
		}
	}
	if slices.Sort(blamed); !slices.Equal(slices.Compact(blamed), ranks) {
		o.fail("ranks %v are blamed, want %v", blamed, ranks)
	}
	return o
}

// each runs a parallel subtest for each case.
func each[T any](t *testing.T, cases []T, test func(*testing.T, T)) {
	for _, c := range cases {
		name := strings.Join(regexp.MustCompile(`[\w.:=-]+`).FindAllString(fmt.Sprint(c), -1), "_")
		t.Run(name[:min(len(name), 70)], func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}
