package gpu_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestInfoAgreesWithNvidiaSMI(t *testing.T) {
	f := newFixture(t)
	all, err := gpu.List()
	ok(t, err)
	info := all[0]

	const query = "--query-gpu=name,compute_cap,memory.total,pci.bus_id"
	want, err := exec.Command("nvidia-smi", "-i", info.UUID, "--format=csv,noheader,nounits", query).CombinedOutput()
	ok(t, err)
	capability := float64(info.Capability) / 10
	got := fmt.Sprintf("%s, %.1f, %d, 0000%s\n", info.Name, capability, info.TotalBytes>>20, info.PCIAddress)
	if !strings.EqualFold(got, string(want)) {
		t.Errorf("List says %q, but nvidia-smi says %q", got, want)
	}
	if info.FreeBytes <= 0 || info.FreeBytes > info.TotalBytes {
		t.Errorf("%d bytes are free, want 1 to %d", info.FreeBytes, info.TotalBytes)
	}
	if opened := f.Info().UUID; opened != info.UUID {
		t.Errorf("Open gave %s, but List has %s first", opened, info.UUID)
	}
}

// inChild reruns the test in a new process with more variables, because a process loads the driver only once.
// It returns true in that process, and false in the parent once the child has ended.
func inChild(t *testing.T, variables func() []string) bool {
	if os.Getenv("GPU_TEST_CHILD") != "" {
		return true
	}

	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	child.Env = append(os.Environ(), "GPU_TEST_CHILD=1")
	child.Env = append(child.Env, variables()...)
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("the child failed: %v\n%s", err, output)
	}
	return false
}

func TestAMaskThatHidesEveryGPUIsNamed(t *testing.T) {
	testenv.NeedGPU(t)
	if !inChild(t, func() []string { return []string{"CUDA_VISIBLE_DEVICES="} }) {
		return
	}
	_, err := chooseTogether(t, gpu.Choice{}, gpu.Choice{})
	refused(t, err, `(rank 0 has CUDA_VISIBLE_DEVICES="")`)
}

// buildVersionOnlyDriver compiles a library that reports a CUDA version, and has no other call.
func buildVersionOnlyDriver(t *testing.T, path string, version int) {
	source := fmt.Sprintf("int cuDriverGetVersion(int *v) { *v = %d; return 0; }", version)
	compile := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-o", path, "-")
	compile.Stdin = strings.NewReader(source)
	ok(t, compile.Run())
}

func TestAnUnusableDriverIsOneTypedErrorOnEveryRank(t *testing.T) {
	for name, c := range map[string]struct {
		install func(t *testing.T, path string)
		kind    error
		text    string
	}{
		"broken": {
			install: func(t *testing.T, path string) { testenv.WriteFile(t, path, "", 0o644) },
			kind:    gpu.ErrNoDriver,
			text:    "docker run --gpus all",
		},
		"stub": {
			install: func(t *testing.T, path string) {
				ok(t, os.Symlink(toolkitFile(t, "lib/stubs/libcuda.so"), path))
			},
			kind: gpu.ErrNoDriver,
			text: "take its stubs folder out of LD_LIBRARY_PATH",
		},
		"old": {
			install: func(t *testing.T, path string) { buildVersionOnlyDriver(t, path, 11040) },
			kind:    gpu.ErrOldDriver,
			text:    "it supports CUDA 11.4, and 12.0 is needed: install driver 525",
		},
		"partial": {
			install: func(t *testing.T, path string) { buildVersionOnlyDriver(t, path, 12000) },
			kind:    gpu.ErrOldDriver,
			text:    "lacks cuInit",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withDriver := func() []string {
				dir := t.TempDir()
				c.install(t, filepath.Join(dir, "libcuda.so.1"))
				return []string{"LD_LIBRARY_PATH=" + dir}
			}
			if !inChild(t, withDriver) {
				return
			}

			_, err := chooseTogether(t, gpu.Choice{}, gpu.Choice{}, gpu.Choice{})
			refused(t, err, "ranks 0-2 on ")
			refused(t, err, c.text)
			if !errors.Is(err, c.kind) {
				t.Errorf("%v is not %v", err, c.kind)
			}
		})
	}
}
