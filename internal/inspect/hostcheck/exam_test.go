package hostcheck

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
	"github.com/ncclrun/ncclrun/internal/testutil/healthtest"
)

func examineOne(f *fake, options Options) (map[string]result.HostCheck, []result.Finding) {
	e := examine(f.machine, options, place{localSize: 8, severalHosts: true})
	checks := map[string]result.HostCheck{}
	for _, check := range slices.Concat(e.HostChecks, e.Checks) {
		checks[check.Topic] = check
	}
	return checks, slices.Concat(e.HostFindings, e.Findings)
}

func TestASoundHostPassesEveryTopic(t *testing.T) {
	checks, findings := examineOne(newFake(), Options{})
	for _, topic := range topics {
		if checks[topic].Outcome != result.Passed {
			t.Errorf("%s: %+v", topic, checks[topic])
		}
	}
	if findings != nil || checks[topicCUDA].Text != "12.4, /usr/lib/libcuda.so.550.54.15; sees 8 GPUs" {
		t.Error(findings, checks[topicCUDA])
	}
}

func answer[T any](value T, status nvml.Return) func() (T, nvml.Return) {
	return func() (T, nvml.Return) { return value, status }
}

func file(name, text string) func(*fake) { return func(f *fake) { f.write(name, text) } }
func env(entries ...string) func(*fake)  { return func(f *fake) { f.Environ = entries } }

const secondPort = "sys/class/infiniband/mlx5_1/ports/1/"

// Each case spoils a sound host in one way. want is in its one finding or, if it has none, in the topic's text.
var spoilt = []struct {
	topic   string
	outcome result.Outcome
	want    string
	spoil   func(*fake)
}{
	{topicDriver, result.Faulty, "kernel module: 550.54.15", func(f *fake) {
		f.nvml.InitFunc = func() nvml.Return { return nvml.ERROR_LIB_RM_VERSION_MISMATCH }
	}},
	{topicCUDA, result.Faulty, "Start nvidia-fabricmanager", func(f *fake) {
		f.visibleGPUs = func() ([]gpu.Info, error) { return nil, &gpu.Error{Call: "cuInit", Code: 802} }
	}},
	{topicCUDA, result.Faulty, "sees no GPU", func(f *fake) { f.visibleGPUs = func() ([]gpu.Info, error) { return nil, nil } }},
	{topicNCCL, result.Faulty, "/opt/x (no such file) | Install NCCL", func(f *fake) {
		f.openNCCL = func(string) (*nccl.Library, error) {
			return nil, &nccl.NotFoundError{Tried: []string{"/opt/x (no such file)"}}
		}
	}},
	{topicSettings, result.Warned, "Did you mean NCCL_SOCKET_IFNAME?", env("NCCL_SOCKET_IFNAMES=eth0")},
	{topicSettings, result.Warned, "quotes", file("etc/nccl.conf", `NCCL_ALGO="Ring"`)},
	{topicSettings, result.Warned, "carriage return", file("etc/nccl.conf", "NCCL_ALGO=Ring\r")},
	{topicGPUs, result.Faulty, "GPU 3 does not answer", func(f *fake) {
		f.gpu(3).GetTemperatureFunc = func(nvml.TemperatureSensors) (uint32, nvml.Return) { return 0, nvml.ERROR_GPU_IS_LOST }
	}},
	{topicGPUs, result.Warned, "GPU 1 is split by MIG", func(f *fake) { f.gpu(1).MigMode = nvml.DEVICE_MIG_ENABLE }},
	{topicECC, result.Faulty, "GPU 2 has had 3 uncorrected", func(f *fake) {
		f.gpu(2).GetTotalEccErrorsFunc = func(nvml.MemoryErrorType, nvml.EccCounterType) (uint64, nvml.Return) { return 3, nvml.SUCCESS }
	}},
	{topicECC, result.Unchecked, "GPU 0-1, 3-7: 0 corrected, 0 uncorrected; GPU 2: NVML does not say", func(f *fake) {
		f.gpu(2).GetTotalEccErrorsFunc = func(nvml.MemoryErrorType, nvml.EccCounterType) (uint64, nvml.Return) {
			return 0, nvml.ERROR_NO_PERMISSION
		}
	}},
	{topicRows, result.Warned, "not yet remapped", func(f *fake) {
		f.gpu(0).GetRemappedRowsFunc = func() (int, int, bool, bool, nvml.Return) { return 0, 1, true, false, nvml.SUCCESS }
	}},
	{topicRows, result.Faulty, "failed to remap", func(f *fake) {
		f.gpu(0).GetRemappedRowsFunc = func() (int, int, bool, bool, nvml.Return) { return 0, 8, false, true, nvml.SUCCESS }
	}},
	{topicThrottle, result.Warned, "GPU 7 is slowed by heat at 35 C", func(f *fake) {
		f.gpu(7).GetCurrentClocksEventReasonsFunc = answer[uint64](nvml.ClocksThrottleReasonHwThermalSlowdown, nvml.SUCCESS)
	}},
	{topicThrottle, result.Passed, "GPU 7: power cap", func(f *fake) {
		f.gpu(7).GetCurrentClocksEventReasonsFunc = answer[uint64](nvml.ClocksEventReasonSwPowerCap, nvml.SUCCESS)
	}},
	{topicPCIe, result.Warned, "GPU 4 runs on 8 of its 16", func(f *fake) { f.gpu(4).GetCurrPcieLinkWidthFunc = answer(8, nvml.SUCCESS) }},
	{topicPCIe, result.Warned, "resend 900", func(f *fake) { f.gpu(4).GetPcieReplayCounterFunc = answer(900, nvml.SUCCESS) }},
	{topicNVLink, result.Faulty, "GPU 5 has 17 NVLinks up, and others here have 18", func(f *fake) {
		sound := f.gpu(5).GetNvLinkStateFunc
		f.gpu(5).GetNvLinkStateFunc = func(link int) (nvml.EnableState, nvml.Return) {
			if link == 6 {
				return nvml.FEATURE_DISABLED, nvml.SUCCESS
			}
			return sound(link)
		}
	}},
	{topicNVLink, result.Warned, "180 NVLink errors", func(f *fake) {
		f.gpu(5).GetFieldValuesFunc = healthtest.Fields(map[uint32]uint32{nvml.FI_DEV_NVLINK_ERROR_DL_CRC: 10})
	}},
	{topicFabric, result.Faulty, "waiting for the fabric manager", func(f *fake) {
		f.gpu(6).GetGpuFabricInfoFunc = answer(nvml.GpuFabricInfo{State: nvml.GPU_FABRIC_STATE_IN_PROGRESS}, nvml.SUCCESS)
	}},
	{topicProcesses, result.Warned, "GPU 0 is in use by pid 77", func(f *fake) {
		f.gpu(0).GetComputeRunningProcessesFunc = answer([]nvml.ProcessInfo{{Pid: 77}}, nvml.SUCCESS)
	}},
	{topicPeers, result.Warned, "GPU 0 has no peer access to GPU 7", func(f *fake) {
		f.gpu(0).GetP2PStatusFunc = func(peer nvml.Device, _ nvml.GpuP2PCapsIndex) (nvml.GpuP2PStatus, nvml.Return) {
			if peer == f.nvml.Devices[7] {
				return nvml.P2P_STATUS_CHIPSET_NOT_SUPPORTED, nvml.SUCCESS
			}
			return nvml.P2P_STATUS_OK, nvml.SUCCESS
		}
	}},
	{topicShm, result.Warned, "64 MiB free", func(f *fake) { f.shm.Bavail = 1 << 14 }},
	{topicMemlock, result.Warned, "only 64 KiB", file("proc/self/limits", "Max locked memory   65536   unlimited   bytes")},
	{topicMemlock, result.Passed, "CAP_IPC_LOCK", func(f *fake) {
		f.write("proc/self/limits", "Max locked memory   65536   65536   bytes")
		f.write("proc/self/status", "CapEff:\t0000000000004000\nCpus_allowed_list:\t0-63")
	}},
	{topicBinding, result.Warned, "one core", file("proc/self/status", "Cpus_allowed_list:\t3,35")},
	{topicBinding, result.Warned, "far from its GPU", file("proc/self/status", "Cpus_allowed_list:\t32-63")},
	{topicInterface, result.Passed, "ens1f0 10.0.0.1/24, ens1f0np1 10.1.0.1/24", env("NCCL_SOCKET_IFNAME=ens1f0")},
	{topicInterface, result.Faulty, `no interface with NCCL_SOCKET_IFNAME="=ens1"; there are lo`, env("NCCL_SOCKET_IFNAME==ens1")},
	{topicInterface, result.Faulty, "use lo, which other hosts cannot", func(f *fake) { f.nics = f.nics[:1] }},
	{topicInterface, result.Warned, "use docker0", func(f *fake) { f.nics = []ncclenv.Interface{nic("docker0", "172.17.0.1/16")} }},
	{topicRDMA, result.Warned, "subnet manager", file(secondPort+"state", "2: INIT")},
	{topicRDMA, result.Passed, "DOWN: mlx5_1:1", file(secondPort+"state", "1: DOWN")},
	{topicRDMA, result.Warned, "mlx5_1:1 is in NCCL_IB_HCA, but is DOWN", func(f *fake) {
		f.write(secondPort+"state", "1: DOWN")
		f.Environ = []string{"NCCL_IB_HCA=mlx5"}
	}},
	{topicRDMA, result.Warned, "1 x 100 Gb/s InfiniBand and 1 x 400", file(secondPort+"rate", "100 Gb/sec (1X NDR)")},
	{topicRDMA, result.Warned, "selects none", env("NCCL_IB_HCA=mlx4")},
	{topicRDMA, result.NotNeeded, "turned off", env("NCCL_IB_DISABLE=1")},
	{topicRDMA, result.Warned, "/dev/infiniband has no device", func(f *fake) { delete(f.files, "dev/infiniband/uverbs0") }},
	{topicGPUDirect, result.Warned, "modprobe", func(f *fake) { delete(f.files, "sys/module/nvidia_peermem/version") }},
	{topicGPUDirect, result.Unchecked, "DMA-BUF", func(f *fake) {
		delete(f.files, "sys/module/nvidia_peermem/version")
		f.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64")
	}},
	{topicACS, result.Warned, switchPort, func(f *fake) { f.setACS(0x1d) }},
	{topicACS, result.Unchecked, "only root", file(belowRoot+switchPort+"/config", strings.Repeat("x", 63))},
	{topicIOMMU, result.Warned, "iommu=pt", file(firstGPU+"iommu_group/type", "DMA-FQ")},
	{topicIOMMU, result.Passed, "pass-through", file(firstGPU+"iommu_group/type", "identity")},
}

func TestEachFaultIsFoundAloneWithItsFix(t *testing.T) {
	for _, c := range spoilt {
		t.Run(c.topic+" "+c.want, func(t *testing.T) {
			f := newFake()
			c.spoil(f)
			checks, findings := examineOne(f, Options{})
			text, wanted := checks[c.topic].Text, 0
			if c.outcome == result.Warned || c.outcome == result.Faulty {
				wanted = 1
			}
			if len(findings) != wanted || checks[c.topic].Outcome != c.outcome {
				t.Fatalf("want %s; got %+v with %+v", c.outcome, checks[c.topic], findings)
			}
			for _, finding := range findings {
				if text = finding.Message + " | " + finding.Fix; finding.Fix == "" {
					t.Error("no fix")
				}
			}
			if !strings.Contains(text, c.want) {
				t.Errorf("got %q", text)
			}
		})
	}
}

func TestWhatCannotBeReadNeverPasses(t *testing.T) {
	f, broken := newFake(), errors.New("broken")
	clear(f.files)
	f.shm.Blocks = 0
	f.nvml.InitFunc = func() nvml.Return { return nvml.ERROR_LIBRARY_NOT_FOUND }
	f.cudaVersion = func() (int, error) { return 0, broken }
	f.openNCCL = func(string) (*nccl.Library, error) { return nil, broken }
	f.interfaces = func() ([]ncclenv.Interface, error) { return nil, broken }
	checks, findings := examineOne(f, Options{Host: true})
	for _, topic := range topics {
		if topic != topicSettings && checks[topic].Outcome != result.Unchecked {
			t.Errorf("%s: %+v", topic, checks[topic])
		}
	}
	if findings != nil {
		t.Errorf("the host back end needs no GPU, but: %+v", findings)
	}
	if _, findings := examineOne(f, Options{}); len(findings) != 3 {
		t.Errorf("want the driver, CUDA and NCCL found missing: %+v", findings)
	}
}

func TestAnyBytesInSysfsGiveAnOutcomeForEveryTopic(t *testing.T) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(newFake().files)), func(name string) bool { return strings.HasPrefix(name, pciDevices) })
	rapid.Check(t, func(t *rapid.T) {
		f := newFake()
		for i, name := range rapid.SliceOfN(rapid.SampledFrom(names), 1, 6).Draw(t, "files") {
			f.files[name] = &fstest.MapFile{Data: rapid.SliceOfN(rapid.Byte(), 0, 400).Draw(t, fmt.Sprint(i))}
		}
		if checks, _ := examineOne(f, Options{}); len(checks) != len(topics) {
			t.Fatal(checks)
		}
	})
}
