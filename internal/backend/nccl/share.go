package nccl

import (
	"context"
	"fmt"
	"os"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/environ"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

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

// sharing is how the job's ranks lie on the GPUs, as one process sees it.
type sharing struct {
	process   int  // this process's rank in the world
	shared    bool // one of this process's GPUs holds several ranks
	inProcess bool // this process itself has two ranks on one GPU
	oneHost   bool // the whole job runs on one host
}

// allowSharing lets NCCL accept several ranks on a GPU, if any GPU of the job has that. Every process calls it, before
// NCCL reads its environment.
func (b *Backend) allowSharing(ctx context.Context, devices plan.Devices) error {
	s, err := b.learnSharing(ctx)
	if err != nil {
		return err
	}
	if s.inProcess && devices.NullStream {
		return exit.Errorf(exit.Unsupported,
			"ranks of one process on one GPU would wait for each other on the null stream: leave out -y")
	}
	return b.applySharing(s)
}

// applySharing gives NCCL the settings that it needs, unless no GPU of the job is shared.
func (b *Backend) applySharing(s sharing) error {
	if b.mostSharers == 1 {
		return nil
	}

	variables, err := s.variables(b.library.Version)
	if err != nil {
		return err
	}
	return setUnlessChosen(variables, ncclenv.Local())
}

// placement is what each process tells the others of where it runs.
type placement struct {
	Host hosthash.Host
	// Sharers is the number of ranks on the most crowded of its GPUs.
	Sharers int
}

// learnSharing asks every process where it runs and how crowded its GPUs are. It also sets b.mostSharers.
func (b *Backend) learnSharing(ctx context.Context) (sharing, error) {
	s := sharing{process: b.world.Rank(), oneHost: true}
	sharers := 1
	used := map[int]bool{}
	for _, d := range b.devices {
		sharers = max(sharers, d.gpu.Sharers())
		index := d.gpu.Info().Index
		s.inProcess = s.inProcess || used[index]
		used[index] = true
	}
	s.shared = sharers > 1

	host, _ := hosthash.Local() // Choosing the GPUs has read it without error.
	all, err := exchange.AllGather(ctx, b.world, placement{Host: host, Sharers: sharers})
	if err != nil {
		return sharing{}, err
	}
	for _, other := range all {
		b.mostSharers = max(b.mostSharers, other.Sharers)
		s.oneHost = s.oneHost && other.Host == host
	}
	return s, nil
}

// variables gives NCCL's settings for a job in which some GPU is shared. Older releases refuse such a job unless they
// take the ranks for separate hosts, which then talk over the network.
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

// setUnlessChosen sets reserved variables, but for those that the user has set in the environment or in a file.
// What it sets never shows in sources, which come from Go's copy of the environment.
func setUnlessChosen(variables map[string]string, sources ncclenv.Sources) error {
	for name, value := range variables {
		if ncclenv.SetForAnyVersion(sources, name) {
			continue
		}
		if err := environ.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}
