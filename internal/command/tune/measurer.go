package tune

import (
	"context"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// measurer is what a search needs in order to measure one collective. Every process gets the same answers.
// The tuner implements it with NCCL, and the tests with a model.
type measurer interface {
	// usable reports whether a choice takes effect at a size, and gives right results there.
	usable(choice plugin.Choice, bytes int64) (bool, error)
	// timeUS gives the microseconds that one operation takes. The zero choice is the default: that of
	// the tuner which ours would replace, or else NCCL's.
	timeUS(choice plugin.Choice, bytes int64) (float64, error)
	outOfTime() (bool, error)
}

// force has the plugin apply a choice to the current collective, at every size.
func (t *tuner) force(choice plugin.Choice) error {
	table := plugin.Table{Nodes: t.table.Nodes, Ranks: t.table.Ranks}
	isDefault := choice == plugin.Choice{}
	t.plugin.FollowOther(isDefault)
	if !isDefault && choice != untuned {
		table.Rules = []plugin.Rule{{Collective: t.series.Collective, MaxBytes: t.Capacity, Choice: choice}}
	}
	return t.plugin.Use(table)
}

func (t *tuner) usable(choice plugin.Choice, bytes int64) (bool, error) {
	if err := t.force(choice); err != nil {
		return false, err
	}
	right, err := t.verify(t.series.At(bytes), choice.String())
	if err != nil || !right {
		return false, err
	}
	ignored, err := exchange.Any(context.Background(), t.Job.World, !t.plugin.Last().Applied)
	return !ignored, err
}

// verify reports whether a case gives right results. Wrong data is no error here: it becomes a finding that names the
// setting in force, and the search goes on.
func (t *tuner) verify(c plan.Case, setting string) (bool, error) {
	err := t.VerifyAll(context.Background(), t.meter, c)
	if exit.CodeOf(err) == exit.BadVerdict {
		t.Job.AddFinding(result.Blame(nil, "wrong_data", fmt.Sprintf("with %s, %v", setting, err)))
		return false, nil
	}
	return err == nil, err
}

func (t *tuner) timeUS(choice plugin.Choice, bytes int64) (float64, error) {
	if err := t.force(choice); err != nil {
		return 0, err
	}
	us, err := t.meter.Slowest(context.Background(), t.series.At(bytes))
	return max(us, 1e-3), err // Callers divide by it.
}

// outOfTime reports whether the deadline has passed on any rank.
func (t *tuner) outOfTime() (bool, error) {
	late, err := exchange.Any(context.Background(), t.Job.World, time.Now().After(t.deadline))
	t.cutShort = t.cutShort || late
	return late, err
}
