package tune

import (
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestWhatReplacingAnotherTunerWouldCostIsSaid(t *testing.T) {
	for untunedUS, isLoss := range map[float64]bool{100: false, 80: false, 200: true} {
		size := result.TunedSize{Collective: "all_reduce", Bytes: 1 << 20, DefaultUS: 100, TunedUS: 100}
		if err := timeUntuned(newModel(1, func(plugin.Choice, int64) float64 { return untunedUS }), &size); err != nil {
			t.Fatal(err)
		}
		message := replacementWarning("libcloud.so", []result.TunedSize{size}).Message
		if got := strings.Contains(message, "would slow all_reduce at 1 MiB"); got != isLoss {
			t.Errorf("at %g us with no tuner, whether a loss is named: got %v, want %v: %s",
				untunedUS, got, isLoss, message)
		}
	}
}
