package nccl

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestPipsCopiesAreListedLikeliestFirst(t *testing.T) {
	root := filepath.Join(t.TempDir(), "odd [name]")
	var want []string
	for _, folder := range []string{
		"target",
		"venv/lib/python3.12/site-packages",
		"conda/lib/python3.9/site-packages", // This one has PyTorch.
		"conda/lib/python3.11/site-packages",
		"onpath/lib/python3/dist-packages",
		"home/.local/lib/python3.12/site-packages",
	} {
		file := filepath.Join(root, folder, pipFile)
		testenv.WriteFile(t, file, "", 0o644)
		want = append(want, file)
	}
	testenv.WriteFile(t, root+"/conda/lib/python3.9/site-packages/torch/__init__.py", "", 0o644)
	testenv.Must(t, os.Mkdir(root+"/onpath/bin", 0o755))
	testenv.Must(t, os.Symlink("/bin/false", root+"/onpath/bin/python3"))
	testenv.Must(t, os.Symlink("/bin/false", root+"/onpath/bin/python"))
	t.Setenv("PYTHONPATH", root+"/absent::"+root+"/target")
	t.Setenv("VIRTUAL_ENV", root+"/venv")
	t.Setenv("CONDA_PREFIX", root+"/conda")
	t.Setenv("PATH", root+"/onpath/bin")
	t.Setenv("HOME", root+"/home")

	got := slices.DeleteFunc(pipLibraries(), func(file string) bool { return !strings.HasPrefix(file, root) })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the libraries (-want +got):\n%s", diff)
	}
}

// The loader reads its path as a process starts, and remembers what it has opened. So each case is a new process.
func TestPipsCopyIsUsedOnlyIfTheLoaderHasNone(t *testing.T) {
	if want := os.Getenv("WANT_NCCL"); want != "" {
		l, err := Open("")
		if err == nil && l.Version.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Fatalf("got %+v and error %v, want %s", l, err, want)
		}
		return
	}
	if system, _ := exec.Command("/sbin/ldconfig", "-p").Output(); strings.Contains(string(system), soname) {
		testenv.Missing(t, "a system with no NCCL of its own")
	}

	// A shell under Python's name stands for torchrun, whose environment is neither active nor on PATH.
	env := t.TempDir()
	installed := filepath.Join(env, "lib/python3.12/site-packages", pipFile)
	testenv.Must(t, os.MkdirAll(filepath.Dir(installed), 0o755))
	testenv.Must(t, os.Symlink(release(t, "nccl-2.27.3")+"/lib/"+soname, installed))
	testenv.Must(t, os.Mkdir(env+"/bin", 0o755))
	testenv.Must(t, os.Symlink("/bin/sh", env+"/bin/python3"))
	broken := t.TempDir()
	testenv.WriteFile(t, filepath.Join(broken, soname), "", 0o644)

	for loaderPath, want := range map[string]string{
		"":                                 "2.27.3",
		release(t, "nccl-2.22.3") + "/lib": "2.22.3",
		broken:                             "file too short",
	} {
		cmd := exec.Command(env+"/bin/python3", "-c", `"$@"; exit $?`, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "NCCL_HOME=", "PYTHONPATH=", "LD_LIBRARY_PATH="+loaderPath, "WANT_NCCL="+want)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("with LD_LIBRARY_PATH=%s: %v\n%s", loaderPath, err, out)
		}
	}
}
