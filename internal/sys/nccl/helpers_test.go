package nccl

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// releases maps the tools that hold an NCCL to its version.
var releases = map[string]Version{"nccl-2.22.3": 22203, "nccl-2.27.3": 22703, "cuda": 23203}

// release gives the prefix of a release. A process has one libstdc++, so the newest, which "cuda" has, is loaded first.
func release(t *testing.T, name string) string {
	t.Helper()
	preload(t, testenv.Tool(t, "cuda")+"/lib/libstdc++.so.6")
	return testenv.Tool(t, name)
}

func open(t *testing.T, name string) *Library {
	t.Helper()
	l, err := Open(release(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func preload(t *testing.T, path string) {
	t.Helper()
	if handle, why := dlopen(path); handle == nil {
		t.Fatalf("%s: %s", path, why)
	}
}

// cudaHeaders is the folder of CUDA's headers, which NCCL's include.
func cudaHeaders(t *testing.T) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(testenv.Tool(t, "cuda"), "targets/*/include"))
	if len(found) == 0 {
		t.Fatal("the CUDA toolkit has no headers")
	}
	return found[0]
}

// run runs a command that must succeed.
func run(t *testing.T, name string, args ...string) {
	t.Helper()
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// wantUnsupported checks that err matches errors.ErrUnsupported, and has text in its message.
func wantUnsupported(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want an errors.ErrUnsupported that says %q", err, text)
		return
	}
	if !strings.Contains(err.Error(), text) {
		t.Errorf("got %q, want it to say %q", err, text)
	}
}
