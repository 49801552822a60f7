package cli

import "github.com/ncclrun/ncclrun/internal/command"

// gateFlags adds the flags that say what a run must reach. Two of them mean different things in each subcommand.
func (in *invocation) gateFlags(gate *command.Gate, minBusBWUsage, toleranceUsage string) {
	in.flags.Var((*rate)(&gate.MinBusBW), "min-busbw", minBusBWUsage)
	in.flags.StringVar(&gate.BaselinePath, "baseline", "",
		"fail if slower than the run in this `file`, of ncclrun or nccl-tests")
	in.flags.Var((*percent)(&gate.Tolerance), "tolerance", toleranceUsage)
	in.allowDifferentFlag(&gate.AllowDifferent)
}

func (in *invocation) allowDifferentFlag(allow *bool) {
	in.flags.BoolVar(allow, "allow-different", false, "compare runs that differ in their number of ranks or back end")
}

// readBaseline reads the file that --baseline names. Only rank 0 does, so other hosts need not have it.
func (in *invocation) readBaseline(gate *command.Gate) error {
	gate.WantsBaseline = gate.BaselinePath != ""
	gate.BlankBaseline = gate.BaselinePath == "" && in.flags.Changed("baseline")
	if gate.BaselinePath == "" || in.config.Start.Launch().Rank != 0 {
		return nil
	}
	if err := gate.LoadBaseline(); err != nil {
		return inputError{err}
	}
	return nil
}
