package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// times has out-of-place times in microseconds, by size: one for each run.
type times map[int64][]float64

// add takes the median over a run's cycles.
func (t times) add(o outcome) {
	cycles := times{}
	for line := range strings.Lines(o.stdout) {
		fields := strings.Fields(line)
		if len(fields) < 12 || fields[0] == "#" {
			continue
		}
		bytes, sizeErr := strconv.ParseInt(fields[0], 10, 64)
		if us, err := strconv.ParseFloat(fields[len(fields)-8], 64); err == nil && sizeErr == nil {
			cycles[bytes] = append(cycles[bytes], us)
		}
	}
	if len(cycles) == 0 {
		fatal(fmt.Errorf("no rows in:\n%s", o.stdout))
	}
	for bytes, us := range cycles {
		t[bytes] = append(t[bytes], result.Median(us))
	}
}

func judge(name string, theirs, mine times, limit float64) (ok bool) {
	ok = true
	for _, bytes := range slices.Sorted(maps.Keys(theirs)) {
		a, b, verdict := theirs[bytes], mine[bytes], "ok"
		if result.Median(b) > limit*result.Median(a) && result.Median(b) > slices.Max(a) {
			ok, verdict = false, "SLOWER"
		}
		fmt.Printf("%-22s %8s  peer %9.2f us (%.2f to %.2f)  ours %9.2f us  ratio %.3f  %s\n", name, human.Bytes(bytes), result.Median(a), slices.Min(a), slices.Max(a), result.Median(b), result.Median(b)/result.Median(a), verdict)
	}
	return ok
}

func perOperation(name, line string) bool {
	if !wanted(name) {
		return true
	}
	both := timeBoth(line)
	return judge(name, both[peer], both[ours], 1.03)
}

func timeBoth(line string) [2]times {
	both := [...]times{{}, {}}
	alternate(func(s side) { both[s].add(succeed(s, *ranks, line)) })
	return both
}

func compareAllReduce() bool {
	small := perOperation("all_reduce, small", "all_reduce_perf -b 8 -e 8K -f 1024 -n 1000")
	return perOperation("all_reduce, large", "all_reduce_perf -b 8M -e 256M -f 32") && small
}

const fullSweep = " -b 8 -e 1G -f 2"

// compareEach times the whole sweep of ten collectives, and judges each at four of its sizes.
func compareEach() bool {
	ten := names(slices.DeleteFunc(plan.Standard(), func(c plan.Collective) bool { return c == plan.AllToAllV || !wanted(c.String()) }))
	ok := len(ten) == 0 || compareInOneJob(ten)
	for _, line := range []string{"alltoallv_perf", "all_reduce_perf -G 3", "all_reduce_perf -R 2"} {
		if name := strings.Replace(line, "_perf", "", 1); wanted(name) {
			ok = judgeSweep(name, timeBoth(line+fullSweep)) && ok
		}
	}
	return ok
}

// compareInOneJob runs the collectives as one job of ours, and as a job each of the peer's.
func compareInOneJob(collectives []string) bool {
	byName := map[string][2]times{}
	for _, name := range collectives {
		byName[name] = [2]times{{}, {}}
	}
	printWall(fmt.Sprint(len(collectives), " collectives"), func(s side) (total float64) {
		if s == peer {
			for _, name := range collectives {
				o := succeed(peer, *ranks, name+"_perf"+fullSweep)
				byName[name][peer].add(o)
				total += o.took.Seconds()
			}
			return total
		}
		rows, took := ourRows("ncclrun " + strings.Join(collectives, ",") + fullSweep)
		for _, row := range rows {
			if t := byName[row.Collective][ours]; !row.InPlace {
				t[row.Bytes] = append(t[row.Bytes], row.TimeUS)
			}
		}
		return took
	})
	ok := true
	for _, name := range collectives {
		ok = judgeSweep(name, byName[name]) && ok
	}
	return ok
}

// judgedSizes picks the first size, and those of 8 KiB, 8 MiB and 1 GiB, which a collective may have rounded down.
func judgedSizes(ascending []int64) []int64 {
	picked := []int64{ascending[0]}
	for _, asked := range []int64{8 << 10, 8 << 20, 1 << 30} {
		above, _ := slices.BinarySearch(ascending, asked+1)
		picked = append(picked, ascending[max(above-1, 0)])
	}
	return picked
}

func judgeSweep(name string, both [2]times) bool {
	delete(both[peer], 0) // rows too small for the ranks to share
	var ratios []float64
	for bytes, us := range both[peer] {
		if bytes <= 64<<10 {
			ratios = append(ratios, result.Median(both[ours][bytes])/result.Median(us))
		}
	}
	sizes := judgedSizes(slices.Sorted(maps.Keys(both[peer])))
	maps.DeleteFunc(both[peer], func(bytes int64, _ []float64) bool { return !slices.Contains(sizes, bytes) })
	ok := judge(name, both[peer], both[ours], 1.03)
	fmt.Printf("%-22s median ratio over all sizes to 64 KiB %.3f\n", name, result.Median(ratios))
	return ok
}

func ourRows(line string) (rows []result.Row, seconds float64) {
	dir, err := os.MkdirTemp("", "versus")
	if err != nil {
		fatal(err)
	}
	defer os.RemoveAll(dir)
	o := succeed(ours, *ranks, line+" --json "+dir+"/run.json")
	file, err := runfile.Load(dir + "/run.json")
	if err != nil {
		fatal(err)
	}
	return file.Rows(), o.took.Seconds()
}

func compareKernels() bool {
	const line = "all_reduce_perf -R 2 -b 8K -e 256M -f 32 -n 200 -D "
	plain, tuned, mine := times{}, times{}, times{}
	alternate(func(s side) {
		if s == ours {
			mine.add(succeed(ours, *ranks, line+"2"))
			return
		}
		plain.add(succeed(peer, *ranks, line+"1"))
		tuned.add(succeed(peer, *ranks, line+"2"))
	})
	for bytes := range tuned {
		if result.Median(plain[bytes]) < result.Median(tuned[bytes]) {
			tuned[bytes] = plain[bytes]
		}
	}
	return judge("all_reduce -D", tuned, mine, 1)
}

// compareTuned calls the peer with the table "ours".
func compareTuned() bool {
	const sweep = " -b 16K -e 256M -f 4"
	dir, err := os.MkdirTemp("", "versus")
	if err != nil {
		fatal(err)
	}
	defer os.RemoveAll(dir)
	plugin, _ := filepath.Abs(filepath.Join(*folders[ours], "libnccl-tuner-ncclrun.so"))
	with := func(table string) string {
		return fmt.Sprintf("NCCL_TUNER_PLUGIN=%s NCCL_TUNER_CONFIG_FILE=%s/%s ", plugin, dir, table)
	}
	fmt.Print(succeed(ours, *ranks, "ncclrun tune --budget 20 -o "+dir+"/best"+sweep).stdout)
	both, prefixes := [...]times{{}, {}}, [...]string{peer: "", ours: with("best")}
	alternate(func(s side) {
		both[s].add(succeed(peer, *ranks, prefixes[s]+"all_reduce_perf -b 16K -e 256M -f 2 -N 3 -n 50"))
	})
	ok := judge("peer, tuned", both[peer], both[ours], 1.03)

	if err := os.WriteFile(dir+"/slow", []byte("allreduce,0,4294967295,ring,ll,1,-1,-1,-1,-1\n"), 0o644); err != nil {
		fatal(err)
	}
	slow, slowTimes := succeed(peer, *ranks, with("slow")+"NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=TUNING NCCL_DEBUG_FILE="+dir+"/log.%p all_reduce_perf -b 16M -e 16M"), times{}
	slowTimes.add(slow)
	logs, _ := filepath.Glob(dir + "/log.*")
	logged := slices.ContainsFunc(logs, func(path string) bool {
		text, _ := os.ReadFile(path)
		return strings.Contains(string(text), "16777216 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..0}")
	})
	ratio := slowTimes[16<<20][0] / result.Median(both[peer][16<<20])
	fmt.Printf("a table of ring, LL and 1 channel: %.1f times slower at 16 MiB; in NCCL's log: %v\n", ratio, logged)
	return ok && logged && ratio > 2
}

func compareWall() bool {
	seconds := func(s side, processes int, line string) float64 { return succeed(s, processes, line).took.Seconds() }
	wall("types and operators", func(s side) float64 {
		return seconds(s, *ranks, "all_reduce_perf -b 8 -e 256M -f 32 -d all -o all -n 5")
	})
	for _, t := range []string{"float", "bfloat16"} {
		wall("check round, "+t, func(s side) float64 {
			rounds := [...]int{peer: 15, ours: 100}[s] // enough to stand out from start-up's noise
			line := "all_reduce_perf -b 8G -e 8G -n 1 -d " + t + " -c "
			return (seconds(s, 1, line+fmt.Sprint(rounds)) - seconds(s, 1, line+"0")) / float64(2*rounds)
		})
	}
	wall("start to finish", func(s side) float64 { return seconds(s, 1, "all_reduce_perf -b 8 -e 8") })
	wall("start, cold cache", func(s side) float64 { return seconds(s, 1, "CUDA_CACHE_DISABLE=1 all_reduce_perf -b 8 -e 8") })
	if wanted("largest") {
		both := [...]times{{}, {}}
		for s := range both {
			both[s].add(succeed(side(s), 1, "all_reduce_perf -b 1000G -e 1000G -n 1"))
		}
		a, b := slices.Collect(maps.Keys(both[peer]))[0], slices.Collect(maps.Keys(both[ours]))[0]
		fmt.Printf("%-22s peer %d  ours %d bytes  %.2f times larger\n", "largest verified", a, b, float64(b)/float64(a))
	}
	return true
}

func wall(name string, measure func(side) float64) {
	if wanted(name) {
		printWall(name, measure)
	}
}

func printWall(name string, measure func(side) float64) {
	var both [2][]float64
	alternate(func(s side) { both[s] = append(both[s], measure(s)) })
	fmt.Printf("%-22s peer %.4f s %.4f  ours %.4f s %.4f  %.2f times faster\n", name, result.Median(both[peer]), both[peer], result.Median(both[ours]), both[ours], result.Median(both[peer])/result.Median(both[ours]))
}

func names(collectives []plan.Collective) (all []string) {
	for _, c := range collectives {
		all = append(all, c.String())
	}
	return all
}
