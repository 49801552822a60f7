package kernelbuild_test

import (
	"os"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/tools/kernelbuild"
)

const generate = "//go:generate go run example.com/kernelbuild/fatbin "

func write(t *testing.T, name, content string) {
	t.Helper()
	testenv.WriteFile(t, name, content, 0o755)
}

// wantError fails the test unless err contains text.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one that says %q", err, text)
	}
}

// enterBuiltPackage enters a package whose fatbin was just made, by a fake nvcc that writes its arguments into it.
func enterBuiltPackage(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("CUDA_HOME", "cuda")
	t.Setenv("NCCL_HOME", "nccl")
	write(t, "cuda/bin/nvcc", "#!/bin/sh\necho \"$@\" >k.fatbin\n")
	write(t, "k.cu", "#include \"nccl.h\"\n#include \"sub/a.h\"\n")
	write(t, "sub/a.h", "#include \"b.h\"\n")
	write(t, "sub/b.h", "#include \"a.h\"\n")

	const args = "--nccl old --archs 90,80 k.cu -DX"
	write(t, "k.go", generate+args+"\n")
	if err := kernelbuild.Build(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	if err := kernelbuild.CheckFresh("k.go"); err != nil {
		t.Fatal(err)
	}
}

func TestNvccGetsWhatWasAskedFor(t *testing.T) {
	enterBuiltPackage(t)
	args, err := os.ReadFile("k.fatbin")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"code=sm_80", "code=sm_90", "code=compute_80", "-DX", "-Inccl/include"} {
		if !strings.Contains(string(args), want) {
			t.Errorf("want %s among nvcc's arguments: %s", want, args)
		}
	}
}

func TestAnyChangeMakesItStale(t *testing.T) {
	for _, file := range []string{"k.cu", "sub/b.h", "k.fatbin", "k.go"} {
		t.Run(file, func(t *testing.T) {
			enterBuiltPackage(t)
			write(t, file, generate+"--nccl old --archs 90 k.cu -DX\n")
			wantError(t, kernelbuild.CheckFresh("k.go"), "stale: run go generate")
		})
	}
}

func TestAFailedBuildLeavesItStale(t *testing.T) {
	enterBuiltPackage(t)
	write(t, "k.cu", "changed")
	t.Setenv("CUDA_HOME", "missing")
	wantError(t, kernelbuild.Build([]string{"k.cu"}), "CUDA_HOME")
	wantError(t, kernelbuild.CheckFresh("k.go"), "stale")
}
