package tune

import (
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/inspect/hostcheck"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// untuned is NCCL's choice with no tuner at all. It differs from the default only where there is another tuner.
var untuned = plugin.Choice{Algorithm: "untuned"}

// adoptOtherTuner makes the default that of the tuner which NCCL would load in place of ours, if there is one.
// It comes before the first communicator.
func (t *tuner) adoptOtherTuner() error {
	found := hostcheck.FindPlugins(t.Job.Snapshot().Software).Tuner
	var err error
	if found.Path != "" {
		var adopted bool
		if adopted, err = t.plugin.Adopt(found.Path, found.Interface); adopted {
			t.otherTuner = found.Path
		}
	}
	if err := t.Job.Agree(err); err != nil {
		return err
	}

	// Ranks that followed different tuners would hang.
	anyHasOne, err := exchange.Any(context.Background(), t.Job.World, t.otherTuner != "")
	if err != nil {
		return err
	}
	if anyHasOne && t.otherTuner == "" {
		err = exit.Errorf(exit.Unsupported, "NCCL finds a tuner for other ranks, but none for this one: "+
			"install the same plugins everywhere, or set NCCL_TUNER_PLUGIN=none")
	}
	return t.Job.Agree(err)
}

// timeUntuned gives a size that has no winner the time that it would take under our plugin, which leaves it to NCCL,
// if that is clearly longer than under the other tuner.
func timeUntuned(m measurer, size *result.TunedSize) error {
	compared, err := compareWithDefault(m, untuned, size.Bytes, confirmPairs)
	if err == nil && confirmPairs-compared.wins >= minWins && compared.choiceUS >= minGain*compared.defaultUS {
		size.DefaultUS = compared.defaultUS
		size.TunedUS = compared.choiceUS
	}
	return err
}

// replacementWarning says that our plugin would take the place of the tuner at path, and what that would cost.
func replacementWarning(path string, sizes []result.TunedSize) result.Finding {
	finding := result.Finding{
		Severity: result.Warning,
		Kind:     "replaces_tuner",
		Message: fmt.Sprintf("NCCL already has a tuner, in %s, and the default times are with that one. "+
			"Ours would replace it, since NCCL loads only one", path),
		Fix: "Whatever has no rule, as other sizes, collectives and shapes of job, would get NCCL's own choice. " +
			"Compare the application under both before you switch.",
	}
	var losses []string
	for _, size := range sizes {
		if size.TunedUS > size.DefaultUS {
			losses = append(losses, fmt.Sprintf("%s at %s (%.2fx)",
				size.Collective, human.Bytes(size.Bytes), size.DefaultUS/size.TunedUS))
		}
	}
	if len(losses) > 0 {
		finding.Message += ". That would slow " + human.List(losses)
	}
	return finding
}
