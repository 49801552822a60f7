package nccl

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestDeclarationsMatchEachReleasesHeader(t *testing.T) {
	for name, version := range releases {
		t.Run(name, func(t *testing.T) {
			include := filepath.Join(testenv.Tool(t, name), "include")
			header := readFile(t, filepath.Join(include, "nccl.h"))

			var allowed strings.Builder
			for _, s := range settings {
				err := NewConfig(version).Set(s, 1)
				if declared := strings.Contains(header, " "+s.name+";"); declared != (err == nil) {
					t.Errorf("%s is declared: %t, but setting it gave %v", s.name, declared, err)
				}
				if err == nil {
					fmt.Fprintf(&allowed, "SETTING(%s)\n", s.name)
				}
			}

			dir := t.TempDir()
			testenv.WriteFile(t, dir+"/settings.h", allowed.String(), 0o644)
			testenv.WriteFile(t, dir+"/pointers.h", pointerDeclarations(t, include), 0o644)
			run(t, "cc", "-fsyntax-only", "-I", include, "-I", cudaHeaders(t), "-I", dir,
				`-DSETTINGS="settings.h"`, `-DPOINTER_DECLARATIONS="pointers.h"`, "testdata/declarations.c")
		})
	}
}

// pointerDeclarations cuts the functions for window pointers out of NCCL's C++ headers, which C cannot include.
func pointerDeclarations(t *testing.T, include string) string {
	declaration := regexp.MustCompile(`ncclResult_t\s+ncclGet(Peer|Lsa|LsaMultimem)DevicePointer\([^)]*\);`)
	headers, _ := filepath.Glob(include + "/nccl_device/*.h")
	var found []string
	for _, header := range headers {
		found = append(found, declaration.FindAllString(readFile(t, header), -1)...)
	}
	return strings.Join(found, "\n")
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
