package hint

import (
	"strings"
	"testing"
)

func TestHints(t *testing.T) {
	cases := []struct{ warning, want string }{
		{warning: "Error: failed to extend /dev/shm/nccl-AbC to 9637892 bytes", want: "--shm-size"},
		{
			warning: "Error while creating shared memory segment /dev/shm/nccl-x (size 9), " +
				"error: No space left on device",
			want: "--shm-size",
		},
		{warning: "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory", want: "ulimit -l"},
		{warning: "Call to ibv_create_cq failed with error Cannot allocate memory", want: "ulimit -l"},
		{warning: "NET/IB : No IP interface found.", want: "NCCL_SOCKET_IFNAME"},
		{warning: "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 60", want: "same GPU"},
		{warning: "Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'", want: "too old"},
		{warning: "Cuda failure 802 'system not yet initialized'", want: "nvidia-fabricmanager"},
		{
			warning: "NET/IB : Got completion from peer 10.0.0.2<5> with error 12, opcode 0, len 0, vendor err 129",
			want:    "retries",
		},
		{
			warning: "NET/IB: Got completion from peer 10.0.0.2<5> with status=12 opcode=0 len=0 vendor err 129",
			want:    "retries",
		},
		{
			warning: "NET/IB: Got completion from peer 10.0.0.2<5> " +
				"with status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND",
			want: "retries",
		},
		{warning: "socketPollConnect: connect to 10.0.0.2<5> returned No route to host", want: "firewall"},
		{warning: "socketProgress: Connection closed by remote peer n2<5>", want: "failed first"},
		{warning: "NET/Socket : peer n2<5> message truncated : receiving 9 bytes instead of 4.", want: "NCCL_PROTO"},
		{warning: "Message truncated : received 9 bytes instead of 4", want: "same release"},
	}
	for _, c := range cases {
		if got := For(c.warning); !strings.Contains(got, c.want) {
			t.Errorf("%s: got the hint %q, want one with %q", c.warning, got, c.want)
		}
	}
}

func TestSimilarWarningsGetNoHint(t *testing.T) {
	warnings := []string{
		"NET/IB: Got completion from peer 10.0.0.2<5> with status=5 opcode=0 len=12 vendor err 249",
		"Call to ibv_reg_mr failed with error Bad address",
		"Cuda failure 2 'out of memory'",
	}
	for _, warning := range warnings {
		if got := For(warning); got != "" {
			t.Errorf("%s: got the hint %q, want none", warning, got)
		}
	}
}
