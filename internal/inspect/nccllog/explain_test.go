package nccllog

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/model/exit"
)

func TestHints(t *testing.T) {
	for warning, want := range map[string]string{
		"Error: failed to extend /dev/shm/nccl-AbC to 9637892 bytes":                                           "--shm-size",
		"Error while creating shared memory segment /dev/shm/nccl-x (size 9), error: No space left on device":  "--shm-size",
		"Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory":                                    "ulimit -l",
		"Call to ibv_create_cq failed with error Cannot allocate memory":                                       "ulimit -l",
		"NET/IB : No IP interface found.":                                                                      "NCCL_SOCKET_IFNAME",
		"Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 60":                                    "same GPU",
		"Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'":                          "too old",
		"Cuda failure 802 'system not yet initialized'":                                                        "nvidia-fabricmanager",
		"NET/IB : Got completion from peer 10.0.0.2<5> with error 12, opcode 0, len 0, vendor err 129":         "retries",
		"NET/IB: Got completion from peer 10.0.0.2<5> with status=12 opcode=0 len=0 vendor err 129":            "retries",
		"NET/IB: Got completion from peer 10.0.0.2<5> with status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND": "retries",
		"socketPollConnect: connect to 10.0.0.2<5> returned No route to host":                                  "firewall",
		"socketProgress: Connection closed by remote peer n2<5>":                                               "failed first",

		"NET/IB: Got completion from peer 10.0.0.2<5> with status=5 opcode=0 len=12 vendor err 249": "",
		"Call to ibv_reg_mr failed with error Bad address":                                          "",
		"Cuda failure 2 'out of memory'":                                                            "",
	} {
		if got := hintFor(warning); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%s: got hint %q, want one with %q", warning, got, want)
		}
	}
}

// twoPerHost is one rank of a job with two on each host. It collects what all send in sent.
type twoPerHost struct {
	rank int
	sent [][]byte
}

func (w twoPerHost) LocalRank() int { return w.rank % 2 }
func (w twoPerHost) LocalSize() int { return 2 }
func (w twoPerHost) Host(rank int) hosthash.Host {
	return hosthash.Host{Name: fmt.Sprint("node", rank/2)}
}

func (w twoPerHost) AllGather(_ context.Context, mine []byte) ([][]byte, error) {
	w.sent[w.rank] = mine
	return w.sent, nil
}

func TestAddressesBecomeHosts(t *testing.T) {
	var peers *Peers
	sent := make([][]byte, 6)
	for rank := range sent {
		var local []netip.Addr
		for _, address := range []string{fmt.Sprint("10.0.0.", rank/2), fmt.Sprint("fe80::", rank/2+1), "172.17.0.1"} {
			local = append(local, netip.MustParseAddr(address))
		}
		peers, _ = ExchangeAddresses(t.Context(), twoPerHost{rank, sent}, local)
	}
	for text, want := range map[string]string{
		"peer 10.0.0.2<4711> with":       "peer node2 (10.0.0.2<4711>) with",
		"on 10.0.0.1.":                   "on node1 (10.0.0.1).",
		"to fe80::1%ib0<9> failed":       "to node0 (fe80::1%ib0<9>) failed",
		"remoteGids ::ffff:10.0.0.1 hca": "remoteGids node1 (::ffff:10.0.0.1) hca",
		"10.0.0.21<1> 172.17.0.1<1>":     "10.0.0.21<1> 172.17.0.1<1>",
		"init.cc:12 NCCL 2.28.3":         "init.cc:12 NCCL 2.28.3",
	} {
		if got := peers.Name(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestExplainKeepsTheErrorAndSaysNothingTwice(t *testing.T) {
	cause := exit.Errorf(exit.NCCL, "ncclCommInitRank: invalid usage: last")
	err := (&Log{warnings: []string{"Duplicate GPU detected.", "last"}}).Explain(cause, nil)
	const want = "ncclCommInitRank: invalid usage: last. NCCL warned: Duplicate GPU detected. Two ranks have the same GPU"
	if !strings.HasPrefix(err.Error(), want) || !errors.Is(err, cause) || exit.CodeOf(err) != exit.NCCL {
		t.Errorf("got %v", err)
	}
	other := errors.New("disk full")
	if got := (&Log{warnings: []string{"old news"}}).Explain(other, nil); got.Error() != "disk full" {
		t.Errorf("got %v", got)
	}
}
