package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// withTable saves a tuner table, and returns the settings that make NCCL follow it, to start a line with.
func withTable(t *testing.T, plugin, table string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "table")
	testenv.WriteFile(t, path, table, 0o644)
	return "NCCL_TUNER_PLUGIN=" + plugin + " NCCL_TUNER_CONFIG_FILE=" + path
}

func TestTune(t *testing.T) {
	gpuOnly(t)
	o := run(t, 2, "ncclrun tune all_reduce,all_gather -b 64K -e 1M -f 16 --budget 10 -o table --json r.json")
	tune := o.exits(0).says("nccl.conf|defaults are best").report().Tune
	wantEqual(o, "sizes tuned", len(tune.Sizes), 4)
	wantNonZero(o, "choices tried at the first size", tune.Sizes[0].Tried)
	wantEqual(o, "the saved table", o.file("table"), tune.Table)

	// The plugin that the report names must make NCCL follow a table, even a slow one.
	settings := withTable(t, tune.Plugin, "allreduce,0,99999999,tree,ll,1,-1,-1,-1,-1\n")
	o = run(t, 2, settings+" ncclrun -e 1M -n 2 --json r.json")
	want := result.Choice{Algorithm: "tree", Protocol: "ll", Channels: 1}
	wantEqual(o, "NCCL's choice", o.verified(2).Results[0].Choice, want)
}

// NCCL's choices are captured from its log in passes. This sweep has more sizes than one pass captures, and its table
// changes the choice within the second pass.
func TestEachRowHasTheChoiceOfItsOwnSize(t *testing.T) {
	gpuOnly(t)
	const table = "allreduce,0,67584,tree,ll,1,-1,-1,-1,-1\n" +
		"allreduce,67585,99999,ring,simple,1,-1,-1,-1,-1\n"
	settings := withTable(t, program(t, "libnccl-tuner-ncclrun.so"), table)

	o := run(t, 2, settings+" ncclrun -b 1K -e 68K -i 1K -n 1 --json r.json")
	for _, row := range o.verified(2 * 68).Results {
		want := result.Choice{Algorithm: "tree", Protocol: "ll", Channels: 1}
		if row.Bytes > 67584 {
			want = result.Choice{Algorithm: "ring", Protocol: "simple", Channels: 1}
		}
		wantEqual(o, fmt.Sprintf("NCCL's choice at %d bytes", row.Bytes), row.Choice, want)
	}
}

func TestTuningNothingIsNoPass(t *testing.T) {
	gpuOnly(t)
	refused(t, 2, refusal{line: "ncclrun tune all_gather -b 8 -e 8", code: exitUsage, says: "nothing could be tried"})
}
