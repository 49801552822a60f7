package loader

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestTheABIMatchesEachLibrarysHeader(t *testing.T) {
	for name, flagsOf := range map[string]func(*testing.T) []string{
		"openmpi": func(t *testing.T) []string { return packageFlags(t, "ompi-c") },
		"mpich":   func(t *testing.T) []string { return packageFlags(t, "mpich") },
		"openmpi5": func(t *testing.T) []string {
			prefix := testenv.Tool(t, "openmpi5")
			return []string{"-I" + prefix + "/include", prefix + "/lib/libmpi.so", "-Wl,-rpath," + prefix + "/lib"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "abi")
			args := append([]string{"-o", program, "testdata/abi.c"}, flagsOf(t)...)
			if out, err := exec.Command("cc", args...).CombinedOutput(); err != nil {
				t.Fatalf("cc %q: %v\n%s", args, err, out)
			}
			if out, err := exec.Command(program).CombinedOutput(); err != nil || string(out) != "checked\n" {
				t.Errorf("the header differs (%v):\n%s", err, out)
			}
		})
	}
}

func packageFlags(t *testing.T, name string) []string {
	flags, err := exec.Command("pkg-config", "--cflags", "--libs", name).Output()
	if err != nil {
		testenv.Missing(t, "the headers of "+name)
	}
	return strings.Fields(string(flags))
}
