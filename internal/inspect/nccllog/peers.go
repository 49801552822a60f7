package nccllog

import (
	"context"
	"net/netip"
	"regexp"
	"strings"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// World is the processes of a job and their hosts. A *bootstrap.World is one.
type World interface {
	exchange.Team
	LocalRank() int
	LocalSize() int
	Host(rank int) hosthash.Host
}

// Peers knows which host of the job has each address. A nil Peers knows none.
type Peers struct {
	hostOf func(rank int) hosthash.Host
	// addresses are by the rank that sent them. They have no index, as they are searched only after a failure.
	addresses [][]netip.Addr
}

// maxAddressesPerRank keeps one host with very many interfaces from widening every rank's part of the exchange.
const maxAddressesPerRank = 16

// ExchangeAddresses is called by every rank, with the addresses that NCCL will use on its host. It cannot wait until
// they are needed, because by then their host may be dead.
func ExchangeAddresses(ctx context.Context, world World, local []netip.Addr) (*Peers, error) {
	// The ranks of a host take its addresses in turn, so that each is sent once.
	var mine []netip.Addr
	for i := world.LocalRank(); i < len(local) && len(mine) < maxAddressesPerRank; i += world.LocalSize() {
		mine = append(mine, local[i])
	}

	all, err := exchange.AllGather(ctx, world, mine)
	return NewPeers(world.Host, all), err
}

// NewPeers takes the addresses by rank. Each address of a host must be under only one of its ranks.
func NewPeers(hostOf func(rank int) hosthash.Host, addresses [][]netip.Addr) *Peers {
	return &Peers{hostOf: hostOf, addresses: addresses}
}

// Host is the name of the one host that has an address. It is "" if none has it, or if several do, as with loopback and
// the bridges of containers.
func (p *Peers) Host(address string) string {
	wanted, err := netip.ParseAddr(address)
	if p == nil || err != nil {
		return ""
	}

	var owners []int
	for rank, addresses := range p.addresses {
		for _, theirs := range addresses {
			// In 16 bytes there is no zone, and an IPv4 address is the same as its mapping to IPv6.
			if theirs.As16() == wanted.As16() {
				owners = append(owners, rank)
			}
		}
	}
	if len(owners) != 1 {
		return ""
	}
	return p.hostOf(owners[0]).ShortName()
}

// addressLike matches what may be an address. NCCL writes 10.0.0.2<4711> or fe80::1%ib0<4711>, at times with no port.
var addressLike = regexp.MustCompile(`[\w:.]*[:.][\w:.]*\w(%[\w.-]*\w)?(<\d+>)?`)

// Name puts the host's name before each address of the job in text.
func (p *Peers) Name(text string) string {
	return addressLike.ReplaceAllStringFunc(text, func(found string) string {
		address, _, _ := strings.Cut(found, "<")
		if host := p.Host(address); host != "" {
			return host + " (" + found + ")"
		}
		return found
	})
}
