package cli

import (
	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/prometheus"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
)

const prometheusUsage = "write a `file` for node-exporter's textfile collector"

// gate is the flags that say what a run must reach.
type gate struct {
	comparison.Gate
	path string
}

func (g *gate) flags(in *invocation, floor, tolerance string) {
	in.flags.Var((*rate)(&g.MinBusBW), "min-busbw", floor)
	in.flags.StringVar(&g.path, "baseline", "", "fail if slower than the run in this `file`, of ncclrun or nccl-tests")
	in.flags.Var((*percent)(&g.Tolerance), "tolerance", tolerance)
	in.outputFlag("prometheus", "", prometheusUsage, prometheus.Write)
}

// load reads the baseline on rank 0 alone: other hosts need not have the file.
func (g *gate) load(in *invocation) error {
	if g.path == "" || bootstrap.Launched().Rank != 0 {
		return nil
	}
	if err := in.spareInputs([]string{g.path}); err != nil {
		return err
	}
	file, err := runfile.Load(g.path)
	if err != nil {
		return fileError{err}
	}
	g.Baseline = &file
	return nil
}
