package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// iterations is the value of -n, with the flags that go with -n auto.
type iterations struct {
	count     int
	isAuto    bool
	precision percent
	budget    seconds
}

func (n *iterations) Set(text string) error {
	n.isAuto = text == plan.Auto
	if n.isAuto {
		n.count = plan.Default().Timing.Iters
		return nil
	}
	count, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		return errors.New("give a whole number, or auto")
	}
	n.count = int(count)
	return nil
}

func (n *iterations) String() string {
	if n.isAuto {
		return plan.Auto
	}
	return strconv.Itoa(n.count)
}

func (*iterations) Type() string { return "int|auto" }

func (n *iterations) define(f *pflag.FlagSet) {
	f.VarP(n, "iters", "n", "timed iterations at each size; auto takes as many as --precision needs")
	f.Var(&n.precision, "precision", "with -n auto: time each row until its mean is known to within this")
	f.Var(&n.budget, "time-budget", "with -n auto: the time that rows share for more than 8 loops; otherwise 1s, "+
		"and at most 80ms for a row")
	f.Lookup("time-budget").DefValue = ""
}

// apply enters the flags in a plan's timing.
func (n *iterations) apply(f *pflag.FlagSet, timing *plan.Timing) error {
	timing.Iters = n.count
	switch {
	case f.Changed("time-budget") && n.budget == 0:
		return errors.New("give a --time-budget above 0")
	case n.isAuto:
		timing.Precision = float64(n.precision)
		timing.Budget = time.Duration(n.budget)
	case f.Changed("precision") || f.Changed("time-budget"):
		return errors.New("--precision and --time-budget apply to -n auto: add it")
	}
	return nil
}
