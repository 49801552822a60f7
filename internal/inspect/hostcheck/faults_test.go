package hostcheck

import (
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// changeCase changes a sound host in one way, and says how one topic must come out.
type changeCase struct {
	topic   string
	outcome result.Outcome
	// want is a part of "message | fix" of the only finding or, if the outcome has none, of the topic's text.
	want   string
	change func(*fakeHost)
}

// checkChanges checks that each fault is found alone and with a fix, and that a harmless change has no finding.
func checkChanges(t *testing.T, cases []changeCase) {
	for _, c := range cases {
		t.Run(c.topic+" "+c.want, func(t *testing.T) {
			host := newFakeHost()
			c.change(host)
			checks, findings := examineOne(host, Options{})

			check := checks[c.topic]
			if check.Outcome != c.outcome {
				t.Fatalf("got %+v, want the outcome %s; the findings are %+v", check, c.outcome, findings)
			}
			wantFindings := 0
			if c.outcome == result.Warned || c.outcome == result.Faulty {
				wantFindings = 1
			}
			if len(findings) != wantFindings {
				t.Fatalf("got the findings %+v, want %d", findings, wantFindings)
			}

			text := check.Text
			for _, finding := range findings {
				text = finding.Message + " | " + finding.Fix
				if finding.Fix == "" {
					t.Errorf("the finding %q has no fix", finding.Message)
				}
			}
			if !strings.Contains(text, c.want) {
				t.Errorf("got %q, want %q in it", text, c.want)
			}
		})
	}
}

func withFile(name, text string) func(*fakeHost) {
	return func(h *fakeHost) { h.write(name, text) }
}

func withEnvironment(entries ...string) func(*fakeHost) {
	return func(h *fakeHost) { h.Environ = entries }
}

func TestFaultsOfSoftware(t *testing.T) {
	checkChanges(t, []changeCase{
		{
			topic: topicDriver, outcome: result.Faulty, want: "kernel module: 550.54.15",
			change: func(h *fakeHost) {
				h.nvml.InitFunc = func() nvml.Return { return nvml.ERROR_LIB_RM_VERSION_MISMATCH }
			},
		},
		{
			topic: topicCUDA, outcome: result.Faulty, want: "Start nvidia-fabricmanager",
			change: func(h *fakeHost) {
				h.visibleGPUs = func() ([]gpu.Info, error) {
					return nil, &gpu.Error{Call: "cuInit", Code: 802}
				}
			},
		},
		{
			topic: topicCUDA, outcome: result.Faulty, want: "sees no GPU",
			change: func(h *fakeHost) { h.visible = nil },
		},
		{
			topic: topicNCCL, outcome: result.Faulty, want: "/opt/x (no such file) | Install NCCL",
			change: func(h *fakeHost) {
				h.openNCCL = func(string) (*nccl.Library, error) {
					return nil, &nccl.NotFoundError{Tried: []string{"/opt/x (no such file)"}}
				}
			},
		},
		{
			topic: topicSettings, outcome: result.Warned, want: "Did you mean NCCL_SOCKET_IFNAME?",
			change: withEnvironment("NCCL_SOCKET_IFNAMES=eth0"),
		},
		{
			topic: topicSettings, outcome: result.Warned, want: "quotes",
			change: withFile("etc/nccl.conf", `NCCL_ALGO="Ring"`),
		},
		{
			topic: topicSettings, outcome: result.Warned, want: "carriage return",
			change: withFile("etc/nccl.conf", "NCCL_ALGO=Ring\r"),
		},
	})
}

func TestFaultsOfLimitsAndTheBus(t *testing.T) {
	checkChanges(t, []changeCase{
		{
			topic: topicShm, outcome: result.Warned, want: "64 MiB free",
			change: func(h *fakeHost) { h.shm.Bavail = 1 << 14 },
		},
		{
			topic: topicMemlock, outcome: result.Warned, want: "only 64 KiB",
			change: withFile("proc/self/limits", "Max locked memory   65536   unlimited   bytes"),
		},
		{
			topic: topicMemlock, outcome: result.Passed, want: "CAP_IPC_LOCK",
			change: func(h *fakeHost) {
				h.write("proc/self/limits", "Max locked memory   65536   65536   bytes")
				h.write("proc/self/status", "CapEff:\t0000000000004000\nCpus_allowed_list:\t0-63")
			},
		},
		{
			topic: topicBinding, outcome: result.Warned, want: "one core",
			change: withFile("proc/self/status", "Cpus_allowed_list:\t3,35"),
		},
		{
			topic: topicBinding, outcome: result.Warned, want: "far from its GPU",
			change: withFile("proc/self/status", "Cpus_allowed_list:\t32-63"),
		},
		{
			topic: topicACS, outcome: result.Warned, want: switchPort,
			change: func(h *fakeHost) { h.setACS(0x1d) },
		},
		{
			topic: topicACS, outcome: result.Unchecked, want: "only root",
			change: withFile(switchPortDir+"config", strings.Repeat("x", 63)),
		},
		{
			topic: topicIOMMU, outcome: result.Warned, want: "iommu=pt",
			change: withFile(firstGPUDir+"iommu_group/type", "DMA-FQ"),
		},
		{
			topic: topicIOMMU, outcome: result.Passed, want: "pass-through",
			change: withFile(firstGPUDir+"iommu_group/type", "identity"),
		},
	})
}

func TestFaultsOfTheNetwork(t *testing.T) {
	checkChanges(t, []changeCase{
		{
			topic: topicInterface, outcome: result.Passed, want: "ens1f0 10.0.0.1/24, ens1f0np1 10.1.0.1/24",
			change: withEnvironment("NCCL_SOCKET_IFNAME=ens1f0"),
		},
		{
			topic: topicInterface, outcome: result.Faulty,
			want:   `no interface with NCCL_SOCKET_IFNAME="=ens1"; there are lo`,
			change: withEnvironment("NCCL_SOCKET_IFNAME==ens1"),
		},
		{
			topic: topicInterface, outcome: result.Faulty, want: "use lo, which other hosts cannot",
			change: func(h *fakeHost) { h.nics = h.nics[:1] },
		},
		{
			topic: topicInterface, outcome: result.Warned, want: "use docker0",
			change: func(h *fakeHost) { h.nics = []ncclenv.Interface{newNIC("docker0", "172.17.0.1/16")} },
		},
		{
			topic: topicRDMA, outcome: result.Warned, want: "subnet manager",
			change: withFile(secondPortDir+"state", "2: INIT"),
		},
		{
			topic: topicRDMA, outcome: result.Passed, want: "DOWN: mlx5_1:1",
			change: withFile(secondPortDir+"state", "1: DOWN"),
		},
		{
			topic: topicRDMA, outcome: result.Warned, want: "mlx5_1:1 is in NCCL_IB_HCA, but is DOWN",
			change: func(h *fakeHost) {
				h.write(secondPortDir+"state", "1: DOWN")
				h.Environ = []string{"NCCL_IB_HCA=mlx5"}
			},
		},
		{
			topic: topicRDMA, outcome: result.Warned, want: "1 x 100 Gb/s InfiniBand and 1 x 400",
			change: withFile(secondPortDir+"rate", "100 Gb/sec (1X NDR)"),
		},
		{
			topic: topicRDMA, outcome: result.Warned, want: "selects none",
			change: withEnvironment("NCCL_IB_HCA=mlx4"),
		},
		{
			topic: topicRDMA, outcome: result.NotNeeded, want: "turned off",
			change: withEnvironment("NCCL_IB_DISABLE=1"),
		},
		{
			topic: topicRDMA, outcome: result.Warned, want: "/dev/infiniband has no device",
			change: func(h *fakeHost) { delete(h.files, "dev/infiniband/uverbs0") },
		},
		{
			topic: topicGPUDirect, outcome: result.Warned, want: "modprobe",
			change: func(h *fakeHost) { delete(h.files, "sys/module/nvidia_peermem/version") },
		},
		{
			topic: topicGPUDirect, outcome: result.Unchecked, want: "DMA-BUF",
			change: func(h *fakeHost) {
				delete(h.files, "sys/module/nvidia_peermem/version")
				h.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64")
			},
		},
	})
}
