package cuda

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func toolkit(t *testing.T, path string) string {
	found, _ := filepath.Glob(filepath.Join(testenv.Tool(t, "cuda"), "targets/*", path))
	if len(found) == 0 {
		t.Fatalf("the CUDA toolkit has no %s", path)
	}
	return found[0]
}

func TestDeclarationsMatchTheRealHeader(t *testing.T) {
	output, err := exec.Command("cc", "-fsyntax-only", "-I", toolkit(t, "include"), "testdata/declarations.c").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// The toolkit's stub exports all that the driver does, and fails every call.
func TestTheRealLibraryHasEverySymbol(t *testing.T) {
	missing, err := Load(toolkit(t, "lib/stubs/libcuda.so"))
	if err != nil || missing != nil {
		t.Fatalf("missing %v, error %v", missing, err)
	}
	if err := Init(); !Is(err, StubLibrary) || !strings.HasPrefix(err.Error(), "cuInit: ") {
		t.Errorf("Init gave %v", err)
	}
	if _, err := Alloc(1); err == nil || !strings.HasPrefix(err.Error(), "cuMemAlloc_v2: ") {
		t.Errorf("Alloc gave %v", err)
	}
}

func TestLoadGivesTheLoadersReason(t *testing.T) {
	path := filepath.Join(t.TempDir(), Library)
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}
