// Package recordertest makes recordings through the real recorder, with no GPU. Each rank is a process that loads the
// plugin as NCCL would, and takes the steps that a test gives it:
//
//	rank := recordertest.Start(t, recordertest.Rank{Folder: folder, Rank: 1, WorldSize: 4})
//	allReduce := recordertest.Operation{Communicator: 7}
//	rank.Play(recordertest.Open(7, 4, 1), recordertest.Repeat(10, recordertest.Complete(allReduce, time.Millisecond)))
//	rank.Play(recordertest.Stall(allReduce))
//	rank.Kill()
//
// Between steps a rank hangs. The driver follows our reading of NCCL's source, so it does not replace the GPU suite.
package recordertest

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// Rank describes a process.
type Rank struct {
	// Folder is where it records.
	Folder string
	// Rank and WorldSize are given as torchrun gives them, unless WorldSize is 0.
	Rank, WorldSize int
	// Host is the host's name. It is "host" unless given.
	Host string
	// Env has further settings, as NAME=value. The process inherits none but PATH.
	Env []string
	// NCCL is the release to pose as. It is 23203, for 2.32.3, unless given.
	NCCL int
	// Sanitizers are those to compile with, such as "address,undefined".
	Sanitizers string
	// Wrapper is a command that is given the driver's as further arguments.
	Wrapper []string
}

// Process is a running rank. It is killed at the end of the test.
type Process struct {
	t       testing.TB
	cmd     *exec.Cmd
	folder  string
	script  io.Writer
	answers io.Reader
	log     string
}

// Start starts a rank. Its recording appears with its first communicator.
func Start(t testing.TB, r Rank) *Process {
	t.Helper()
	programs := built(t, r.Sanitizers)
	argv := slices.Concat(r.Wrapper, []string{
		filepath.Join(programs, driverFile), filepath.Join(programs, pluginFile),
		strconv.Itoa(cmp.Or(r.NCCL, 23203)), cmp.Or(r.Host, "host"),
	})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), recording.FolderVariable + "=" + r.Folder}
	if r.WorldSize > 0 {
		cmd.Env = append(cmd.Env, fmt.Sprint("RANK=", r.Rank), fmt.Sprint("WORLD_SIZE=", r.WorldSize))
	}
	cmd.Env = append(cmd.Env, r.Env...)

	// Wait would close a pipe of its own making, and so end the children that are to outlive the process.
	input, script, err := os.Pipe()
	testenv.Must(t, err)
	defer input.Close()
	log, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	testenv.Must(t, err)
	defer log.Close()
	cmd.Stdin = input
	cmd.Stderr = log
	answers, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, cmd.Start())

	p := &Process{t: t, cmd: cmd, folder: r.Folder, script: script, answers: answers, log: log.Name()}
	t.Cleanup(func() {
		_ = script.Close()
		p.Kill()
	})
	return p
}

// Play takes the steps in order, and returns when they are done.
func (p *Process) Play(steps ...Step) *Process {
	p.t.Helper()
	for _, step := range append(slices.Clip(steps), "answer") {
		fmt.Fprintln(p.script, step) // If this fails, so does the read.
	}
	if _, err := p.answers.Read(make([]byte, 1)); err != nil {
		p.t.Fatalf("the rank ended within its script (%v):\n%s", p.cmd.Wait(), p.Stderr())
	}
	return p
}

// Exit makes the process leave through exit, and waits for its end.
func (p *Process) Exit() {
	p.t.Helper()
	fmt.Fprintln(p.script, "exit 0")
	if err := p.cmd.Wait(); err != nil {
		p.t.Fatalf("the rank did not exit cleanly (%v):\n%s", err, p.Stderr())
	}
}

// Kill ends the process with SIGKILL, if it has not ended, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// Signal sends a signal, such as SIGSTOP.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	testenv.Must(p.t, p.cmd.Process.Signal(signal))
}

// PID is the id of the process, or of a wrapper that forks it.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stderr is what the process has written to standard error so far.
func (p *Process) Stderr() string {
	p.t.Helper()
	text, err := os.ReadFile(p.log)
	testenv.Must(p.t, err)
	return string(text)
}

// Path is that of the process's recording, which must exist.
func (p *Process) Path() string {
	p.t.Helper()
	names, err := fs.Glob(os.DirFS(p.folder), fmt.Sprintf("*_%d_*", p.PID()))
	if err != nil || len(names) != 1 {
		p.t.Fatalf("process %d has the recordings %q in %s, and not one:\n%s", p.PID(), names, p.folder, p.Stderr())
	}
	return filepath.Join(p.folder, names[0])
}
