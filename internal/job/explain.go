package job

import (
	"context"
	"net/netip"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/inspect/nccllog"
)

// NCCLLog is the captured log of NCCL. It is nil where NCCL logs as the user chose.
func (j *Job) NCCLLog() *nccllog.Log { return j.ncclLog }

// Explain adds to an error of NCCL the warnings that led to it.
func (j *Job) Explain(err error) error { return j.ncclLog.Explain(err, j.peers.Load()) }

// ExchangeAddresses is called by every process before NCCL starts, so that errors can name the host behind an address.
func (j *Job) ExchangeAddresses() error {
	peers, err := nccllog.ExchangeAddresses(context.Background(), j.World, j.Addresses())
	j.peers.Store(peers)
	return err
}

// Addresses lists those that NCCL will use on this host.
func (j *Job) Addresses() []netip.Addr {
	interfaces, _ := ncclenv.LocalInterfaces() // Without them, errors show this host's addresses as they are.
	var addresses []netip.Addr
	for _, chosen := range j.settings.SocketInterfaces(interfaces) {
		for _, prefix := range chosen.Addresses {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}
