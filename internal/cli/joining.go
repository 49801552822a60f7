package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/transport/mpi"
	"github.com/ncclrun/ncclrun/internal/transport/perhost"
	"github.com/ncclrun/ncclrun/internal/transport/start"
)

// joinTimeoutAfterRefusal is short, because a user who mistyped a command may have started it on this host alone.
const joinTimeoutAfterRefusal = 5 * time.Second

// joinFlagNames lists the flags that joinFlags adds. They may differ between hosts.
func joinFlagNames() []string {
	return []string{
		"bootstrap", "mpi-lib", "hosts", "coordinator", "node-rank", "nodes", "per-host", "token-file", "join-timeout",
	}
}

// joinFlags adds the flags that say how the processes of a job meet.
func (in *invocation) joinFlags() {
	o := &in.joining
	in.flags.Var(oneOf(&o.Bootstrap, start.Auto, start.MPI, start.TCP, start.None), "bootstrap",
		"the `way` that ranks meet: auto, mpi, tcp, or none to run alone")
	in.flags.StringVar(&in.mpiLibrary, "mpi-lib", "",
		"the `path` of libmpi or its install; otherwise NCCLRUN_MPI_LIB, then the one that fits the launcher")
	in.flags.StringVar(&o.Hosts, "hosts", "",
		"with no launcher: the `list` of hosts that all run this line, such as gpu[01-64], or @FILE")
	in.flags.StringVar(&o.Coordinator, "coordinator", "", "over TCP: the first host's `address`, as HOST or HOST:PORT")
	in.flags.IntVar(&o.NodeRank, "node-rank", o.NodeRank,
		"over TCP: this host's `index`, from 0; -1 takes it from --hosts or the pod")
	in.flags.IntVar(&o.Nodes, "nodes", 0, "over TCP: the `number` of hosts")
	in.flags.IntVar(&o.PerHost, "per-host", 0,
		"over TCP: the `number` of processes to start on each host; otherwise one for each GPU")
	in.flags.StringVar(&o.TokenFile, "token-file", "",
		"over TCP: the `file` with the job's secret; otherwise "+start.TokenVariable)
	in.flags.Var((*seconds)(&o.JoinTimeout), "join-timeout",
		"over TCP: wait this many `seconds` for every host to come")
}

// planStart decides how this process joins its job. It gives several plans if it is to start this host's ranks.
// parsed says that the command line was read without an error.
func (in *invocation) planStart(parsed bool) ([]start.Plan, error) {
	if in.config.Alone {
		return []start.Plan{{}}, nil
	}
	if in.mpiLibrary != "" {
		mpi.UseLibrary(in.mpiLibrary)
	}
	if perhost.IsChild() {
		own, err := perhost.ChildPlan()
		return []start.Plan{own}, err
	}

	in.joining.Version = in.config.Version
	own, err := start.Resolve(in.joining)
	if own.Way == start.OverMPIOrTCP && in.mpiLibrary != "" { // A user who names a library wants to know if it fails.
		own.Way = start.OverMPI
	}
	switch {
	case own.OncePerHost:
		return own.Ranks(in.processesPerHost()), nil
	case err != nil || !parsed:
		return []start.Plan{own}, err
	}
	return in.planPerGPU(own), nil
}

// processesPerHost is at least 1, so that a host with no GPU still takes part and says so.
func (in *invocation) processesPerHost() int {
	devices := in.plan.Devices
	switch {
	case in.joining.PerHost > 0:
		return in.joining.PerHost
	case devices.Backend == plan.Host, in.usesNoGPU:
		return 1
	}
	return max(1, in.countGPUs(in.config.Timeout, false).Count/max(1, devices.PerProcess()))
}

// countGPUs gives none if the driver does not answer within the limit.
func (in *invocation) countGPUs(limit time.Duration, withUUIDs bool) perhost.GPUs {
	gpus, err := perhost.CountGPUs(limit, withUUIDs)
	if err != nil {
		log := in.logger()
		log.Error().Msgf("counting this host's GPUs: %v; starting one process", err)
	}
	return gpus
}

// sendCount is all that the child process of perhost.CountGPUs does. It gives the exit code.
func sendCount(stderr io.Writer) int {
	gpus, _ := gpu.Count() // The rank meets the same error, and reports it.
	uuids := func() []string {
		visible, _ := nccl.VisibleGPUs() // The rank reports this error too.
		return visible
	}
	if err := perhost.SendCount(gpus, uuids); err != nil {
		fmt.Fprintln(stderr, err)
		return int(exit.Usage)
	}
	return int(exit.OK)
}
