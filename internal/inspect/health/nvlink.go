package health

import "github.com/NVIDIA/go-nvml/pkg/nvml"

// NVLinks are a GPU's links, by number. For a GPU that has none, both lists are empty.
type NVLinks struct {
	Up        []int   `json:"up"`
	Down      []int   `json:"down"`
	Bandwidth float64 `json:"bandwidth"` // GB/s one way over all that are up; 0 if unknown
}

func nvlinks(device nvml.Device) *NVLinks {
	links := &NVLinks{}
	for link := range nvml.NVLINK_MAX_LINKS {
		state, status := device.GetNvLinkState(link)
		switch {
		case status == nvml.ERROR_NOT_SUPPORTED, status == nvml.ERROR_INVALID_ARGUMENT:
			continue // The GPU has no link of this number.
		case status != nvml.SUCCESS:
			return nil
		case state == nvml.FEATURE_ENABLED:
			links.Up = append(links.Up, link)
		default:
			links.Down = append(links.Down, link)
		}
	}
	if len(links.Up) == 0 {
		return links
	}

	// A driver may know only one of the two fields. Both give the speed of one link in MB/s.
	for _, id := range []uint32{nvml.FI_DEV_NVLINK_GET_SPEED, nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON} {
		if megabytes := field(device, id, links.Up[0]); megabytes != nil {
			links.Bandwidth = float64(*megabytes) * float64(len(links.Up)) / 1000
			break
		}
	}
	return links
}

// errorCounters are the fields that count errors on a link. GPUs up to Hopper have the first three, and later ones the
// other two.
var errorCounters = []uint32{
	nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY, nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY, nvml.FI_DEV_NVLINK_ERROR_DL_CRC,
	nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS, nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS,
}

// nvlinkErrors sums the counters of the links that are up. It is nil if none can be read.
func nvlinkErrors(device nvml.Device) *int64 {
	links := nvlinks(device)
	if links == nil {
		return nil
	}

	var total *int64
	for _, link := range links.Up {
		for _, id := range errorCounters {
			count := field(device, id, link)
			if count == nil {
				continue
			}
			if total == nil {
				total = new(int64)
			}
			*total += *count
		}
	}
	return total
}

// The states of a GPU in an NVSwitch fabric. Any other text is the error with which it failed to join.
const (
	FabricNone    = "none"
	FabricWaiting = "waiting for the fabric manager"
	FabricJoined  = "joined"
)

func (n *NVML) fabric(device nvml.Device) *string {
	if !n.has("nvmlDeviceGetGpuFabricInfo") {
		return nil
	}

	info, status := device.GetGpuFabricInfo()
	switch {
	case status == nvml.ERROR_NOT_SUPPORTED:
		return new(FabricNone)
	case status != nvml.SUCCESS:
		return nil
	case info.State == nvml.GPU_FABRIC_STATE_NOT_SUPPORTED:
		return new(FabricNone)
	case info.State != nvml.GPU_FABRIC_STATE_COMPLETED:
		return new(FabricWaiting)
	case nvml.Return(info.Status) != nvml.SUCCESS:
		return new("failed to join: " + nvml.Return(info.Status).Error())
	}
	return new(FabricJoined)
}
