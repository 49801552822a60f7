package health

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// GPU is all that is read of one card.
type GPU struct {
	Index int `json:"index"` // as nvidia-smi numbers it
	// Unreachable is why the card did not answer. Then nothing else is filled in, except perhaps its UUID.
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
	Fabric     *string  `json:"fabric"`    // FabricJoined or another state
	Processes  []int    `json:"processes"` // the ids of those that compute on it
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

	gpus := make([]GPU, count)
	devices := make([]nvml.Device, count) // nil for a card that does not answer
	for i := range gpus {
		gpus[i].Index = i
		device, status := n.identify(&gpus[i])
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

// identify finds the card at gpu's index, fills in its UUID, and checks that it still answers.
func (n *NVML) identify(gpu *GPU) (nvml.Device, nvml.Return) {
	device, status := n.lib.DeviceGetHandleByIndex(gpu.Index)
	if status != nvml.SUCCESS {
		return nil, status
	}
	gpu.UUID, status = device.GetUUID()
	if status != nvml.SUCCESS {
		return nil, status
	}

	// A card that fell off the bus still has a handle and a UUID, so ask for something that only the card knows.
	_, status = device.GetTemperature(nvml.TEMPERATURE_GPU)
	if status == nvml.ERROR_GPU_IS_LOST || status == nvml.ERROR_RESET_REQUIRED {
		return nil, status
	}
	return device, nvml.SUCCESS
}

// read fills in all that a card can tell of itself.
func (n *NVML) read(device nvml.Device, gpu *GPU) {
	gpu.Name, _ = device.GetName()
	if pci, status := device.GetPciInfo(); status == nvml.SUCCESS {
		gpu.PCIAddress = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
	}

	gpu.Sample = n.sample(device)
	gpu.NVLinks = nvlinks(device)
	gpu.Fabric = n.fabric(device)

	if mode, _, status := device.GetEccMode(); status == nvml.SUCCESS {
		gpu.ECCEnabled = new(mode == nvml.FEATURE_ENABLED)
	}
	if mode, _, status := device.GetMigMode(); status == nvml.SUCCESS {
		gpu.MIG = mode == nvml.DEVICE_MIG_ENABLE
	}

	gpu.Rows = remappedRows(device)
	gpu.PCIe = pcieLink(device)
	gpu.Processes = processIDs(device)
}

func remappedRows(device nvml.Device) *Rows {
	corrected, uncorrected, pending, failed, status := device.GetRemappedRows()
	if status != nvml.SUCCESS {
		return nil
	}
	return &Rows{Remapped: corrected + uncorrected, Pending: pending, Failed: failed}
}

func pcieLink(device nvml.Device) *PCIe {
	width, widthStatus := device.GetCurrPcieLinkWidth()
	maxWidth, maxStatus := device.GetMaxPcieLinkWidth()
	if widthStatus != nvml.SUCCESS || maxStatus != nvml.SUCCESS {
		return nil
	}

	generation, _ := device.GetMaxPcieLinkGeneration()
	return &PCIe{Generation: generation, Width: width, MaxWidth: maxWidth}
}

func processIDs(device nvml.Device) []int {
	processes, status := device.GetComputeRunningProcesses()
	if status != nvml.SUCCESS {
		return nil
	}

	pids := []int{}
	for _, process := range processes {
		pids = append(pids, int(process.Pid))
	}
	return pids
}

// noPeerAccess lists the other cards whose memory one card cannot read. It is nil if that is unknown for any of them.
func noPeerAccess(devices []nvml.Device, from int) []int {
	refused := []int{}
	for to, other := range devices {
		if to == from || other == nil {
			continue
		}

		access, status := devices[from].GetP2PStatus(other, nvml.P2P_CAPS_INDEX_READ)
		if status != nvml.SUCCESS || access == nvml.P2P_STATUS_UNKNOWN {
			return nil
		}
		if access != nvml.P2P_STATUS_OK {
			refused = append(refused, to)
		}
	}
	return refused
}
