package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// nightlyLog is a made-up log of one all-reduce of 1 MiB on two hosts.
const nightlyLog = `# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 1048576 maxBytes 1048576 step: 2(factor) warmup iters: 1 iters: 20 validation: 1
#  Rank  0 Group  0 Pid 70 on birch device  0 [0x18] NVIDIA H100
#  Rank  1 Group  0 Pid 71 on cedar device  0 [0x18] NVIDIA H100
#                                      out-of-place                 in-place
#    size   count   type  redop  root  time  algbw  busbw #wrong    time  algbw  busbw #wrong
  1048576  262144  float    sum    -1  104.9 10.00  10.00      0    104.9 10.00  10.00      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 10
`

// writeNights writes each name and text that follow each other, the given time apart, into a new folder.
func writeNights(t *testing.T, apart time.Duration, namesAndTexts ...string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	written := time.Now().Add(-30 * apart)
	for i := 0; i < len(namesAndTexts); i += 2 {
		path := filepath.Join(folder, namesAndTexts[i])
		written = written.Add(apart)
		testenv.Must(t, os.WriteFile(path, []byte(namesAndTexts[i+1]), 0o600))
		testenv.Must(t, os.Chtimes(path, written, written))
	}
	return folder
}

func TestAFolderOfLogsPassesOnlyByItsLatestRun(t *testing.T) {
	hostOnly(t)
	const day, good = 24 * time.Hour, nightlyLog
	cut, _, _ := strings.Cut(good, "# Out of bounds")
	slow := strings.NewReplacer("104.9", "209.7", "10.00", "5.00").Replace(good)
	other := strings.ReplaceAll(good, "all_reduce", "reduce_scatter")
	compare := func(apart time.Duration, files ...string) *outcome {
		return run(t, 0, "ncclrun compare "+writeNights(t, apart, files...))
	}

	compare(day, "n98.out", good, "n99.out", slow, "n100.out", good).exits(0)
	compare(day, "n98.out", good, "n99.out", good, "n100.out", cut).exits(exitBadVerdict).says("n100.out")
	compare(day, "n98.out", good, "n99.out", good, "n100.out", "").exits(exitError).says("may be the latest run")
	compare(day, "n1.out", good, "n2.out", slow, "n3.out", slow).exits(exitBadVerdict).says("n1.out")
	compare(time.Hour, "a.out", other, "b.out", cut, "c.out", other).exits(exitError).says("different kinds")

	o := run(t, 0, "ncclrun report "+writeNights(t, day, "n99.out", good, "n100.out", "")).exits(0)
	wantText(o, "the page", o.file("report.html"), "but n100.out is newer")
}
