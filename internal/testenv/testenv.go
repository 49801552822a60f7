// Package testenv finds what tests need on this machine, and decides whether its absence is a skip or a failure.
package testenv

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

// Missing skips the test for want of what. CI installs everything, so there it fails.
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
		t.Skip("needs a GPU: run it with NCCLRUN_BACKEND=nccl")
	}
}

// Root is the top of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("not inside a checkout")
	return ""
}

// Tool is the prefix of something that scripts/setup.sh installs: "cuda" (nvcc, CUDA's headers, and the newest NCCL
// with its headers), "nccl-2.22.3" and other old releases, or "openmpi5".
func Tool(t testing.TB, name string) string {
	t.Helper()
	prefix := filepath.Join(cmp.Or(os.Getenv("NCCLRUN_TOOLS"), filepath.Join(Root(t), ".tools")), name)
	if _, err := os.Stat(prefix); err != nil {
		Missing(t, name+", which scripts/setup.sh installs with micromamba")
	}
	return prefix
}
