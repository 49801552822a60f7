package hostcheck

import (
	"io/fs"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// machine is everything that doctor reads. Nothing here writes, or opens a context on a GPU.
type machine struct {
	ncclenv.Sources
	openNVML    func() (*health.NVML, error)
	cudaVersion func() (int, error)
	visibleGPUs func() ([]gpu.Info, error)
	openNCCL    func(path string) (*nccl.Library, error)
	interfaces  func() ([]ncclenv.Interface, error)
	statFS      func(path string, into *unix.Statfs_t) error
}

func thisMachine(sources ncclenv.Sources) machine {
	return machine{sources, health.Open, gpu.DriverVersion, gpu.List, nccl.Open, ncclenv.LocalInterfaces, unix.Statfs}
}

// read gives a small file of /proc or /sys, or "" if it cannot be read.
func (m machine) read(parts ...string) string {
	data, _ := fs.ReadFile(m.Root, path.Join(parts...))
	return strings.TrimSpace(string(data))
}

// after gives the rest of the line of a file that starts with label.
func (m machine) after(label, file string) string {
	for line := range strings.Lines(m.read(file)) {
		if rest, found := strings.CutPrefix(line, label); found {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

func (m machine) exists(name string) bool {
	_, err := fs.Stat(m.Root, name)
	return err == nil
}

func (m machine) glob(pattern string) []string {
	names, _ := fs.Glob(m.Root, pattern)
	return names
}

// loaded is the path of a library that this process has loaded, or "".
func (m machine) loaded(library string) string {
	for line := range strings.Lines(m.read("proc/self/maps")) {
		if start := strings.IndexByte(line, '/'); start >= 0 && strings.HasPrefix(path.Base(line), library) {
			return strings.TrimSpace(line[start:])
		}
	}
	return ""
}

func (m machine) driverVersion() string { return m.read("sys/module/nvidia/version") }

// cpuList reads the kernel's form, such as 0-3,8.
func cpuList(text string) []int {
	var cpus []int
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		first, err := strconv.Atoi(from)
		last := first
		if isRange && err == nil {
			last, err = strconv.Atoi(to)
		}
		for cpu := first; err == nil && cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}
