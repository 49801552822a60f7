package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// compareTuned times only nccl-tests. The side called ours is nccl-tests with the table that ncclrun tune writes.
func (v *versus) compareTuned() bool {
	dir := tempDir()
	defer os.RemoveAll(dir)
	best := dir + "/best"
	tuning := v.mustRun(ours, v.ranks, "ncclrun tune --budget 20 -o "+best+" -b 16K -e 256M -f 4")
	fmt.Print(tuning.stdout)

	both := newBothTimes()
	v.alternate(func(s side) {
		line := "all_reduce_perf -b 16K -e 256M -f 2 -N 3 -n 50"
		if s == ours {
			line = v.withTable(best) + line
		}
		both[s].add(v.mustRun(nccltests, v.ranks, line))
	})
	noSlower := both.judge("nccl-tests, tuned", tolerance)

	followed := v.followsSlowTable(dir, both[nccltests])
	return noSlower && followed
}

// followsSlowTable shows that NCCL does follow a table. Given a poor one, it must log that choice, and take more than
// twice its untuned time.
func (v *versus) followsSlowTable(dir string, untuned times) bool {
	const size = 16 << 20
	table := dir + "/slow"
	writeFile(table, "allreduce,0,4294967295,ring,ll,1,-1,-1,-1,-1\n")
	logging := "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=TUNING NCCL_DEBUG_FILE=" + dir + "/log.%p "
	slow := times{}
	slow.add(v.mustRun(nccltests, v.ranks, v.withTable(table)+logging+"all_reduce_perf -b 16M -e 16M"))

	// A log that cannot be found or read does not show the choice.
	logs, _ := filepath.Glob(dir + "/log.*")
	logged := slices.ContainsFunc(logs, func(path string) bool {
		text, _ := os.ReadFile(path)
		return strings.Contains(string(text), "16777216 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..0}")
	})
	ratio := slow[size][0] / result.Median(untuned[size])
	fmt.Printf("a table of ring, LL and 1 channel: %.1f times slower at 16 MiB; in NCCL's log: %v\n", ratio, logged)
	return logged && ratio > 2
}

// withTable returns the settings that make NCCL follow a table, to start a line with.
func (v *versus) withTable(table string) string {
	plugin := v.path(ours, "libnccl-tuner-ncclrun.so")
	return "NCCL_TUNER_PLUGIN=" + plugin + " NCCL_TUNER_CONFIG_FILE=" + table + " "
}
