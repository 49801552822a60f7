package contract

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// small makes a benchmark take no time.
const small = " -b 1K -e 1K -n 2"

// These also show that the drill actions fail, hang, stop and corrupt have their effects.
func TestExitCodes(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name        string
		code, ranks int
		line        string
	}{
		{"passed", 0, 2, "ncclrun" + small},
		{"file error", 1, 0, "ncclrun report no-such-file"},
		{"a step fails", 1, 2, "NCCLRUN_DRILL=fail:1:collective ncclrun" + small},
		{"a rank hangs", 4, 2, "NCCLRUN_DRILL=hang:1:collective ncclrun -T 2" + small},
		{"a rank is stopped", 4, 2, "NCCLRUN_DRILL=stop:1:collective ncclrun -T 2" + small},
		{"not supported", 5, 0, "ncclrun loop"},
		{"wrong data", 7, 2, "NCCLRUN_DRILL=corrupt:1:check ncclrun" + small},
		{"too slow", 7, 2, "ncclrun --min-busbw 100000" + small},
		{"bad usage", 255, 0, "ncclrun --no-such-flag"},
		{"bad usage of a drop-in program", 255, 0, "all_reduce_perf --no-such-flag"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			run(t, c.ranks, c.line).exits(c.code)
		})
	}
}

// An empty file that the loader finds first makes the driver unusable, also on a machine that has one.
func TestExitCodeOfACUDAError(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "libcuda.so.1"), nil, 0o644))
	run(t, 0, "LD_LIBRARY_PATH="+dir+" ncclrun --backend nccl"+small).exits(2)
}

func TestExitCodesOfSignals(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		cmd := command(t, 0, "ncclrun -N 0 --json out.json"+small)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
			t.Fatalf("%s ended before it printed a line: %v", cmd, err)
		}
		must(t, cmd.Process.Signal(signal))
		_, err = io.Copy(io.Discard, stdout)
		must(t, err)
		_ = cmd.Wait() // The exit code is checked next.
		ended := outcome{t: t, cmd: cmd}.exits(code)
		requireAll(t, signal.String(), []string{".status = interrupted"}, jsonValues(t, ended.file("out.json")))
	}
}

// Exit codes 3 and 6 need a GPU, so the test can only see that the help still gives them.
func TestExitCodesThatNeedAGPUAreDocumented(t *testing.T) {
	t.Parallel()
	help := run(t, 0, "ncclrun --help").exits(0)
	help.prints(`\b3\s+(an\s+)?NCCL\s+error`)
	help.prints(`\b6\s+(the\s+)?device\s+API`)
}

// A process is killed on entering each phase, which shows that the name is accepted and that a run still enters it.
func TestPhaseNames(t *testing.T) {
	t.Parallel()
	run(t, 0, "NCCLRUN_DRILL=kill:0:no-such-phase ncclrun"+small).exits(255)
	const phases = "mpi-start exchange devices init allocation collective check recovery teardown mpi-finish"
	for phase := range strings.FieldsSeq(phases) {
		t.Run(phase, func(t *testing.T) {
			t.Parallel()
			line := "NCCLRUN_DRILL=kill:0:" + phase + " ncclrun" + small
			if phase == "recovery" {
				line = "NCCLRUN_DRILL=fail:0:check:2,kill:0:recovery ncclrun soak -e 1K --duration 9 --on-fault restart"
			}
			ended := run(t, 0, line)
			if status := ended.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
				t.Errorf("%s: the process was not killed: %s\n%s", line, ended.cmd.ProcessState, ended.output)
			}
		})
	}
}
