package recordertest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

const (
	pluginFile   = "libnccl-profiler-ncclrun.so"
	driverFile   = "driver"
	driverSource = "internal/testutil/recordertest/c/driver.c"
)

// building makes the tests of one package wait for one compiler.
var building sync.Mutex

// built returns a folder with the plugin and the driver. They are compiled once for each content of their sources,
// into the user's cache, where the tests of all packages find them.
func built(t testing.TB, sanitizers string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()

	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	folder := filepath.Join(cache, "ncclrun-recordertest", fingerprint(t, sanitizers))
	if _, err := os.Stat(folder); err == nil {
		return folder
	}

	// The folder gets its name only when it is whole. Another package's tests may be first to give it.
	testenv.Must(t, os.MkdirAll(filepath.Dir(folder), 0o755))
	draft, err := os.MkdirTemp(filepath.Dir(folder), "draft") //nolint:usetesting // it must be beside the folder
	testenv.Must(t, err)
	defer os.RemoveAll(draft)
	compile(t, draft, sanitizers)
	if err := os.Rename(draft, folder); !errors.Is(err, fs.ErrExist) {
		testenv.Must(t, err)
	}
	return folder
}

func fingerprint(t testing.TB, sanitizers string) string {
	t.Helper()
	checkout := os.DirFS(testenv.Root(t))
	names, err := fs.Glob(checkout, "plugins/profiler/*")
	testenv.Must(t, err)

	hash := sha256.New()
	fmt.Fprintln(hash, runtime.GOARCH, sanitizers)
	for _, name := range append(names, "Makefile", driverSource) {
		source, err := fs.ReadFile(checkout, name)
		testenv.Must(t, err)
		fmt.Fprintf(hash, "%s %q", name, source)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// compile builds the plugin through make, so that it is linked as the one that ships.
func compile(t testing.TB, folder, sanitizers string) {
	t.Helper()
	testenv.NeedCommand(t, "make", "cc")
	const script = `
		make recorder BIN="$folder" CFLAGS="$flags"
		cc -std=gnu11 -D_GNU_SOURCE -O1 -Wall $flags -pthread -rdynamic -I plugins/profiler -o "$folder/$1" "$2" -ldl`
	flags := "-g -Werror"
	if sanitizers != "" { // The thread sanitizer warns that it ignores fences, which only other processes need.
		flags = "-g -fno-sanitize-recover=all -fsanitize=" + sanitizers
	}

	build := exec.Command("sh", "-ec", script, "sh", driverFile, driverSource)
	build.Dir = testenv.Root(t)
	build.Env = append(os.Environ(), "folder="+folder, "flags="+flags)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the recorder and its driver: %v\n%s", err, output)
	}
}
