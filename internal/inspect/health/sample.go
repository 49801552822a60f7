package health

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Sample is what changes while a GPU works. Counts run from when the driver was loaded.
type Sample struct {
	TemperatureC   *int64   `json:"temperature_c"`
	PowerW         *int64   `json:"power_w"`
	SMClockMHz     *int64   `json:"sm_clock_mhz"`
	Throttles      []string `json:"throttles"`
	ECCCorrected   *int64   `json:"ecc_corrected"`
	ECCUncorrected *int64   `json:"ecc_uncorrected"`
	PCIeReplays    *int64   `json:"pcie_replays"`
	NVLinkErrors   *int64   `json:"nvlink_errors"`
}

// PowerCap is the one throttle that a healthy GPU meets under load.
const PowerCap = "power cap"

// throttleReasons name the bits by which NVML says why the clocks are lowered. The other bits are harmless, such as
// that for an idle GPU.
var throttleReasons = []struct {
	bits uint64
	name string
}{
	{bits: nvml.ClocksEventReasonSwPowerCap, name: PowerCap},
	{bits: nvml.ClocksThrottleReasonHwSlowdown, name: "hardware slowdown"},
	{bits: nvml.ClocksEventReasonSwThermalSlowdown | nvml.ClocksThrottleReasonHwThermalSlowdown, name: "heat"},
	{bits: nvml.ClocksThrottleReasonHwPowerBrakeSlowdown, name: "power brake"},
}

// Sample reads the GPU with this UUID.
func (n *NVML) Sample(uuid string) (Sample, error) {
	device, status := n.lib.DeviceGetHandleByUUID(uuid)
	if status != nvml.SUCCESS {
		return Sample{}, fmt.Errorf("finding %s in NVML: %w", uuid, status)
	}
	return n.sample(device), nil
}

func (n *NVML) sample(device nvml.Device) Sample {
	milliwatts, powerStatus := device.GetPowerUsage()
	return Sample{
		TemperatureC:   number(device.GetTemperature(nvml.TEMPERATURE_GPU)),
		PowerW:         number(milliwatts/1000, powerStatus),
		SMClockMHz:     number(device.GetClockInfo(nvml.CLOCK_SM)),
		Throttles:      n.throttles(device),
		ECCCorrected:   number(device.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC)),
		ECCUncorrected: number(device.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC)),
		PCIeReplays:    number(device.GetPcieReplayCounter()),
		NVLinkErrors:   nvlinkErrors(device),
	}
}

func (n *NVML) throttles(device nvml.Device) []string {
	read := device.GetCurrentClocksThrottleReasons
	if n.has("nvmlDeviceGetCurrentClocksEventReasons") { // The call has this name from driver 535 on.
		read = device.GetCurrentClocksEventReasons
	}
	bits, status := read()
	if status != nvml.SUCCESS {
		return nil
	}

	names := []string{}
	for _, reason := range throttleReasons {
		if bits&reason.bits != 0 {
			names = append(names, reason.name)
		}
	}
	return names
}
