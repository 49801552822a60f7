// Package testenv finds what tests need on this machine, and decides whether its absence is a skip or a failure.
package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// NoGPU begins the reason of the one skip that CI allows.
const NoGPU = "needs a GPU"

// Missing skips a test because this machine lacks what it needs. CI installs everything, so there the test fails.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// OnGPU reports whether this is the GPU suite.
func OnGPU() bool { return os.Getenv("NCCLRUN_BACKEND") == "nccl" }

// NeedGPU skips the test outside the GPU suite. Inside it, a missing GPU fails the test.
func NeedGPU(t testing.TB) {
	t.Helper()
	if !OnGPU() {
		t.Skip(NoGPU + ": run it with NCCLRUN_BACKEND=nccl")
	}
}

// Root returns the top folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("not inside a checkout")
	return ""
}

// Tool returns the folder of something that scripts/setup.sh installs, such as "cuda" (nvcc, CUDA's headers, and the
// newest NCCL with its headers), "nccl-2.22.3" or "openmpi5". A tool that is not there is Missing.
func Tool(t testing.TB, name string) string {
	t.Helper()
	prefix := filepath.Join(cmp.Or(os.Getenv("NCCLRUN_TOOLS"), filepath.Join(Root(t), ".tools")), name)
	if _, err := os.Stat(prefix); err != nil {
		Missing(t, name+", which scripts/setup.sh installs with micromamba")
	}
	return prefix
}

// NeedCommand treats a command that is not on PATH as Missing.
func NeedCommand(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Missing(t, name+" on PATH")
		}
	}
}

// WriteFile writes a file, and its folders, that the test may go on to execute. With os.WriteFile, a parallel
// test's child could inherit the open file, and executing it would fail with "text file busy".
func WriteFile(t testing.TB, path, text string, mode os.FileMode) {
	t.Helper()
	// No process can be started while this lock is held.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
}

// Must ends the test if a step that it relies on has failed.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
