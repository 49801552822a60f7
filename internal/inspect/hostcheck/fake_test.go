package hostcheck

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxh100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"
	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
	"github.com/ncclrun/ncclrun/internal/testutil/healthtest"
)

// fake is a sound host with 8 GPUs and 2 InfiniBand ports, for a test to break.
type fake struct {
	machine
	files fstest.MapFS
	nvml  *server.Server
	nics  []ncclenv.Interface
	shm   unix.Statfs_t
	nccl  nccl.Version
}

const switchPort = "0000:02:00.0"

func newFake() *fake {
	f := &fake{files: fstest.MapFS{}, nvml: healthtest.Healthy(dgxh100.New()), shm: unix.Statfs_t{Bsize: 4096, Blocks: 1 << 24, Bavail: 1 << 24}, nccl: 22803}
	f.nics = []ncclenv.Interface{nic("lo", "127.0.0.1/8"), nic("ens1f0", "10.0.0.1/24"), nic("ens1f0np1", "10.1.0.1/24")}
	var visible []gpu.Info
	for i := range 8 {
		address := fmt.Sprintf("0000:%02x:00.0", 0x10+i)
		visible = append(visible, gpu.Info{PCIAddress: address})
		f.pci("0000:00:01.0/"+switchPort, address)
	}
	f.pci("0000:00:01.0", switchPort)
	f.setACS(0)
	for _, device := range []string{"mlx5_0", "mlx5_1"} {
		for name, text := range map[string]string{"state": "4: ACTIVE", "rate": "400 Gb/sec (4X NDR)", "link_layer": "InfiniBand"} {
			f.write("sys/class/infiniband/"+device+"/ports/1/"+name, text)
		}
	}
	for name, text := range map[string]string{
		"dev/infiniband/uverbs0": "", "sys/module/nvidia_peermem/version": "1", "sys/module/nvidia/version": "550.54.15",
		"proc/self/limits": "Max locked memory         unlimited            unlimited            bytes",
		"proc/self/status": "CapEff:\t0000000000000000\nCpus_allowed_list:\t0-63", "sys/devices/system/cpu/online": "0-63",
		"proc/self/maps":             "7f00-7f01 r-xp 00000000 08:01 12   /usr/lib/libcuda.so.550.54.15",
		"proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15", "proc/sys/kernel/osrelease": "6.8.0-45",
		"sys/devices/system/cpu/cpu3/topology/thread_siblings_list": "3,35", "sys/class/net/ens1f0/mtu": "9000",
	} {
		f.write(name, text)
	}
	f.machine = machine{
		Sources:     ncclenv.Sources{Root: f.files},
		openNVML:    func() (*health.NVML, error) { return health.OpenWith(f.nvml) },
		cudaVersion: func() (int, error) { return 12040, nil },
		visibleGPUs: func() ([]gpu.Info, error) { return visible, nil },
		openNCCL: func(string) (*nccl.Library, error) {
			return &nccl.Library{Path: "/usr/lib/libnccl.so.2", Version: f.nccl}, nil
		},
		interfaces: func() ([]ncclenv.Interface, error) { return f.nics, nil },
		statFS:     func(_ string, into *unix.Statfs_t) error { *into = f.shm; return nil },
	}
	return f
}

func nic(name, address string) ncclenv.Interface {
	return ncclenv.Interface{Name: name, Running: true, Addresses: []netip.Prefix{netip.MustParsePrefix(address)}}
}

func (f *fake) write(name, text string) { f.files[name] = &fstest.MapFile{Data: []byte(text + "\n")} }

// Where the kernel keeps what is behind the root port.
const (
	belowRoot = "sys/devices/pci0000:00/0000:00:01.0/"
	firstGPU  = belowRoot + switchPort + "/0000:10:00.0/"
)

func (f *fake) pci(parents, address string) {
	f.files[pciDevices+"/"+address] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../../../devices/pci0000:00/" + parents + "/" + address)}
	f.write("sys/devices/pci0000:00/"+parents+"/"+address+"/local_cpulist", "0-31")
}

// setACS gives the switch port two extended capabilities, of which ACS is the second.
func (f *fake) setACS(control uint16) {
	config := make([]byte, 4096)
	binary.LittleEndian.PutUint32(config[0x100:], 0x148<<20|0x0001)
	binary.LittleEndian.PutUint32(config[0x148:], acsCapability)
	binary.LittleEndian.PutUint16(config[0x14e:], control)
	f.files[belowRoot+switchPort+"/config"] = &fstest.MapFile{Data: config}
}

func (f *fake) gpu(index int) *server.Device { return healthtest.GPU(f.nvml, index) }

// meeting joins goroutines as MPI joins processes, and counts what they send.
type meeting struct {
	size, perHost int
	inbox         chan parcel
	calls, sent   atomic.Int64
}

type parcel struct {
	rank  int
	value any
	reply chan []any
}

type member struct {
	*meeting
	rank int
}

// together runs body on every rank, and gives what rank 0 returned.
func together[T any](t testing.TB, size, perHost int, body func(member) (T, error)) (first T, m *meeting) {
	m = &meeting{size: size, perHost: perHost, inbox: make(chan parcel)}
	go func() {
		var waiting []parcel
		for p := range m.inbox {
			if waiting = append(waiting, p); len(waiting) < size {
				continue
			}
			all := make([]any, size)
			for _, w := range waiting {
				all[w.rank] = w.value
			}
			m.calls.Add(1)
			for _, w := range waiting {
				w.reply <- all
			}
			waiting = nil
		}
	}()
	var ranks sync.WaitGroup
	for rank := range size {
		ranks.Go(func() {
			value, err := body(member{m, rank})
			if err != nil {
				t.Error(err)
			}
			if rank == 0 {
				first = value
			}
		})
	}
	ranks.Wait()
	close(m.inbox)
	return first, m
}

func (m member) exchange(value any) []any {
	reply := make(chan []any, 1)
	m.inbox <- parcel{m.rank, value, reply}
	return <-reply
}

func (m member) Rank() int      { return m.rank }
func (m member) Size() int      { return m.size }
func (m member) LocalRank() int { return m.rank % m.perHost }
func (m member) LocalSize() int { return m.perHost }
func (m member) Host(rank int) hosthash.Host {
	return hosthash.Host{Name: fmt.Sprintf("node%d.example", rank/m.perHost)}
}

func (m member) Broadcast(_ context.Context, root int, data []byte) error {
	theirs := m.exchange(bytes.Clone(data))[root].([]byte)
	if copy(data, theirs); len(theirs) != len(data) {
		return fmt.Errorf("rank %d expects %d bytes, and %d were sent", m.rank, len(data), len(theirs))
	}
	return nil
}

func (m member) Gather(_ context.Context, mine []byte) (parts [][]byte, _ error) {
	m.sent.Add(int64(len(mine)))
	if all := m.exchange(mine); m.rank == 0 {
		for _, part := range all {
			parts = append(parts, part.([]byte))
		}
	}
	return parts, nil
}

// Max has rank 0 reduce for all, which keeps a very large job linear.
func (m member) Max(_ context.Context, values []float64) error {
	most := append([]float64{}, values...)
	if all := m.exchange(append([]float64{}, values...)); m.rank == 0 {
		for _, theirs := range all {
			for i, value := range theirs.([]float64) {
				most[i] = max(most[i], value)
			}
		}
		m.calls.Add(-1)
	}
	copy(values, m.exchange(most)[0].([]float64))
	return nil
}
