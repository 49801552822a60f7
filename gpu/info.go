package gpu

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Info describes a GPU.
type Info struct {
	Index      int // as CUDA numbers it in this process
	Name       string
	UUID       string // as nvidia-smi -L gives it
	PCIAddress string // such as 0000:1b:00.0
	Capability int    // the compute capability: 90 for 9.0

	// Multiprocessors counts those that this process may use, which MPS can limit.
	Multiprocessors int

	// TotalBytes and FreeBytes are NVML's figures from before the GPU was opened, or 0 where it has none.
	TotalBytes, FreeBytes int64
}

// startNVML gives nil where there is no NVML. It is never shut down, so NCCL finds it started.
var startNVML = sync.OnceValue(func() nvml.Interface {
	if library := nvml.New(); library.Init() == nvml.SUCCESS {
		return library
	}
	return nil
})

// List describes the GPUs that this process can see, and opens none.
func List() ([]Info, error) {
	count, err := Count()
	if err != nil {
		return nil, err
	}
	all := make([]Info, count)
	for index := range all {
		if _, all[index], err = describe(index); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// identify asks CUDA, since NVML numbers GPUs its own way and ignores CUDA_VISIBLE_DEVICES.
func identify(index int) (dev cuda.Device, uuid string, err error) {
	if dev, err = cuda.DeviceAt(index); err != nil {
		return 0, "", public(err)
	}
	id, err := dev.UUID()
	return dev, fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), public(err)
}

func describe(index int) (cuda.Device, Info, error) {
	dev, uuid, err := identify(index)
	if err != nil {
		return 0, Info{}, err
	}
	name, nameErr := dev.Name()
	address, addressErr := dev.PCIBusID()
	major, majorErr := dev.Attribute(cuda.CapabilityMajor)
	minor, minorErr := dev.Attribute(cuda.CapabilityMinor)
	multiprocessors, err := dev.Attribute(cuda.Multiprocessors)
	if err := cmp.Or(nameErr, addressErr, majorErr, minorErr, err); err != nil {
		return 0, Info{}, public(err)
	}
	info := Info{Index: index, Name: name, UUID: "GPU-" + uuid, PCIAddress: strings.ToLower(address),
		Capability: 10*major + minor, Multiprocessors: multiprocessors}
	if library := startNVML(); library != nil {
		info.addNVML(library, uuid)
	}
	return dev, info, nil
}

// addNVML keeps CUDA's answer wherever NVML has none, as for a MIG instance's PCI address.
func (i *Info) addNVML(library nvml.Interface, uuid string) {
	for _, kind := range []string{"GPU-", "MIG-"} {
		dev, status := library.DeviceGetHandleByUUID(kind + uuid)
		if status != nvml.SUCCESS {
			continue
		}
		i.UUID = kind + uuid
		if name, status := dev.GetName(); status == nvml.SUCCESS {
			i.Name = name
		}
		if pci, status := dev.GetPciInfo(); status == nvml.SUCCESS {
			i.PCIAddress = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
		}
		if memory, status := dev.GetMemoryInfo(); status == nvml.SUCCESS {
			i.TotalBytes, i.FreeBytes = int64(memory.Total), int64(memory.Free)
		}
		return
	}
}
