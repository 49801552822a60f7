package kernelbuild_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/tools/kernelbuild"
)

const generate = "//go:generate go run example.com/kernelbuild/fatbin "

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
}

// built enters a package whose fatbin was just made, by an nvcc that writes its arguments into it.
func built(t *testing.T) {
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
	built(t)
	args, _ := os.ReadFile("k.fatbin")
	for _, want := range []string{"code=sm_80", "code=sm_90", "code=compute_80", "-DX", "-Inccl/include"} {
		if !strings.Contains(string(args), want) {
			t.Errorf("no %s in %s", want, args)
		}
	}
}

func TestAnyChangeMakesItStale(t *testing.T) {
	for _, file := range []string{"k.cu", "sub/b.h", "k.fatbin", "k.go"} {
		t.Run(file, func(t *testing.T) {
			built(t)
			write(t, file, generate+"--nccl old --archs 90 k.cu -DX\n")
			if err := kernelbuild.CheckFresh("k.go"); err == nil || !strings.Contains(err.Error(), "stale: run go generate") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAFailedBuildLeavesItStale(t *testing.T) {
	built(t)
	write(t, "k.cu", "changed")
	t.Setenv("CUDA_HOME", "missing")
	if err := kernelbuild.Build([]string{"k.cu"}); err == nil || !strings.Contains(err.Error(), "CUDA_HOME") {
		t.Errorf("got %v", err)
	}
	if kernelbuild.CheckFresh("k.go") == nil {
		t.Error("taken for fresh")
	}
}
