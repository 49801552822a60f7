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
	Index      int    // The number that CUDA gives it in this process.
	Name       string // The product name.
	UUID       string // The UUID, as nvidia-smi -L gives it.
	PCIAddress string // The PCI address, such as 0000:1b:00.0.
	Capability int    // The compute capability, such as 90 for 9.0.

	// Multiprocessors counts those that this process may use, which MPS can limit.
	Multiprocessors int

	// TotalBytes and FreeBytes are NVML's figures from before the GPU was opened, or 0 where it has none.
	TotalBytes, FreeBytes int64
}

// startNVML starts NVML once, and returns nil where there is none. It is never shut down, so NCCL finds it started.
var startNVML = sync.OnceValue(func() nvml.Interface {
	library := nvml.New()
	if status := library.Init(); status != nvml.SUCCESS {
		return nil
	}
	return library
})

// List describes the GPUs that this process can see, and opens none.
func List() ([]Info, error) {
	count, err := Count()
	if err != nil {
		return nil, err
	}
	all := make([]Info, count)
	for index := range all {
		_, all[index], err = describe(index)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// identify returns the device with a CUDA index, and its UUID without a prefix. It asks CUDA, because NVML numbers
// GPUs in its own way and ignores CUDA_VISIBLE_DEVICES.
func identify(index int) (dev cuda.Device, uuid string, err error) {
	dev, err = cuda.DeviceAt(index)
	if err != nil {
		return 0, "", publicError(err)
	}
	id, err := dev.UUID()
	return dev, fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), publicError(err)
}

// describe returns the device with a CUDA index, and what CUDA and NVML say of it. It makes no context.
func describe(index int) (cuda.Device, Info, error) {
	dev, uuid, err := identify(index)
	if err != nil {
		return 0, Info{}, err
	}

	name, nameErr := dev.Name()
	address, addressErr := dev.PCIBusID()
	major, majorErr := dev.Attribute(cuda.CapabilityMajor)
	minor, minorErr := dev.Attribute(cuda.CapabilityMinor)
	multiprocessors, multiprocessorsErr := dev.Attribute(cuda.Multiprocessors)
	if err := cmp.Or(nameErr, addressErr, majorErr, minorErr, multiprocessorsErr); err != nil {
		return 0, Info{}, publicError(err)
	}

	info := Info{
		Index:           index,
		Name:            name,
		UUID:            "GPU-" + uuid,
		PCIAddress:      strings.ToLower(address),
		Capability:      10*major + minor,
		Multiprocessors: multiprocessors,
	}
	if library := startNVML(); library != nil {
		info.addNVML(library, uuid)
	}
	return dev, info, nil
}

// addNVML fills i from NVML, which knows the device as either a whole GPU or a MIG instance.
// It keeps CUDA's answer wherever NVML has none, as for a MIG instance's PCI address.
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
			i.TotalBytes = int64(memory.Total)
			i.FreeBytes = int64(memory.Free)
		}
		return
	}
}
