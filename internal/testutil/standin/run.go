package standin

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// timeLimit is how long a child process may take before it prints its goroutines and fails.
const timeLimit = 2 * time.Minute

// Run calls body on machine. A process loads each library once, so Run starts the calling test or subtest again in a
// child process, and calls body there. Call it once, as the test's last statement. It makes the test parallel.
//
// The test fails if the child fails, skips or crashes, misuses a library, or leaves anything of the libraries' open.
func Run(t *testing.T, machine Machine, body func(host *Host)) {
	t.Helper()
	if folder := os.Getenv(folderVariable); folder != "" {
		h := &Host{Machine: machine, t: t, folder: folder}
		t.Cleanup(h.reportMisuses)
		t.Cleanup(h.AwaitAllClosed)
		body(h)
		return
	}

	t.Parallel()
	h := &Host{Machine: machine, t: t, folder: t.TempDir()}
	h.install()
	output, err := h.childCommand().CombinedOutput()
	if problem := childProblem(t.Name(), string(output), err); problem != "" {
		// The prefix keeps tools from taking the child's lines for results of their own.
		t.Errorf("the test's child process %s:\n| %s", problem, strings.ReplaceAll(string(output), "\n", "\n| "))
	}
}

// childCommand returns the command that runs only the Host's test.
func (h *Host) childCommand() *exec.Cmd {
	var patterns []string
	for name := range strings.SplitSeq(h.t.Name(), "/") {
		patterns = append(patterns, "^"+regexp.QuoteMeta(name)+"$")
	}
	program, err := os.Executable()
	check(h.t, err)
	pattern := strings.Join(patterns, "/")
	args := []string{program, "-test.v", "-test.run=" + pattern, "-test.timeout=" + timeLimit.String()}

	// The parent adds up the coverage counters of all processes that write to this folder.
	if folder := flag.Lookup("test.gocoverdir").Value.String(); folder != "" {
		args = append(args, "-test.gocoverdir="+folder)
	}
	if h.UnlimitedStack {
		args = append([]string{"sh", "-c", `ulimit -s unlimited && exec "$@"`, "sh"}, args...)
	}

	cmd := exec.CommandContext(h.t.Context(), args[0], args[1:]...)
	// By default the race detector sleeps for a second before a process exits.
	cmd.Env = append(h.Environ(os.Environ()), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	return cmd
}

// childProblem says why a child that printed output and ended with err has not passed. It is empty if it has.
func childProblem(test, output string, err error) string {
	switch {
	case err != nil:
		return "failed (" + err.Error() + ")"
	case strings.Contains(output, "--- SKIP: "):
		return "skipped a test"
	case !strings.Contains(output, "--- PASS: "+test+" ("):
		return "ended before the test had passed"
	}
	return ""
}
