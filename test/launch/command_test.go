package launch

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// command prepares argv to run in an empty folder, and ends it if it hangs.
func command(t *testing.T, argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = t.TempDir()
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

// wantRefusal runs a command that must exit with code, and give the message once.
func wantRefusal(t *testing.T, cmd *exec.Cmd, code int, message string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		t.Errorf("%q: got exit code %d (%v), want %d:\n%s", cmd.Args, got, err, code, out)
	}
	if got := strings.Count(string(out), message); got != 1 {
		t.Errorf("%q: got %q %d times, want once:\n%s", cmd.Args, message, got, out)
	}
}

func wantText(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("want %q in:\n%s", want, text)
	}
}

func sortedLines(text string) []string {
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(text), "\n")))
}

func wrapperPath(t *testing.T) string { return filepath.Join(testenv.Root(t), "scripts/mpirun.sh") }

// awkwardArguments returns arguments that a shell would split, expand or drop.
func awkwardArguments() []string {
	return []string{"--json", "my results.json", "", "it's", `"$HOME"`, "*", "a;b", `back\slash`, "é"}
}
