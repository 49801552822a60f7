package health_test

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxh100"
	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/testutil/healthtest"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func read(t *testing.T, lib nvml.Interface) (*health.NVML, []health.GPU) {
	t.Helper()
	session, err := health.OpenWith(lib)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	gpus, err := session.GPUs()
	if err != nil {
		t.Fatal(err)
	}
	return session, gpus
}

func TestSampleTellsUnreadFromZero(t *testing.T) {
	machine := healthtest.Healthy(dgxh100.New())
	device := healthtest.GPU(machine, 5)
	device.GetPcieReplayCounterFunc = func() (int, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }
	device.GetCurrentClocksEventReasonsFunc = func() (uint64, nvml.Return) { return 1 | 4 | 64, nvml.SUCCESS }
	device.GetFieldValuesFunc = healthtest.Fields(map[uint32]uint32{nvml.FI_DEV_NVLINK_ERROR_DL_CRC: 2, nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY: 1})
	session, _ := read(t, machine)
	got, err := session.Sample(device.UUID)
	want := health.Sample{
		TemperatureC: new(int64(35)), PowerW: new(int64(71)), SMClockMHz: new(int64(1980)), Throttles: []string{"power cap", "heat"},
		ECCCorrected: new(int64(0)), ECCUncorrected: new(int64(0)), NVLinkErrors: new(int64(3 * healthtest.Links)),
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := session.Sample("GPU-other"); err == nil {
		t.Error("sampled a GPU that is not there")
	}
}

func TestLinkSpeeds(t *testing.T) {
	_, gpus := read(t, healthtest.Healthy(dgxh100.New()))
	gpu := gpus[5]
	if gpu.NVLinks.Bandwidth != 450 || int(gpu.PCIe.Bandwidth()) != 63 || gpu.PCIAddress != "0000:15:00.0" {
		t.Errorf("%+v %+v %+v", gpu, gpu.NVLinks, gpu.PCIe)
	}
}

func TestOldDriverIsNotAskedWhatItLacks(t *testing.T) {
	machine := healthtest.Healthy(dgxh100.New())
	machine.LookupSymbolFunc = func(string) error { return errors.New("undefined symbol") }
	for i := range machine.Devices {
		device := healthtest.GPU(machine, i)
		device.GetCurrentClocksThrottleReasonsFunc = device.GetCurrentClocksEventReasonsFunc
		device.GetCurrentClocksEventReasonsFunc, device.GetGpuFabricInfoFunc = nil, nil // the mock panics on these
	}
	if _, gpus := read(t, machine); gpus[0].Fabric != nil || gpus[0].Throttles == nil {
		t.Errorf("%+v", gpus[0])
	}
}

func TestRealGPUAgreesWithNvidiaSMI(t *testing.T) {
	testenv.NeedGPU(t)
	session, gpus := read(t, nvml.New())
	text, _ := json.Marshal(gpus)
	t.Logf("%s", text)
	want, err := exec.CommandContext(t.Context(), "nvidia-smi", "--id=0", "--format=csv,noheader",
		"--query-gpu=driver_version,name,uuid,pcie.link.width.current").Output()
	if err != nil || len(gpus) == 0 || gpus[0].PCIe == nil {
		t.Fatal(err, gpus)
	}
	if got := strings.Join([]string{session.Driver(), gpus[0].Name, gpus[0].UUID, strconv.Itoa(gpus[0].PCIe.Width)}, ", "); got != strings.TrimSpace(string(want)) {
		t.Errorf("read %q; nvidia-smi says %q", got, want)
	}
	if sample, err := session.Sample(gpus[0].UUID); err != nil || sample.TemperatureC == nil || sample.Throttles == nil {
		t.Errorf("%+v, %v", sample, err)
	}
}
