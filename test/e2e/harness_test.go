package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// mpirun starts ranks on this machine, however few cores it has.
const mpirun = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"

// program returns the path of a file that make build makes: ncclrun, one of its other names, or a plugin.
func program(t testing.TB, name string) string {
	t.Helper()
	built := cmp.Or(os.Getenv("NCCLRUN_BIN"), filepath.Join(testenv.Root(t), "bin", "ncclrun"))
	if _, err := os.Stat(built); err != nil {
		testenv.Missing(t, "bin/ncclrun, which make build makes")
	}
	return filepath.Join(filepath.Dir(built), name)
}

// byBackend returns onGPU in the GPU suite, and onHost otherwise.
func byBackend[T any](onHost, onGPU T) T {
	if testenv.OnGPU() {
		return onGPU
	}
	return onHost
}

// backendName is the back end that commands use, unless their line chooses another.
func backendName() string { return byBackend("host", "nccl") }

// hostOnly starts a parallel test that the GPU suite would only repeat, or cannot set up.
func hostOnly(t *testing.T) {
	t.Helper()
	skipOnGPU(t)
	t.Parallel()
}

// skipOnGPU is hostOnly for a test that must not run beside the others.
func skipOnGPU(t *testing.T) {
	t.Helper()
	if testenv.OnGPU() {
		t.Skip("runs on the host back end")
	}
}

// each runs a parallel subtest for each case. The subtests are named after the cases' values.
func each[T any](t *testing.T, cases []T, test func(*testing.T, T)) {
	const longestName = 70
	word := regexp.MustCompile(`[\w.:=-]+`)
	for _, c := range cases {
		name := strings.Join(word.FindAllString(fmt.Sprint(c), -1), "_")
		t.Run(name[:min(len(name), longestName)], func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// run runs a line to its end. See command for the arguments.
func run(t *testing.T, ranks int, line string) *outcome {
	t.Helper()
	return finish(t, command(t, ranks, line), nil)
}

// command prepares a line such as "NAME=value ncclrun -b 8" to run in a new folder. The line is split at spaces, and
// no shell reads it. With 0 ranks there is no launcher. In the GPU suite, several ranks share the one GPU.
func command(t *testing.T, ranks int, line string) *exec.Cmd {
	t.Helper()
	words := strings.Fields(line)
	name := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	settings := words[:name]

	argv := append([]string{program(t, words[name])}, words[name+1:]...)
	if testenv.OnGPU() && ranks > 1 && !slices.Contains(words, "doctor") {
		argv = append(argv, "--share-gpu")
	}
	if ranks > 0 {
		testenv.NeedCommand(t, "mpirun")
		argv = slices.Concat(strings.Fields(mpirun), []string{"-np", strconv.Itoa(ranks)}, argv)
	}

	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(environment(t), settings...)
	return cmd
}

// wrapRanks makes each rank of a command that has a launcher start through wrapper, which gets the rank's own
// command line as further arguments.
func wrapRanks(cmd *exec.Cmd, wrapper ...string) {
	afterRankCount := slices.Index(cmd.Args, "-np") + 2
	cmd.Args = slices.Insert(cmd.Args, afterRankCount, wrapper...)
}

// shell runs a bash script in a new folder, with the given NAME=value settings. The script stops at the first command
// that fails. In it, $root is the checkout and $mpirun is the launcher. The GPU suite skips a test that calls shell.
func shell(t *testing.T, script string, settings ...string) *outcome {
	t.Helper()
	skipOnGPU(t)
	cmd := exec.Command("bash", "-euo", "pipefail", "-O", "inherit_errexit", "-c", script)
	cmd.Dir = t.TempDir()
	cmd.Env = slices.Concat(environment(t), []string{"root=" + testenv.Root(t), "mpirun=" + mpirun}, settings)
	return finish(t, cmd, nil)
}

// environment returns the environment of a new command.
func environment(t *testing.T) []string {
	return append(os.Environ(), "NCCLRUN_BACKEND="+backendName(), testenv.OwnTempDir(t))
}

// finish starts a command and waits for its end. If meanwhile is not nil, it is called while the command runs, with a
// function that returns the standard output so far.
//
// The test fails if the command outlasts its time limit, or if nothing checks the outcome's exit code.
func finish(t *testing.T, cmd *exec.Cmd, meanwhile func(stdout func() string)) *outcome {
	t.Helper()
	stdout := newLog(t)
	defer stdout.Close()
	stderr := newLog(t)
	defer stderr.Close()
	cmd.Stderr = stderr
	if cmd.Stdout == nil {
		cmd.Stdout = stdout
	}

	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	limit := byBackend(8*time.Minute, 2*time.Minute)
	terminate := time.AfterFunc(limit, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	defer terminate.Stop()
	kill := time.AfterFunc(limit+10*time.Second, func() { _ = cmd.Process.Kill() })
	defer kill.Stop()
	// This ends the command if meanwhile fails the test.
	t.Cleanup(func() { _ = cmd.Process.Signal(syscall.SIGTERM) })

	if meanwhile != nil {
		meanwhile(func() string { return read(t, stdout.Name()) })
	}
	_ = cmd.Wait() // The exit code says how it went.
	inTime := terminate.Stop()

	o := &outcome{
		t:      t,
		dir:    cmd.Dir,
		stdout: read(t, stdout.Name()),
		stderr: read(t, stderr.Name()),
		code:   cmd.ProcessState.ExitCode(),
		signal: cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(),
	}
	if !inTime {
		o.fail("%q was still running after %v", cmd.Args, limit)
	}
	t.Cleanup(func() {
		if !o.codeChecked && !t.Failed() && !t.Skipped() {
			t.Errorf("the test never checked the exit code of %q, which was %d", cmd.Args, o.code)
		}
	})
	return o
}

// newLog makes a file for one of a command's streams. A pipe would keep Wait waiting for ranks that outlive their
// launcher.
func newLog(t *testing.T) *os.File {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	return log
}

// sendSignal signals a command that must still be running.
func sendSignal(t *testing.T, cmd *exec.Cmd, signal syscall.Signal) {
	t.Helper()
	if err := cmd.Process.Signal(signal); err != nil {
		t.Fatalf("signalling %q: %v", cmd.Args, err)
	}
}

// await polls until holds returns true, and fails the test after a minute.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// awaitOutput waits until a running command has printed text.
func awaitOutput(t *testing.T, stdout func() string, text string) {
	t.Helper()
	await(t, fmt.Sprintf("%q on standard output", text), func() bool { return strings.Contains(stdout(), text) })
}

// read returns the text of a file that must exist.
func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
