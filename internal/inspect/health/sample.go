package health

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Sample is what changes while a GPU works. Counts run from when the driver was loaded.
type Sample struct {
	TemperatureC   *int64   `json:"temperature_c,omitzero"`
	PowerW         *int64   `json:"power_w,omitzero"`
	PowerLimitW    *int64   `json:"power_limit_w,omitzero"` // the lowest of all that apply
	SMClockMHz     *int64   `json:"sm_clock_mhz,omitzero"`
	Throttles      []string `json:"throttles,omitzero"`
	ECCCorrected   *int64   `json:"ecc_corrected,omitzero"`
	ECCUncorrected *int64   `json:"ecc_uncorrected,omitzero"`
	PCIeReplays    *int64   `json:"pcie_replays,omitzero"`
	NVLinkErrors   *int64   `json:"nvlink_errors,omitzero"`
}

// PowerBrake is the throttle by which the host's power supply protects itself.
const PowerBrake = "power brake"

// throttleReasons name the bits by which NVML says why the clocks are lowered. The other bits are harmless, such as
// that for an idle GPU.
var throttleReasons = []struct {
	bits uint64
	name string
}{
	{bits: nvml.ClocksEventReasonSwPowerCap, name: result.PowerCap},
	{bits: nvml.ClocksThrottleReasonHwSlowdown, name: "hardware slowdown"},
	{bits: nvml.ClocksEventReasonSwThermalSlowdown | nvml.ClocksThrottleReasonHwThermalSlowdown, name: "heat"},
	{bits: nvml.ClocksThrottleReasonHwPowerBrakeSlowdown, name: PowerBrake},
}

// Sample reads the GPU with this UUID.
func (n *NVML) Sample(uuid string) (Sample, error) {
	device, err := n.find(uuid)
	if err != nil {
		return Sample{}, err
	}
	links := nvlinks(device)
	links.readErrors(device)
	return n.sample(device, links), nil
}

func (n *NVML) sample(device nvml.Device, links *NVLinks) Sample {
	milliwatts, powerStatus := device.GetPowerUsage()
	return Sample{
		TemperatureC:   number(device.GetTemperature(nvml.TEMPERATURE_GPU)),
		PowerW:         number(milliwatts/1000, powerStatus),
		PowerLimitW:    n.powerLimit(device),
		SMClockMHz:     number(device.GetClockInfo(nvml.CLOCK_SM)),
		Throttles:      n.throttles(device),
		ECCCorrected:   number(device.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC)),
		ECCUncorrected: number(device.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC)),
		PCIeReplays:    number(device.GetPcieReplayCounter()),
		NVLinkErrors:   links.totalErrors(),
	}
}

func (n *NVML) powerLimit(device nvml.Device) *int64 {
	milliwatts := optional(n, "nvmlDeviceGetEnforcedPowerLimit", device.GetEnforcedPowerLimit)
	if milliwatts == 0 {
		return nil
	}
	return new(int64(milliwatts / 1000))
}

// clockReasons gives the bits that say why the clocks are lowered.
func (n *NVML) clockReasons(device nvml.Device) (uint64, nvml.Return) {
	if n.has("nvmlDeviceGetCurrentClocksEventReasons") { // The call has this name from driver 535 on.
		return device.GetCurrentClocksEventReasons()
	}
	return device.GetCurrentClocksThrottleReasons()
}

func (n *NVML) throttles(device nvml.Device) []string {
	bits, status := n.clockReasons(device)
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
