package nccl

import (
	"debug/elf"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/sys/recorded"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestAReleaseBefore218IsRefused(t *testing.T) {
	prefix := release(t, "nccl-2.14.3")
	preloadEmptyCUDARuntime(t, prefix+"/lib/"+soname)

	_, err := Open(prefix)
	wantUnsupported(t, err, "needs NCCL 2.18 or later, and 2.14.3 is loaded")
}

// preloadEmptyCUDARuntime loads empty functions in place of those that a libnccl imports from CUDA 11's runtime, which
// is large and which asking for the version never uses.
func preloadEmptyCUDARuntime(t *testing.T, libnccl string) {
	const cudart = "libcudart.so.11.0"
	library, err := elf.Open(libnccl)
	if err != nil {
		t.Fatal(err)
	}
	defer library.Close()
	imports, err := library.ImportedSymbols()
	if err != nil {
		t.Fatal(err)
	}

	var source strings.Builder
	for _, symbol := range imports {
		if symbol.Library == cudart {
			fmt.Fprintf(&source, "void %s(void) {}\n", symbol.Name)
		}
	}
	dir := t.TempDir()
	testenv.WriteFile(t, dir+"/empty.c", source.String(), 0o644)
	run(t, "cc", "-shared", "-Wl,--default-symver,-soname,"+cudart, "-o", dir+"/empty.so", dir+"/empty.c")
	preload(t, dir+"/empty.so")
}

func TestEachReleaseHasExactlyTheFunctionsOfItsVersion(t *testing.T) {
	for name, version := range releases {
		t.Run(name, func(t *testing.T) {
			l := open(t, name)
			if l.Version != version {
				t.Errorf("loaded %s, want %s", l.Version, version)
			}
			if prefix := release(t, name); !strings.HasPrefix(l.Path, prefix) {
				t.Errorf("loaded %s, want a file in %s", l.Path, prefix)
			}

			for _, f := range functions {
				err := l.Require(f)
				switch {
				case version < f.since:
					wantUnsupported(t, err, f.feature+" needs NCCL "+f.since.String())
				case err != nil:
					t.Errorf("%s is said to need only %s, but Require gave %v", f.Name, f.since, err)
				}
			}
		})
	}
}

func TestAMissingFunctionIsRefusedNotCalled(t *testing.T) {
	err := open(t, "nccl-2.22.3").NewComm(0).Shrink([]int32{1}, false)

	got, ok := errors.AsType[*VersionError](err)
	if !ok {
		t.Fatalf("got %v, want a *VersionError", err)
	}
	if want := (VersionError{Feature: "shrinking a communicator", Needs: 22700, Loaded: 22203}); *got != want {
		t.Errorf("got %+v, want %+v", *got, want)
	}
}

func TestAnErrorCarriesNCCLsLastWarning(t *testing.T) {
	err := open(t, "cuda").GroupEnd()

	failed, ok := errors.AsType[*Error](err)
	if !ok {
		t.Fatalf("got %v, want an *Error", err)
	}
	if failed.Code != 5 {
		t.Errorf("the code is %d, want 5", failed.Code)
	}
	if want := "ncclGroupEnd: invalid usage: ncclGroupEnd: not in a group call."; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
}

func TestRecordedCallsAreMadeOnlyWhenReplayed(t *testing.T) {
	l := open(t, "cuda")
	calls, err := recorded.Record(func() error {
		elsewhere := make(chan error)
		go func() { elsewhere <- l.GroupEnd() }()
		if <-elsewhere == nil {
			t.Error("another goroutine's call was recorded, not made")
		}

		nullComm := &Comm{Library: l, outputs: &outputs{}}
		return errors.Join(
			l.GroupStart(), l.GroupEnd(),
			l.GroupEnd(), nullComm.Enqueue(AllReduce, &Transfer{}), // Both of these fail when they are made.
			l.GroupStart(), l.GroupStart(), l.GroupStart(),
		)
	})
	if err != nil {
		t.Fatal(err)
	}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = calls.Replay(0, 0, 2)
	if failed, ok := errors.AsType[*Error](err); !ok || failed.Call != "ncclGroupEnd" {
		t.Errorf("the replay gave %v, want the *Error of ncclGroupEnd, which failed first", err)
	}

	openGroups := 0
	for l.GroupEnd() == nil {
		openGroups++
	}
	if openGroups != 3 {
		t.Errorf("%d groups were left open, but one whole pass leaves 3", openGroups)
	}
}

func TestSearchOrder(t *testing.T) {
	t.Setenv("NCCL_HOME", release(t, "nccl-2.22.3"))
	given := release(t, "nccl-2.27.3")

	for path, want := range map[string]Version{
		"":                        22203,
		given:                     22703,
		given + "/lib":            22703,
		given + "/lib/libnccl.so": 22703,
	} {
		l, err := Open(path)
		if err != nil {
			t.Errorf("Open(%q): %v", path, err)
			continue
		}
		if l.Version != want {
			t.Errorf("Open(%q) loaded %s, want %s", path, l.Version, want)
		}
	}
}

func TestUnusableLibrariesAreRefusedWithTheReason(t *testing.T) {
	empty, broken := t.TempDir(), t.TempDir()
	testenv.WriteFile(t, broken+"/lib/"+soname, "text", 0o644)
	t.Setenv("NCCL_HOME", broken)
	notNCCL := testenv.Tool(t, "cuda") + "/lib/libatomic.so.1"

	for path, want := range map[string]string{
		"":                broken + "/lib/libnccl.so.2 (file too short)",
		empty:             empty + "/lib64/libnccl.so.2 (cannot open shared object file",
		empty + "/absent": empty + "/absent (cannot open shared object file",
		notNCCL:           "not an NCCL library",
	} {
		_, err := Open(path)
		wantUnsupported(t, err, want)
	}
}

func TestVersionString(t *testing.T) {
	for version, want := range map[Version]string{22803: "2.28.3", 21800: "2.18", 2708: "2.7.8"} {
		if got := version.String(); got != want {
			t.Errorf("%d is %s, want %s", int(version), got, want)
		}
	}
}
