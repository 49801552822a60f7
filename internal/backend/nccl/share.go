package nccl

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/environ"
)

// Ranks that share a GPU spin for each other, so all their kernels must fit on it at once.
const crowd, crowdedCTAs = 3, 8

// The variables that sharing a GPU may need.
const (
	queuesVariable    = "CUDA_DEVICE_MAX_CONNECTIONS"
	multiRankVariable = "NCCL_MULTI_RANK_GPU_ENABLE"
	hostIDVariable    = "NCCL_HOSTID"
	interfaceVariable = "NCCL_SOCKET_IFNAME"
)

// PrepareEnvironment readies the process for Open, and gives the variables that the caller must set. Both must happen
// before MPI and CUDA start their threads. Unless devices.Share is set, it does nothing.
//
// What NCCL must be told depends on whether the GPUs turn out to be too few. So its variables are only reserved here,
// and Open gives them their values.
func PrepareEnvironment(devices plan.Devices) map[string]string {
	variables := map[string]string{}
	if !devices.Share {
		return variables
	}
	for _, name := range []string{multiRankVariable, hostIDVariable, interfaceVariable} {
		environ.Reserve(name)
	}

	// Ranks of one process on one GPU wait for each other, so their streams must not share a hardware queue.
	// CUDA has 8 of those, and 2 under MPS.
	if _, chosen := os.LookupEnv(queuesVariable); !chosen && devices.PerProcess() > 1 {
		variables[queuesVariable] = "32"
	}
	return variables
}

// sharing is how ranks lie on the GPUs.
type sharing struct {
	process   int
	shared    bool // one of this process's GPUs holds several ranks
	inProcess bool // and two of those are its own
	oneHost   bool
}

// share lets NCCL accept several ranks on a GPU. It must come before NCCL reads its environment.
func (b *Backend) share(ctx context.Context, world backend.Team, devices plan.Devices) error {
	s := sharing{process: world.Rank(), oneHost: true}
	sharers, seen := 1, map[int]bool{}
	for _, d := range b.devices {
		index := d.gpu.Info().Index
		sharers, s.inProcess, seen[index] = max(sharers, d.gpu.Sharers()), s.inProcess || seen[index], true
	}
	s.shared = sharers > 1
	host, _ := hosthash.Local() // choosing the GPUs has read it already
	place := fmt.Sprint(host)
	all, err := world.AllGather(ctx, append(binary.LittleEndian.AppendUint32(nil, uint32(sharers)), place...))
	if err != nil {
		return err
	}
	for _, other := range all {
		b.mostSharers = max(b.mostSharers, int(binary.LittleEndian.Uint32(other)))
		s.oneHost = s.oneHost && string(other[4:]) == place
	}
	if s.inProcess && devices.NullStream {
		return exit.Errorf(exit.Unsupported, "ranks of one process on one GPU would wait for each other on the null stream: leave out -y")
	}
	if b.mostSharers == 1 {
		return nil
	}
	variables, err := s.variables(b.library.Version)
	for name, value := range variables {
		if err == nil && !ncclenv.SetForAnyVersion(ncclenv.Local(), name) {
			err = environ.Set(name, value)
		}
	}
	return err
}

// variables are the settings for a job in which some GPU is shared. Older releases refuse that unless they take the
// ranks for separate hosts, which then talk over the network.
func (s sharing) variables(version collectives.Version) (map[string]string, error) {
	if version >= hasRanksSharing {
		return map[string]string{multiRankVariable: "1"}, nil
	}
	if s.inProcess {
		return nil, version.Require("sharing a GPU among the ranks of one process", hasRanksSharing)
	}
	variables := map[string]string{}
	if s.shared {
		variables[hostIDVariable] = fmt.Sprint("ncclrun-", s.process)
	}
	if s.oneHost {
		variables[interfaceVariable] = "lo"
	}
	return variables, nil
}
