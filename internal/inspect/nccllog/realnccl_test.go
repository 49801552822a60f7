package nccllog

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// NCCL reads its settings once in a process, so each case here is a child process. These variables tell it what to do.
// It has no interface that NCCL can use, so making an id fails with a warning, and needs no GPU.
const (
	childLibrary     = "NCCLLOG_TEST_LIBRARY"
	childSwitchLevel = "NCCLLOG_TEST_SWITCH_LEVEL"
)

func TestMain(m *testing.M) {
	path := os.Getenv(childLibrary)
	switch {
	case path == "":
		os.Exit(m.Run())
	case os.Getenv(childSwitchLevel) != "":
		printLevels(path)
	default:
		printFailure(path)
	}
}

// printFailure prints the warnings that were captured when NCCL failed, and the explained error.
func printFailure(path string) {
	log := Capture(ncclenv.Local())
	library, err := nccl.Open(path)
	if err == nil {
		_, err = library.NewID()
	}

	if log != nil {
		log.reopen(func() {})
		fmt.Printf("captured %q\n", log.warnings)
	}
	fmt.Println(log.Explain(exit.Errorf(exit.NCCL, "%w", err), nil))
}

// printLevels prints whether NCCL logs at the level INFO before, during and after CaptureChoice. It also prints Go's
// copy of the level, which changes if os.Setenv is called.
func printLevels(path string) {
	log := Capture(ncclenv.Local())
	if _, err := collectives.Load(path); err != nil {
		fmt.Println(err)
		return
	}
	library, err := nccl.Open(path)
	if err != nil {
		fmt.Println(err)
		return
	}

	probe := func(when string) {
		_, _ = library.NewID() // At the level INFO, NCCL logs the path of each failure.
		logsInfo := strings.Contains(log.Drain(), "NCCL INFO")
		fmt.Printf("%s: info=%v go=%s\n", when, logsInfo, os.Getenv(levelVariable))
	}
	probe("before")
	_, _, _ = log.CaptureChoice(func() error {
		probe("during")
		return nil
	})
	probe("after")
}

// runChild gives the output of a child that uses a release of NCCL, with no variables but those given.
func runChild(t *testing.T, release, home string, variables ...string) string {
	t.Helper()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = slices.Concat(variables, []string{
		childLibrary + "=" + testenv.Tool(t, release),
		"NCCL_SOCKET_IFNAME=nosuch0",
		"HOME=" + home,
	})

	out, err := child.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", release, err, out)
	}
	return string(out)
}

// runFailingChild also checks that the child's error has its cause and a hint, wherever NCCL logs.
func runFailingChild(t *testing.T, release, home string, variables ...string) string {
	t.Helper()
	out := runChild(t, release, home, variables...)
	if !strings.Contains(out, "no socket interface found") {
		t.Fatalf("%s: the error lacks its cause: %s", release, out)
	}
	if !strings.Contains(out, "set NCCL_SOCKET_IFNAME") {
		t.Fatalf("%s: the error lacks its hint: %s", release, out)
	}
	return out
}

func TestRealNCCLWarnsIntoThePrivateFile(t *testing.T) {
	for _, release := range []string{"nccl-2.22.3", "nccl-2.27.3", "cuda"} {
		out := runFailingChild(t, release, t.TempDir())
		if !strings.HasPrefix(out, `captured ["Bootstrap : no socket interface found"`) {
			t.Errorf("%s: the warning was not captured: %s", release, out)
		}
		if strings.Contains(out, "NCCL WARN") {
			t.Errorf("%s: NCCL also printed the warning: %s", release, out)
		}
	}
}

func TestTheLevelChangesWithoutSetenv(t *testing.T) {
	const want = "before: info=false go=WARN\nduring: info=true go=WARN\nafter: info=false go=WARN\n"
	for _, release := range []string{"nccl-2.27.3", "cuda"} {
		if got := runChild(t, release, t.TempDir(), childSwitchLevel+"=1"); got != want {
			t.Errorf("%s: got\n%swant\n%s", release, got, want)
		}
	}
}

func TestALogSetUpInTheEnvironmentIsLeftAlone(t *testing.T) {
	out := runFailingChild(t, "cuda", t.TempDir(), "NCCL_DEBUG=WARN", "NCCL_DEBUG_FILE=/dev/stderr")
	if strings.Contains(out, "captured") {
		t.Errorf("the log was captured: %s", out)
	}
	if !strings.Contains(out, "NCCL WARN") {
		t.Errorf("NCCL did not print its warning: %s", out)
	}
}

func TestALogSetUpInNCCLConfIsLeftAlone(t *testing.T) {
	home := t.TempDir()
	theirs := filepath.Join(home, "nccl.log")
	testenv.WriteFile(t, filepath.Join(home, ".nccl.conf"), "NCCL_DEBUG=WARN\nNCCL_DEBUG_FILE="+theirs+"\n", 0o644)

	if out := runFailingChild(t, "cuda", home); strings.Contains(out, "captured") {
		t.Errorf("the log was captured: %s", out)
	}
	logged, err := os.ReadFile(theirs)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(logged), "NCCL WARN") {
		t.Errorf("the user's file lacks NCCL's warning: %s", logged)
	}
}
