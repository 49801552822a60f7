package contract

import (
	"bytes"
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
	"syscall"
	"testing"
	"time"
)

var extend = flag.Bool("extend", false, "add what is new to the listings in testdata, as a release does")

// TestMain sets these before any test runs.
var (
	checkout   string // the top of the checkout
	program    string // the built ncclrun, with its other names and the tuner library beside it
	rasAddress string // where the stand-in for NCCL's RAS service listens
)

// standardCollectives are those that have a drop-in program, and that the operand "all" runs.
var standardCollectives = []string{
	"all_reduce", "all_gather", "broadcast", "reduce_scatter", "reduce", "alltoall", "alltoallv", "scatter",
	"gather", "sendrecv", "hypercube",
}

func dropInNames() []string {
	var names []string
	for _, collective := range standardCollectives {
		names = append(names, collective+"_perf", collective+"_perf_mpi")
	}
	return names
}

func TestMain(m *testing.M) {
	if err := setUpAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, "setting up the contract tests:", err)
		os.Exit(1)
	}
}

func setUpAndRun(m *testing.M) error {
	var err error
	checkout, err = filepath.Abs("../..")
	if err != nil {
		return err
	}
	program = os.Getenv("NCCLRUN_BIN")
	if program == "" {
		dir, err := os.MkdirTemp("", "contract")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		program = filepath.Join(dir, "ncclrun")
		if err := build(dir); err != nil {
			return err
		}
	}
	listener, err := serveRAS()
	if err != nil {
		return err
	}
	defer listener.Close()
	rasAddress = listener.Addr().String()
	m.Run()
	return nil
}

// build makes in dir what "make build" does, but installs nothing on the machine.
func build(dir string) error {
	steps := [][]string{
		{"go", "build", "-tags", "mpi", "-o", program, "./cmd/ncclrun"},
		{"make", "tuner", "BIN=" + dir},
	}
	for _, step := range steps {
		cmd := exec.Command(step[0], step[1:]...)
		cmd.Dir = checkout
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	for _, name := range dropInNames() {
		if err := os.Link(program, besideProgram(name)); err != nil {
			return err
		}
	}
	return nil
}

func besideProgram(name string) string { return filepath.Join(filepath.Dir(program), name) }

// releasedFile is the path of a file that the first release wrote.
func releasedFile(name string) string {
	return filepath.Join(checkout, "test/contract/testdata/885baaa", name)
}

// inherited matches the variables of the caller's environment that would change what the program does.
var inherited = regexp.MustCompile(`^(NCCL|CUDA_|SLURM_|NO_COLOR=|MPIRUN=)`)

// command prepares a line such as "NAME=value ncclrun -b 8" to run on the host back end in a new folder, where
// "released" leads to the released files. With no ranks there is no launcher.
func command(t *testing.T, ranks int, line string) *exec.Cmd {
	t.Helper()
	words := strings.Fields(line)
	at := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	argv := slices.Clone(words[at:])
	switch argv[0] {
	case "ncclrun":
		argv[0] = program
	case "mpirun.sh":
		argv[0] = filepath.Join(checkout, "scripts/mpirun.sh")
	default:
		argv[0] = besideProgram(argv[0])
	}
	if ranks > 0 {
		launcher := []string{
			"mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", strconv.Itoa(ranks),
		}
		argv = append(launcher, argv...)
	}

	// Open MPI puts sockets under TMPDIR, and launchers that share one race to make and remove a folder there.
	dir, err := os.MkdirTemp("", "contract") //nolint:usetesting // The path of t.TempDir is too long for a socket.
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.Symlink(releasedFile(""), filepath.Join(dir, "released")))

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), inherited.MatchString)
	cmd.Env = append(cmd.Env, "NCCLRUN_BACKEND=host", "NCCL_RAS_ADDR="+rasAddress, "TMPDIR="+dir)
	cmd.Env = append(cmd.Env, "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader")
	cmd.Env = append(cmd.Env, words[:at]...)
	return cmd
}

// outcome is a command that has ended.
type outcome struct {
	t      *testing.T
	cmd    *exec.Cmd
	output string // stdout and stderr together
}

func run(t *testing.T, ranks int, line string) outcome {
	t.Helper()
	return finish(t, command(t, ranks, line))
}

func finish(t *testing.T, cmd *exec.Cmd) outcome {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout = &output
	cmd.Stderr = &output
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("cannot start %s: %v", cmd, err)
	}
	return outcome{t, cmd, output.String()}
}

func (o outcome) exits(want int) outcome {
	o.t.Helper()
	if got := o.cmd.ProcessState.ExitCode(); got != want {
		o.t.Fatalf("%s: the exit code is %d, want %d\n%s", o.cmd, got, want, o.output)
	}
	return o
}

func (o outcome) prints(pattern string) {
	o.t.Helper()
	if !regexp.MustCompile(pattern).MatchString(o.output) {
		o.t.Errorf("%s: nothing in the output matches %q\n%s", o.cmd, pattern, o.output)
	}
}

// file reads a file that the command wrote.
func (o outcome) file(name string) string {
	o.t.Helper()
	return read(o.t, filepath.Join(o.cmd.Dir, name))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// entries gives the lines of a text that are neither empty nor comments.
func entries(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return line == "" || strings.HasPrefix(line, "#")
	})
}

// missing gives, sorted and once each, the released entries that are not among the current ones.
func missing(released, current []string) []string {
	lost := slices.DeleteFunc(slices.Clone(released), func(entry string) bool {
		return slices.Contains(current, entry)
	})
	slices.Sort(lost)
	return slices.Compact(lost)
}

func requireAll(t *testing.T, what string, released, current []string) {
	t.Helper()
	if len(released) == 0 {
		t.Errorf("%s: the test found nothing released to compare with", what)
	}
	for _, entry := range missing(released, current) {
		t.Errorf("%s: this was released, and is now gone or changed: %s", what, entry)
	}
}

// requireListing checks that every entry of a listing in testdata is current. With -extend it first adds the new ones.
func requireListing(t *testing.T, path string, current []string) {
	t.Helper()
	released := entries(read(t, path))
	if *extend {
		released = append(released, missing(current, released)...)
		slices.Sort(released)
		must(t, os.WriteFile(path, []byte(strings.Join(released, "\n")+"\n"), 0o644))
	}
	requireAll(t, path, released, current)
}
