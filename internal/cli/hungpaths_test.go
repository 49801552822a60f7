package cli

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/transport/start"
)

func TestAPathThatHangsIsRefusedByRankZeroAndTheOthersAreKept(t *testing.T) {
	dir := t.TempDir()
	hung, sound := filepath.Join(dir, "hung.csv"), filepath.Join(dir, "sound.json")
	for rank, want := range []exit.Code{exit.Internal, exit.OK} {
		synctest.Test(t, func(t *testing.T) {
			var stderr strings.Builder
			in := newInvocation(benchmarkCommand(), nil, io.Discard, &stderr)
			defineBenchmark(in, "", 0)
			if err := in.flags.Parse([]string{"--csv", hung, "--json", sound}); err != nil {
				t.Fatal(err)
			}
			in.config.Start.Way = start.OverTCP
			in.config.Start.TCP.Rank = rank

			in.findHungOutputs(func(path string) {
				if path == hung {
					<-t.Context().Done()
				}
			})
			synctest.Wait()
			outputs, refusal := in.jobOutputs()
			if len(outputs) != 1 || outputs[0].Path != sound || exit.CodeOf(refusal) != want {
				t.Errorf("rank %d keeps %v and refuses with %v, want only the JSON and code %d",
					rank, outputs, refusal, want)
			}
			if text := stderr.String(); !strings.Contains(text, hung) || strings.Contains(text, sound) {
				t.Errorf("the warnings are %q, want one of the path that hangs", text)
			}
		})
	}
}
