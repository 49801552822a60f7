package e2e

import (
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// A check leaves alone a GPU that is in use, so none of these tests runs beside another.

func TestOnAnIdleGPUEachLevelPasses(t *testing.T) {
	testenv.NeedGPU(t)
	for _, flags := range []string{"--level quick", "--level default", "--level deep --load 5s"} {
		o := run(t, 0, "ncclrun check --json r.json "+flags).exits(0)
		t.Log(o.stdout)
		wantEqual(o, "what is below the published figures", o.findingsOf("below_expected"), "")
		for _, stage := range []string{"product_bf16", "product_fp64", "product_int8", result.StagePatterns} {
			wantEqual(o, "the ranks of "+stage, o.testedRanks(stage), "[0]")
		}
	}
}

// The slow GPU has no peer, so this needs a card whose data sheet is known.
func TestOnAnIdleGPUItsOwnFaultsAreFound(t *testing.T) {
	testenv.NeedGPU(t)
	for fault, want := range map[string]string{
		"corrupt:0:product": "wrong_product [0]",
		"corrupt:0:memory":  "bad_memory [0]",
		"corrupt:0:load":    "wrong_product [0]",
		"slow:0:product":    "slow_gpu [0]",
	} {
		o := run(t, 0, "NCCLRUN_DRILL="+fault+" ncclrun check --level quick --load 0.5 --json r.json")
		wantEqual(o.exits(exitBadVerdict), "the errors after "+fault, o.errorKinds(), want)
	}
}

func TestOnAnIdleGPUCollectivesRunUnderFullLoad(t *testing.T) {
	testenv.NeedGPU(t)
	o := run(t, 2, "ncclrun soak --load --duration 3 -e 1M --json r.json").exits(0)
	wantNonZero(o, "the verified operations", o.report().Soak.Operations)
	wantNonZero(o, "the rate under load", o.report().Soak.Load.Median)

	o = run(t, 2, "ncclrun check --level quick --load 2 -e 1M --json r.json").exits(0)
	wantEqual(o, "the ranks under load", o.testedRanks(result.StageLoad), "[0 1]")
}
