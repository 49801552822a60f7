package cuda

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// toolkit finds a file or folder of the CUDA toolkit, by its path under the target's folder.
func toolkit(t *testing.T, path string) string {
	found, _ := filepath.Glob(filepath.Join(testenv.Tool(t, "cuda"), "targets/*", path))
	if len(found) == 0 {
		t.Fatalf("the CUDA toolkit has no %s", path)
	}
	return found[0]
}

func TestDeclarationsMatchTheRealHeader(t *testing.T) {
	compile := exec.Command("cc", "-fsyntax-only", "-I", toolkit(t, "include"), "testdata/declarations.c")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// The toolkit's stub exports all that the driver does, and fails every call.
func TestTheRealLibraryHasEverySymbol(t *testing.T) {
	missing, err := Load(toolkit(t, "lib/stubs/libcuda.so"))
	if err != nil {
		t.Fatal(err)
	}
	if missing != nil {
		t.Fatalf("Load says that the library lacks %v", missing)
	}
	for id, symbol := range symbols { // This covers the optional calls too.
		if !has(id) {
			t.Fatalf("the library lacks %s", symbol.Name)
		}
	}

	err = Init()
	if !Is(err, StubLibrary) {
		t.Errorf("Init gave %v, want the result StubLibrary", err)
	}
	checkNamesCall(t, err, "cuInit")
	_, err = Alloc(1)
	checkNamesCall(t, err, "cuMemAlloc_v2")
}

func checkNamesCall(t *testing.T, err error, call string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), call+": ") {
		t.Errorf("got %v, want an error that starts with %s", err, call)
	}
}

func TestLoadGivesTheLoadersReason(t *testing.T) {
	path := filepath.Join(t.TempDir(), Library)
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want an error that names %s", err, path)
	}
}
