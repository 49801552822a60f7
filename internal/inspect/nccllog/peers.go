package nccllog

import (
	"bytes"
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/hosthash"
)

// World is the processes of a job.
type World interface {
	LocalRank() int
	LocalSize() int
	Host(rank int) hosthash.Host
	AllGather(ctx context.Context, mine []byte) ([][]byte, error)
}

// Peers knows which host of the job has each address. A nil one knows none.
type Peers struct {
	world     World
	addresses [][]byte // by rank, searched only when something has gone wrong
}

const (
	addressBytes = 16
	// maxPerRank keeps one host with very many interfaces from widening every rank's part of the exchange.
	maxPerRank = 16
)

// ExchangeAddresses is called by every rank, with the addresses that NCCL will use on its host. It cannot wait until they are
// needed, as by then their host may be dead. A host's ranks share out its addresses, so each is sent once.
func ExchangeAddresses(ctx context.Context, world World, local []netip.Addr) (*Peers, error) {
	var mine []byte
	for i := world.LocalRank(); i < min(len(local), maxPerRank*world.LocalSize()); i += world.LocalSize() {
		address := local[i].As16()
		mine = append(mine, address[:]...)
	}
	all, err := world.AllGather(ctx, mine)
	return &Peers{world, all}, err
}

// Host is the name of the one host that has an address, or "": loopback and container bridges are alike on many.
func (p *Peers) Host(address string) string {
	parsed, err := netip.ParseAddr(address)
	if p == nil || err != nil {
		return ""
	}
	wanted, name := parsed.As16(), ""
	for rank, addresses := range p.addresses {
		for theirs := range slices.Chunk(addresses, addressBytes) {
			if !bytes.Equal(theirs, wanted[:]) {
				continue
			}
			if name != "" {
				return ""
			}
			name = p.world.Host(rank).ShortName()
		}
	}
	return name
}

// NCCL writes 10.0.0.2<4711> or fe80::1%ib0<4711>, at times with no port.
var addressLike = regexp.MustCompile(`[\w:.]*[:.][\w:.]*\w(%[\w.-]*\w)?(<\d+>)?`)

// Name puts the host before each address of the job in text.
func (p *Peers) Name(text string) string {
	return addressLike.ReplaceAllStringFunc(text, func(found string) string {
		address, _, _ := strings.Cut(found, "<")
		if host := p.Host(address); host != "" {
			return host + " (" + found + ")"
		}
		return found
	})
}
