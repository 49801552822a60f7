package gpu_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// member is a World of goroutines, with a channel from each to each.
type member struct {
	rank  int
	links [][]chan []byte
}

func (m member) Rank() int { return m.rank }

func (m member) AllGather(_ context.Context, mine []byte) (all [][]byte, _ error) {
	for _, link := range m.links[m.rank] {
		link <- mine
	}
	for _, from := range m.links {
		all = append(all, <-from[m.rank])
	}
	return all, nil
}

// chooseTogether fails the test unless every rank gets the same error.
func chooseTogether(t *testing.T, choices ...gpu.Choice) ([][]*gpu.Device, error) {
	links := make([][]chan []byte, len(choices))
	for from := range links {
		for range links {
			links[from] = append(links[from], make(chan []byte, 1))
		}
	}
	devices, errs := make([][]*gpu.Device, len(choices)), make([]error, len(choices))
	var running sync.WaitGroup
	for rank, choice := range choices {
		running.Go(func() { devices[rank], errs[rank] = gpu.ChooseN(t.Context(), member{rank, links}, choice) })
	}
	running.Wait()
	for rank, err := range errs {
		if fmt.Sprint(err) != fmt.Sprint(errs[0]) {
			t.Errorf("rank %d got %v, and rank 0 %v", rank, err, errs[0])
		}
		for _, dev := range devices[rank] {
			t.Cleanup(func() { ok(t, dev.Close()) })
		}
	}
	return devices, errs[0]
}

func TestChoosingOnRealGPUs(t *testing.T) {
	newRig(t)
	count, err := gpu.Count()
	ok(t, err)
	_, err = chooseTogether(t, gpu.Choice{Count: count}, gpu.Choice{Count: count})
	refused(t, err, fmt.Sprintf("= %d needed, %d visible", 2*count, count))
	_, err = chooseTogether(t, gpu.Choice{}, gpu.Choice{Count: -1})
	refused(t, err, "rank 1 on ")

	devices, err := chooseTogether(t, gpu.Choice{Count: count, Share: true}, gpu.Choice{Count: 2 * count, Share: true})
	ok(t, err)
	if len(devices[1]) != 2*count || devices[0][0].Sharers() != 3 {
		t.Errorf("rank 1 has %d devices, and GPU 0 %d ranks", len(devices[1]), devices[0][0].Sharers())
	}
}

func TestInfoAgreesWithNvidiaSMI(t *testing.T) {
	r := newRig(t)
	all, err := gpu.List()
	ok(t, err)
	info := all[0]
	told, err := exec.Command("nvidia-smi", "-i", info.UUID, "--format=csv,noheader,nounits", "--query-gpu=name,compute_cap,memory.total,pci.bus_id").CombinedOutput()
	ok(t, err)
	want := fmt.Sprintf("%s, %.1f, %d, 0000%s\n", info.Name, float64(info.Capability)/10, info.TotalBytes>>20, info.PCIAddress)
	if !strings.EqualFold(string(told), want) || info.FreeBytes <= 0 || info.FreeBytes > info.TotalBytes || r.Info().UUID != info.UUID {
		t.Errorf("%+v, but nvidia-smi says %s", info, told)
	}
}

// inChild reruns the test in a process with more variables, since the driver loads once. It is true in that process.
func inChild(t *testing.T, variables func() []string) bool {
	if os.Getenv("GPU_TEST_CHILD") != "" {
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	child.Env = append(append(os.Environ(), "GPU_TEST_CHILD=1"), variables()...)
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

func TestAMaskThatHidesEveryGPUIsNamed(t *testing.T) {
	testenv.NeedGPU(t)
	if inChild(t, func() []string { return []string{"CUDA_VISIBLE_DEVICES="} }) {
		_, err := chooseTogether(t, gpu.Choice{}, gpu.Choice{})
		refused(t, err, `(rank 0 has CUDA_VISIBLE_DEVICES="")`)
	}
}

func TestAnUnusableDriverIsOneTypedErrorOnEveryRank(t *testing.T) {
	library := func(t *testing.T, dir, version string) {
		compile := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-o", filepath.Join(dir, "libcuda.so.1"), "-")
		compile.Stdin = strings.NewReader("int cuDriverGetVersion(int *v) { *v = " + version + "; return 0; }")
		ok(t, compile.Run())
	}
	for name, c := range map[string]struct {
		install func(t *testing.T, dir string)
		kind    error
		words   string
	}{
		"broken": {func(t *testing.T, dir string) { testenv.WriteFile(t, filepath.Join(dir, "libcuda.so.1"), "", 0o644) },
			gpu.ErrNoDriver, "docker run --gpus all"},
		"stub": {func(t *testing.T, dir string) {
			stubs, _ := filepath.Glob(testenv.Tool(t, "cuda") + "/targets/*/lib/stubs/libcuda.so")
			ok(t, os.Symlink(stubs[0], filepath.Join(dir, "libcuda.so.1")))
		}, gpu.ErrNoDriver, "take its stubs folder out of LD_LIBRARY_PATH"},
		"old": {func(t *testing.T, dir string) { library(t, dir, "11040") },
			gpu.ErrOldDriver, "it supports CUDA 11.4, and 12.0 is needed: install driver 525"},
		"partial": {func(t *testing.T, dir string) { library(t, dir, "12000") }, gpu.ErrOldDriver, "lacks cuInit"},
	} {
		t.Run(name, func(t *testing.T) {
			if !inChild(t, func() []string {
				dir := t.TempDir()
				c.install(t, dir)
				return []string{"LD_LIBRARY_PATH=" + dir}
			}) {
				return
			}
			_, err := chooseTogether(t, gpu.Choice{}, gpu.Choice{}, gpu.Choice{})
			refused(t, err, "ranks 0-2 on ")
			refused(t, err, c.words)
			if !errors.Is(err, c.kind) {
				t.Errorf("%v is not %v", err, c.kind)
			}
		})
	}
}
