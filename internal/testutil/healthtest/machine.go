// Package healthtest completes go-nvml's mock machines with the calls that package health makes.
package healthtest

import (
	"encoding/binary"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"
)

// Links is the number of NVLinks of each GPU. Each carries 25 GB/s.
const Links = 18

// Healthy makes every GPU of a machine answer as a sound one does. GPU i is at PCI bus 0x10+i.
func Healthy(machine *server.Server) *server.Server {
	for i := range machine.Devices {
		device := GPU(machine, i)
		addSensors(device)
		addLinks(device)
		device.GetPciInfoFunc = always(nvml.PciInfo{Bus: uint32(0x10 + i)})
		device.GetComputeRunningProcessesFunc = always([]nvml.ProcessInfo{})
	}
	return machine
}

// GPU is one of a machine's devices, whose calls a test may replace.
func GPU(machine *server.Server, index int) *server.Device {
	return machine.Devices[index].(*server.Device)
}

func always[T any](value T) func() (T, nvml.Return) {
	return func() (T, nvml.Return) { return value, nvml.SUCCESS }
}

func addSensors(d *server.Device) {
	d.GetTemperatureFunc = func(nvml.TemperatureSensors) (uint32, nvml.Return) { return 35, nvml.SUCCESS }
	d.GetPowerUsageFunc = always[uint32](71500)
	d.GetClockInfoFunc = func(nvml.ClockType) (uint32, nvml.Return) { return 1980, nvml.SUCCESS }
	d.GetCurrentClocksEventReasonsFunc = always[uint64](nvml.ClocksEventReasonGpuIdle)
	d.GetTotalEccErrorsFunc = func(nvml.MemoryErrorType, nvml.EccCounterType) (uint64, nvml.Return) {
		return 0, nvml.SUCCESS
	}
	d.GetEccModeFunc = func() (nvml.EnableState, nvml.EnableState, nvml.Return) {
		return nvml.FEATURE_ENABLED, nvml.FEATURE_ENABLED, nvml.SUCCESS
	}
	d.GetRemappedRowsFunc = func() (int, int, bool, bool, nvml.Return) { return 0, 0, false, false, nvml.SUCCESS }
}

func addLinks(d *server.Device) {
	d.GetPcieReplayCounterFunc = always(0)
	d.GetCurrPcieLinkWidthFunc = always(16)
	d.GetMaxPcieLinkWidthFunc = always(16)
	d.GetMaxPcieLinkGenerationFunc = always(5)

	d.GetGpuFabricInfoFunc = always(nvml.GpuFabricInfo{State: nvml.GPU_FABRIC_STATE_COMPLETED})
	d.GetP2PStatusFunc = func(nvml.Device, nvml.GpuP2PCapsIndex) (nvml.GpuP2PStatus, nvml.Return) {
		return nvml.P2P_STATUS_OK, nvml.SUCCESS
	}
	d.GetNvLinkStateFunc = func(link int) (nvml.EnableState, nvml.Return) {
		if link >= Links {
			return 0, nvml.ERROR_INVALID_ARGUMENT
		}
		return nvml.FEATURE_ENABLED, nvml.SUCCESS
	}
	d.GetFieldValuesFunc = Fields(map[uint32]uint32{
		nvml.FI_DEV_NVLINK_GET_SPEED:    25000,
		nvml.FI_DEV_NVLINK_ERROR_DL_CRC: 0,
	})
}

// Fields makes a GetFieldValues that knows only the given fields, and gives the same values for every link.
func Fields(known map[uint32]uint32) func([]nvml.FieldValue) nvml.Return {
	return func(values []nvml.FieldValue) nvml.Return {
		for i := range values {
			value, found := known[values[i].FieldId]
			if !found {
				values[i].NvmlReturn = uint32(nvml.ERROR_NOT_SUPPORTED)
			}

			// NVML leaves the rest of the union as it was, so fill that with what a careless reader would trip on.
			values[i].ValueType = uint32(nvml.VALUE_TYPE_UNSIGNED_INT)
			binary.NativeEndian.PutUint64(values[i].Value[:], ^uint64(0))
			binary.NativeEndian.PutUint32(values[i].Value[:], value)
		}
		return nvml.SUCCESS
	}
}
