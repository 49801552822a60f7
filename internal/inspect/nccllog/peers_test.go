package nccllog

import (
	"fmt"
	"net/netip"
	"sync"
	"testing"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

// peersOfThreeHosts gives the last rank's Peers in a job with two ranks on each of three hosts. Each host has two
// addresses of its own, and one that all have.
func peersOfThreeHosts(t *testing.T) *Peers {
	const size = 6
	network := memory.NewNetwork(size)
	peers := make([]*Peers, size)

	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() {
			number := rank / 2
			local := []netip.Addr{
				netip.MustParseAddr(fmt.Sprint("10.0.0.", number)),
				netip.MustParseAddr(fmt.Sprint("fe80::", number+1)),
				netip.MustParseAddr("172.17.0.1"),
			}

			host := hosthash.Host{Name: fmt.Sprint("node", number)}
			world, err := bootstrap.Over(t.Context(), network.Transport(rank), host)
			if err == nil {
				peers[rank], err = ExchangeAddresses(t.Context(), world, local)
			}
			if err != nil {
				t.Errorf("rank %d: %v", rank, err)
			}
		})
	}
	running.Wait()
	return peers[size-1]
}

func TestAddressesBecomeHosts(t *testing.T) {
	peers := peersOfThreeHosts(t)
	wantByText := map[string]string{
		"peer 10.0.0.2<4711> with":       "peer node2 (10.0.0.2<4711>) with",
		"on 10.0.0.1.":                   "on node1 (10.0.0.1).",
		"to fe80::1%ib0<9> failed":       "to node0 (fe80::1%ib0<9>) failed",
		"remoteGids ::ffff:10.0.0.1 hca": "remoteGids node1 (::ffff:10.0.0.1) hca",
		"10.0.0.21<1> 172.17.0.1<1>":     "10.0.0.21<1> 172.17.0.1<1>",
		"init.cc:12 NCCL 2.28.3":         "init.cc:12 NCCL 2.28.3",
	}
	for text, want := range wantByText {
		if got := peers.Name(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
