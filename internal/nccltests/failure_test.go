package nccltests

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestNoFailureHasTheWordsThatScriptsSearchFor(t *testing.T) {
	words := []string{"on", "rank 1", "n7,", "go", "bus", "bandwidth", "out-of-place", "8589934592 bytes", "\n", "\t"}
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		(&Writer{Out: &out}).Announce(result.Finding{
			Kind:    rapid.SampledFrom([]string{exit.NCCL.Kind(), "wrong_data"}).Draw(t, "kind"),
			Message: strings.Join(rapid.SliceOf(rapid.SampledFrom(words)).Draw(t, "words"), " "),
			Hosts:   []string{"node7"},
		})
		for _, searched := range []string{" on ", "bandwidth", "out-of-place", "8589934592"} {
			if strings.Contains(out.String(), searched) {
				t.Errorf("%q has %q", &out, searched)
			}
		}
	})
}

func TestARewordedFailureStillReads(t *testing.T) {
	const message = "rank 1 on node7, in phase allocation: no room for 1048576 bytes on the GPU"
	const want = "rank 1 at node7, in phase allocation: no room for 1 MiB upon the GPU"
	if got := (Rewording{}).apply(message); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRewordingLeavesTheUsersTextAsItIs(t *testing.T) {
	rewording := NewRewording(
		[]string{"-c", "on", "--csv", "run on 8/a.csv", "--json=4096 bytes", "-Jbandwidth on b"},
		[]string{"HOME=/home/a on b", "NCCL_TOPO_FILE=c on d", "SLURM_JOB_NAME=bandwidth"})
	for _, text := range []string{
		"run on 8/a.csv", "4096 bytes", "bandwidth on b.0", "/home/a on b/lib", "c on d", `"LL on 8192 bytes"`,
		"/data/bandwidth/out-of-place.json", "bandwidth.csv", "high-bandwidth-07", "NCCL_BANDWIDTH", "on-call",
	} {
		message := "rank 1 on n7 cannot use " + text + ", so no bandwidth"
		want := "rank 1 at n7 cannot use " + text + ", so no throughput"
		if got := rewording.apply(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}

		var log strings.Builder
		logger := zerolog.New(rewording.Logs(&log))
		logger.Warn().Msg(message)
		var event struct{ Message string }
		if err := json.Unmarshal([]byte(log.String()), &event); err != nil || event.Message != want {
			t.Errorf("the log has %s (%v), want %q", &log, err, want)
		}
	}
}

func TestTheJSONShowsAFailureWheneverItCame(t *testing.T) {
	for _, code := range []exit.Code{exit.Internal, exit.NCCL, exit.BadVerdict} {
		report := failedReport()
		report.ExitCode = int(code)
		w := newWriter(io.Discard)
		if code == exit.Internal {
			w = &Writer{}
		}

		var document struct{ Errors []string }
		if err := json.Unmarshal([]byte(jsonOf(t, w, report)), &document); err != nil {
			t.Fatal(err)
		}
		if !slices.Contains(document.Errors, "wrong data") {
			t.Errorf("exit %d: the errors are %q, want the finding among them", code, document.Errors)
		}
		if code == exit.BadVerdict && document.Errors[0] == "wrong data" {
			t.Errorf("the errors are %q, whose first would be read back as only NCCL's last warning", document.Errors)
		}
	}
}

func TestTheJSONOfAnEndlessRunIsBounded(t *testing.T) {
	const cycles, iterations = 1000, 10_000
	samples := make([]float64, iterations)
	for _, planned := range []int{0, cycles} {
		w := newWriter(io.Discard)
		w.Plan.Cycles = planned
		for cycle := range cycles {
			for _, inPlace := range []bool{false, true} {
				row := result.Row{Cycle: cycle, SamplesUS: samples}
				w.Keep(result.Measurement{Case: plan.Case{InPlace: inPlace}, Overall: row})
			}
		}

		rows, _ := w.snapshot()
		if planned == 0 && len(rows)*iterations > maxRowValues || planned > 0 && len(rows) != cycles {
			t.Errorf("-N %d: %d rows are kept", planned, len(rows))
		}
		if last := rows[len(rows)-1].inPlace.Overall.Cycle; last != cycles-1 {
			t.Errorf("-N %d: the last row is of cycle %d", planned, last)
		}
	}
}
