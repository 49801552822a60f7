package cli

import (
	"errors"
	"time"

	"github.com/ncclrun/ncclrun/internal/command"
	"github.com/ncclrun/ncclrun/internal/command/check"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/inspect/topology"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func checkCommand() subcommand {
	return subcommand{
		name:    "check",
		summary: "name the slow or failing GPU, host or link, in one launch",
		about: "It runs the doctor, then tries each GPU, host, NIC and NVLink domain, pairs of hosts inside and " +
			"across switches, and everyone. It tests every GPU that it is given, whether it starts once on a host " +
			"or once for each GPU.",
		examples: []string{
			"srun --mpi=pmix ncclrun check --exclude-file bad-hosts",
			"mpirun -np 16 ncclrun check --min-busbw 40 --json check.json",
			"srun ncclrun check --topology /etc/slurm/topology.conf --oversubscription 2:1",
		},
		common: []string{"expect", "json"},
		define: defineCheck,
	}
}

func defineCheck(in *invocation) prepareFunc {
	options := check.Options{Level: check.Default}
	var gate command.Gate
	gate.Tolerance = 0.15
	in.config.OutlivesLosses = true
	in.config.JudgesHosts = true
	in.plan.Sweep = plan.Sweep{Min: 8, Max: 128 << 20, Factor: 2}

	in.flags.Var(oneOf(&options.Level, check.Quick, check.Default, check.Deep), "level",
		"the `level`: quick for the start of every job, default, or deep for minutes of load and all pairs")
	var load seconds
	in.flags.Var(&load, "load", "keep all GPUs under full load for this long, in place of the level's 0, 3s or 5m")
	in.flags.Lookup("load").DefValue = ""
	in.expectFlag()
	in.sizeFlags("the size for latency", "the size for bandwidth")
	in.flags.BoolVar(&options.AllPairs, "all-pairs", false, "try every pair of hosts, to find single bad paths")
	in.flags.StringVar(&options.TopologyPath, "topology", "",
		"read the switches from this `file`: SLURM's topology.conf or .yaml, the output of ibnetdiscover or of "+
			"kubectl get nodes -o json, or lines of a host and its switches; otherwise SLURM_TOPOLOGY_ADDR")
	in.flags.Var((*ratio)(&options.Oversubscription), "oversubscription",
		"fail if the uplinks are oversubscribed by more than this, such as 2 or 2:1")
	in.gateFlags(&gate, "the least bus bandwidth that passes on each rail",
		"how far below what the good hosts reach, or the baseline, still passes")
	in.prometheusFlag()
	in.hostFileFlags()
	in.outputFlag("csv", "", "write every score to this `file`", records.CSV)
	in.shareFlag()
	in.commonFlags()

	return func(operands []string) (runFunc, error) {
		options.SizeIsGiven = in.flags.Changed("maxbytes")
		if in.flags.Changed("load") {
			options.Load = new(time.Duration(load))
		}
		in.fitDefaultSizes()
		if in.plan.Sweep.Max < 4 {
			return nil, errors.New("-e must hold a float: give at least 4")
		}
		if err := noOperands(operands); err != nil {
			return nil, err
		}
		if err := in.plan.Validate(); err != nil {
			return nil, err
		}
		if err := in.readTopology(&options); err != nil {
			return nil, err
		}
		if gate.BaselinePath != "" {
			options.ReadBaseline = func() (runfile.File, error) { return runfile.Load(gate.BaselinePath) }
		}
		if !in.leavesToRanks(gate.BaselinePath) {
			if err := in.readBaseline(&gate); err != nil {
				return nil, err
			}
		}

		options.Gate = gate.Gate
		if err := check.Configure(&in.config, in.plan, &options); err != nil {
			return nil, err
		}
		return func(j *job.Job) error { return check.Run(j, in.plan, &options, in.table) }, nil
	}
}

// readTopology reads the file that --topology names. Only rank 0 does, so other hosts need not have it.
func (in *invocation) readTopology(options *check.Options) (err error) {
	if options.TopologyPath == "" || in.config.Start.Launch().Rank != 0 || in.leavesToRanks(options.TopologyPath) {
		return nil
	}
	options.Topology, err = topology.Read(options.TopologyPath)
	if err != nil && !errors.Is(err, topology.ErrMalformed) {
		return inputError{err}
	}
	return err
}
