package health

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// GPU is all that is read of one card.
type GPU struct {
	Index int `json:"index"` // as nvidia-smi numbers it
	// Unreachable is why the card did not answer. Then nothing else is filled in.
	Unreachable string `json:"unreachable,omitempty"`
	Name        string `json:"name"`
	UUID        string `json:"uuid"`
	PCIAddress  string `json:"pci_address"`
	Sample
	ECCEnabled *bool    `json:"ecc_enabled"`
	MIG        bool     `json:"mig"`
	Rows       *Rows    `json:"remapped_rows"`
	PCIe       *PCIe    `json:"pcie"`
	NVLinks    *NVLinks `json:"nvlinks"`
	Fabric     *string  `json:"fabric"`
	Processes  []int    `json:"processes"`
	// NoPeerAccess lists the other GPUs whose memory this one cannot read.
	NoPeerAccess []int `json:"no_peer_access"`
}

// Rows are the rows of memory that were replaced by spares.
type Rows struct {
	Remapped int  `json:"remapped"`
	Pending  bool `json:"pending"` // until the GPU is reset
	Failed   bool `json:"failed"`
}

// PCIe is a card's link. The generation is the highest that card and slot allow, as an idle link drops to the first.
type PCIe struct {
	Generation int `json:"generation"`
	Width      int `json:"width"`
	MaxWidth   int `json:"max_width"`
}

// Bandwidth is the link's rate one way in GB/s, after line coding. It is 0 for an unknown generation.
func (p PCIe) Bandwidth() float64 {
	perLane := map[int]float64{1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}
	return perLane[p.Generation] * float64(p.Width)
}

// GPUs reads every card that the driver shows, whatever CUDA_VISIBLE_DEVICES says.
func (n *NVML) GPUs() ([]GPU, error) {
	count, status := n.lib.DeviceGetCount()
	if status != nvml.SUCCESS {
		return nil, fmt.Errorf("counting GPUs: %w", status)
	}
	gpus, devices := make([]GPU, count), make([]nvml.Device, count)
	for i := range gpus {
		gpus[i].Index = i
		device, status := n.lib.DeviceGetHandleByIndex(i)
		if status == nvml.SUCCESS {
			gpus[i].UUID, status = device.GetUUID()
		}
		if status == nvml.SUCCESS {
			// A card that fell off the bus still has a handle and a UUID.
			if _, live := device.GetTemperature(nvml.TEMPERATURE_GPU); live == nvml.ERROR_GPU_IS_LOST || live == nvml.ERROR_RESET_REQUIRED {
				status = live
			}
		}
		if status != nvml.SUCCESS {
			gpus[i].Unreachable = status.Error()
			continue
		}
		devices[i] = device
		n.read(device, &gpus[i])
	}
	for i, device := range devices {
		if device != nil {
			gpus[i].NoPeerAccess = noPeerAccess(devices, i)
		}
	}
	return gpus, nil
}

func (n *NVML) read(device nvml.Device, gpu *GPU) {
	gpu.Name, _ = device.GetName()
	if pci, status := device.GetPciInfo(); status == nvml.SUCCESS {
		gpu.PCIAddress = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
	}
	gpu.Sample, gpu.NVLinks, gpu.Fabric = n.sample(device), nvlinks(device), n.fabric(device)
	if mode, _, status := device.GetEccMode(); status == nvml.SUCCESS {
		gpu.ECCEnabled = new(mode == nvml.FEATURE_ENABLED)
	}
	if mode, _, status := device.GetMigMode(); status == nvml.SUCCESS {
		gpu.MIG = mode == nvml.DEVICE_MIG_ENABLE
	}
	if corrected, uncorrected, pending, failed, status := device.GetRemappedRows(); status == nvml.SUCCESS {
		gpu.Rows = &Rows{corrected + uncorrected, pending, failed}
	}
	if width, most := number(device.GetCurrPcieLinkWidth()), number(device.GetMaxPcieLinkWidth()); width != nil && most != nil {
		generation, _ := device.GetMaxPcieLinkGeneration()
		gpu.PCIe = &PCIe{generation, int(*width), int(*most)}
	}
	if processes, status := device.GetComputeRunningProcesses(); status == nvml.SUCCESS {
		gpu.Processes = []int{}
		for _, process := range processes {
			gpu.Processes = append(gpu.Processes, int(process.Pid))
		}
	}
}

func noPeerAccess(devices []nvml.Device, from int) []int {
	refused := []int{}
	for to, peer := range devices {
		if to == from || peer == nil {
			continue
		}
		switch access, status := devices[from].GetP2PStatus(peer, nvml.P2P_CAPS_INDEX_READ); {
		case status != nvml.SUCCESS, access == nvml.P2P_STATUS_UNKNOWN:
			return nil
		case access != nvml.P2P_STATUS_OK:
			refused = append(refused, to)
		}
	}
	return refused
}
