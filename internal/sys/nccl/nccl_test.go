package nccl

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/sys/recorded"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

var releases = map[string]Version{
	"nccl-2.22.3": 22203, "nccl-2.27.3": 22703, "cuda": 23203,
}

// release gives the prefix of a release. A process has one libstdc++, so the newest, which "cuda" has, is loaded first.
func release(t *testing.T, name string) string {
	t.Helper()
	preload(t, testenv.Tool(t, "cuda")+"/lib/libstdc++.so.6")
	return testenv.Tool(t, name)
}

func preload(t *testing.T, path string) {
	t.Helper()
	if handle, why := dlopen(path); handle == nil {
		t.Fatalf("%s: %s", path, why)
	}
}

// 2.14.3 is linked to CUDA 11's runtime, which is large and which asking for the version never uses.
func TestAReleaseBefore218IsRefused(t *testing.T) {
	prefix, dir := release(t, "nccl-2.14.3"), t.TempDir()
	const runtime = "libcudart.so.11.0"
	library, err := elf.Open(prefix + "/lib/" + soname)
	if err != nil {
		t.Fatal(err)
	}
	defer library.Close()
	imports, _ := library.ImportedSymbols()
	var empty strings.Builder
	for _, symbol := range imports {
		if symbol.Library == runtime {
			fmt.Fprintf(&empty, "void %s(void) {}\n", symbol.Name)
		}
	}
	testenv.WriteFile(t, dir+"/empty.c", empty.String(), 0o644)
	if out, err := exec.Command("cc", "-shared", "-Wl,--default-symver,-soname,"+runtime, "-o", dir+"/empty.so", dir+"/empty.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	preload(t, dir+"/empty.so")
	if _, err := Open(prefix); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "needs NCCL 2.18 or later, and 2.14.3 is loaded") {
		t.Errorf("got %v", err)
	}
}

func TestDeclarationsMatchEachReleasesHeader(t *testing.T) {
	cuda, _ := filepath.Glob(filepath.Join(testenv.Tool(t, "cuda"), "targets/*/include"))
	for name, version := range releases {
		t.Run(name, func(t *testing.T) {
			include, dir := filepath.Join(testenv.Tool(t, name), "include"), t.TempDir()
			header, err := os.ReadFile(filepath.Join(include, "nccl.h"))
			if err != nil {
				t.Fatal(err)
			}
			var allowed strings.Builder
			for _, s := range settings {
				err := NewConfig(version).Set(s, 1)
				if declared := strings.Contains(string(header), " "+s.name+";"); declared != (err == nil) {
					t.Errorf("%s is declared: %t, but setting it gave %v", s.name, declared, err)
				}
				if err == nil {
					fmt.Fprintf(&allowed, "SETTING(%s)\n", s.name)
				}
			}
			testenv.WriteFile(t, dir+"/settings.h", allowed.String(), 0o644)
			testenv.WriteFile(t, dir+"/pointers.h", pointerDeclarations(t, include), 0o644)
			out, err := exec.Command("cc", "-fsyntax-only", "-I", include, "-I", cuda[0], "-I", dir,
				`-DSETTINGS="settings.h"`, `-DPOINTER_DECLARATIONS="pointers.h"`, "testdata/declarations.c").CombinedOutput()
			if err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func pointerDeclarations(t *testing.T, include string) string {
	declaration := regexp.MustCompile(`ncclResult_t\s+ncclGet(Peer|Lsa|LsaMultimem)DevicePointer\([^)]*\);`)
	headers, _ := filepath.Glob(include + "/nccl_device/*.h")
	var found []string
	for _, name := range headers {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		found = append(found, declaration.FindAllString(string(text), -1)...)
	}
	return strings.Join(found, "\n")
}

func TestEachReleaseHasExactlyTheFunctionsOfItsVersion(t *testing.T) {
	for name, version := range releases {
		t.Run(name, func(t *testing.T) {
			prefix := release(t, name)
			l, err := Open(prefix)
			if err != nil {
				t.Fatal(err)
			}
			if l.Version != version || !strings.HasPrefix(l.Path, prefix) {
				t.Errorf("loaded %s from %s", l.Version, l.Path)
			}
			for _, f := range functions {
				err := l.Require(f)
				switch {
				case (err == nil) != (version >= f.since):
					t.Errorf("%s is said to need %s, and Require gave %v", f.Name, f.since, err)
				case err != nil && (!errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), f.feature+" needs NCCL "+f.since.String())):
					t.Errorf("%s is refused with %q", f.Name, err)
				}
			}
		})
	}
}

func TestAMissingFunctionIsRefusedNotCalled(t *testing.T) {
	l, err := Open(release(t, "nccl-2.22.3"))
	if err != nil {
		t.Fatal(err)
	}
	err = l.NewComm(0).Shrink([]int32{1}, false)
	if old, ok := errors.AsType[*VersionError](err); !ok || *old != (VersionError{"shrinking a communicator", 22700, 22203}) {
		t.Errorf("got %v", err)
	}
}

func TestAnErrorCarriesNCCLsLastWarning(t *testing.T) {
	l, err := Open(release(t, "cuda"))
	if err != nil {
		t.Fatal(err)
	}
	err = l.GroupEnd()
	if failed, ok := errors.AsType[*Error](err); !ok || failed.Code != 5 || err.Error() != "ncclGroupEnd: invalid usage: ncclGroupEnd: not in a group call." {
		t.Errorf("got %v", err)
	}
}

func TestATapeMakesItsCallsOnlyWhenReplayed(t *testing.T) {
	library, err := Open(release(t, "cuda"))
	if err != nil {
		t.Fatal(err)
	}
	recorded, err := recorded.Record(func() error {
		elsewhere := make(chan error)
		go func() { elsewhere <- library.GroupEnd() }()
		if <-elsewhere == nil {
			t.Error("another goroutine's call was kept, not made")
		}
		null := &Comm{Library: library, cells: &cells{}}
		return errors.Join(
			library.GroupStart(), library.GroupEnd(),
			library.GroupEnd(), null.Enqueue(AllReduce, &Transfer{}), // both fail
			library.GroupStart(), library.GroupStart(), library.GroupStart(),
		)
	})
	if err != nil {
		t.Fatal(err)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if failed, ok := errors.AsType[*Error](recorded.Replay(0, 0, 2)); !ok || failed.Call != "ncclGroupEnd" {
		t.Errorf("the replay gave %v", failed)
	}
	open := 0
	for library.GroupEnd() == nil {
		open++
	}
	if open != 3 {
		t.Errorf("%d groups were left open, but one whole pass leaves 3", open)
	}
}

func TestSearchOrder(t *testing.T) {
	home, given := release(t, "nccl-2.22.3"), release(t, "nccl-2.27.3")
	t.Setenv("NCCL_HOME", home)
	for path, want := range map[string]Version{"": 22203, given: 22703, given + "/lib": 22703, given + "/lib/libnccl.so": 22703} {
		if l, err := Open(path); err != nil || l.Version != want {
			t.Errorf("Open(%q) = %v, %v; want %s", path, l, err, want)
		}
	}
}

func TestUnusableLibrariesAreRefusedWithTheReason(t *testing.T) {
	empty, broken := t.TempDir(), t.TempDir()
	testenv.WriteFile(t, broken+"/lib/"+soname, "text", 0o644)
	t.Setenv("NCCL_HOME", broken)
	for path, want := range map[string]string{
		"":                broken + "/lib/libnccl.so.2 (file too short)",
		empty:             empty + "/lib64/libnccl.so.2 (cannot open shared object file",
		empty + "/absent": empty + "/absent (cannot open shared object file",
		testenv.Tool(t, "cuda") + "/lib/libatomic.so.1": "not an NCCL library",
	} {
		if _, err := Open(path); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q) gave %v, want %q", path, err, want)
		}
	}
}

func TestVersionString(t *testing.T) {
	for version, want := range map[Version]string{22803: "2.28.3", 21800: "2.18", 2708: "2.7.8"} {
		if got := version.String(); got != want {
			t.Errorf("%d is %s, want %s", int(version), got, want)
		}
	}
}
