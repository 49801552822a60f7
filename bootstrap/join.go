package bootstrap

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/transport/start"
)

// JoinOptions adds to what the launcher says. The zero value is enough under mpirun, torchrun and srun.
type JoinOptions struct {
	// TCP joins over TCP even if there is MPI, or if the launcher's worker is this process's parent. It also lets the
	// variables of a Kubernetes pod be used, with one rank for each pod.
	TCP bool
	// Coordinator is where rank 0 runs, as HOST or HOST:PORT. It requires a secret.
	Coordinator string
	// Rank and Size place this process in a job that has no launcher. Rank counts only if Size is set.
	Rank, Size int
	// Secret is shared by the job's processes, and has at least 16 characters. The default is NCCLRUN_TOKEN.
	// With neither, the job's key comes from its identity, which keeps jobs apart but not other users out.
	Secret string
	// Timeout is how long to wait over TCP for the other processes to come. The default is a minute.
	Timeout time.Duration
}

// Join is [Init] for any launcher. It uses MPI under mpirun, and TCP under torchrun or an srun that has no PMI.
// Over TCP it needs no MPI library and no build tag. With no launcher it gives a world of one process.
//
// If a launcher started several processes, and this one cannot tell that all of them will call Join, it fails rather
// than run alone. So it is in a pod, or in a program that a launcher's worker started, unless options.TCP is set.
func Join(ctx context.Context, options JoinOptions) (*World, error) {
	o := start.DefaultOptions()
	o.Coordinator = options.Coordinator
	o.Token = options.Secret
	o.JoinTimeout = cmp.Or(options.Timeout, o.JoinTimeout)
	if options.TCP {
		o.Bootstrap = start.TCP
	}
	if options.Size != 0 {
		o.NodeRank = options.Rank
		o.Nodes = options.Size
	}

	plan, err := start.Resolve(o)
	if err != nil {
		return nil, fmt.Errorf("joining the job: %w", err)
	}
	if plan.Unjoined != "" {
		return nil, fmt.Errorf("%s started other processes, which may not all call Join: "+
			"set JoinOptions.TCP if they do, or call Init to run alone", plan.Unjoined)
	}
	return startWorld(ctx, plan)
}
