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

var throttles = []struct {
	bit  uint64
	name string
}{
	{nvml.ClocksEventReasonSwPowerCap, PowerCap},
	{nvml.ClocksThrottleReasonHwSlowdown, "hardware slowdown"},
	{nvml.ClocksEventReasonSwThermalSlowdown | nvml.ClocksThrottleReasonHwThermalSlowdown, "heat"},
	{nvml.ClocksThrottleReasonHwPowerBrakeSlowdown, "power brake"},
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
	if n.has("nvmlDeviceGetCurrentClocksEventReasons") { // its name from driver 535 on
		read = device.GetCurrentClocksEventReasons
	}
	bits, status := read()
	if status != nvml.SUCCESS {
		return nil
	}
	names := []string{}
	for _, throttle := range throttles {
		if bits&throttle.bit != 0 {
			names = append(names, throttle.name)
		}
	}
	return names
}
