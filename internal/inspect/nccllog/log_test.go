package nccllog

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// NCCL reads its settings once, so each case is a process, which fails to make an id for want of an interface.
func TestMain(m *testing.M) {
	path := os.Getenv("NCCLLOG_TEST_LIBRARY")
	if path == "" {
		os.Exit(m.Run())
	}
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

func failWith(t *testing.T, release, home string, variables ...string) string {
	t.Helper()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = slices.Concat(variables, []string{"NCCLLOG_TEST_LIBRARY=" + testenv.Tool(t, release), "NCCL_SOCKET_IFNAME=nosuch0", "HOME=" + home})
	out, err := child.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "no socket interface found") || !strings.Contains(string(out), "set NCCL_SOCKET_IFNAME") {
		t.Fatalf("want the cause and its hint; got %v: %s", err, out)
	}
	return string(out)
}

func TestRealNCCLWarnsIntoThePrivateFile(t *testing.T) {
	for _, release := range []string{"nccl-2.22.3", "nccl-2.27.3", "cuda"} {
		out := failWith(t, release, t.TempDir())
		if !strings.HasPrefix(out, `captured ["Bootstrap : no socket interface found"`) || strings.Contains(out, "NCCL WARN") {
			t.Errorf("%s: %s", release, out)
		}
	}
}

func TestTheUsersLogIsLeftAlone(t *testing.T) {
	if out := failWith(t, "cuda", t.TempDir(), "NCCL_DEBUG=WARN", "NCCL_DEBUG_FILE=/dev/stderr"); strings.Contains(out, "captured") || !strings.Contains(out, "NCCL WARN") {
		t.Errorf("NCCL_DEBUG in the environment: %s", out)
	}
	home := t.TempDir()
	theirs := filepath.Join(home, "nccl.log")
	testenv.WriteFile(t, filepath.Join(home, ".nccl.conf"), "NCCL_DEBUG=WARN\nNCCL_DEBUG_FILE="+theirs+"\n", 0o644)
	out := failWith(t, "cuda", home)
	if logged, _ := os.ReadFile(theirs); strings.Contains(out, "captured") || !strings.Contains(string(logged), "NCCL WARN") {
		t.Errorf("NCCL_DEBUG in nccl.conf: printed %s, logged %s", out, logged)
	}
}

func TestOnlyWholeNewWarningsAreKept(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	log := &Log{file: file}
	const warn = "\n[2026-01-01 00:00:00] n1:7:8 [0] init.cc:1 NCCL WARN "
	fmt.Fprint(file, "NCCL version 2.28.3\n", warn, "first.\nIts second line\nn1:7:8 [0] NCCL INFO tuning\n", warn, "again\n", warn, "again\n", warn, "half")
	if got, want := log.TakeWarnings(), []string{"first. Its second line", "again"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	fmt.Fprint(file, " a line\n")
	for i := range 1000 {
		fmt.Fprint(file, warn, i, strings.Repeat(" long", 500), "\n")
	}
	if got := log.TakeWarnings(); len(got) != keptWarnings || got[0] != "half a line" || len(got[1]) > maxWarning {
		t.Errorf("got %q", got)
	}
}
