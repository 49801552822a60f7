package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const fullSweep = " -b 8 -e 1G -f 2"

// timeBoth runs one line on both sides, and returns the time per operation at each of its sizes.
func (v *versus) timeBoth(line string) bothTimes {
	both := newBothTimes()
	v.alternate(func(s side) { both[s].add(v.mustRun(s, v.ranks, line)) })
	return both
}

// compareAllReduce judges all_reduce at two small sizes and two large ones.
func (v *versus) compareAllReduce() bool {
	compare := func(name, line string) bool {
		if !v.wanted(name) {
			return true
		}
		return v.timeBoth(line).judge(name, tolerance)
	}
	small := compare("all_reduce, small", "all_reduce_perf -b 8 -e 8K -f 1024 -n 1000")
	large := compare("all_reduce, large", "all_reduce_perf -b 8M -e 256M -f 32")
	return small && large
}

// compareEach times a full sweep of every collective, and of all_reduce with two options.
func (v *versus) compareEach() bool {
	var together []string
	for _, c := range plan.Standard() {
		if c != plan.AllToAllV && v.wanted(c.String()) {
			together = append(together, c.String())
		}
	}
	ok := true
	if len(together) > 0 {
		ok = v.compareInOneJob(together)
	}

	for _, line := range []string{"alltoallv_perf", "all_reduce_perf -G 3", "all_reduce_perf -R 2"} {
		name := strings.Replace(line, "_perf", "", 1)
		if !v.wanted(name) {
			continue
		}
		passed := v.timeBoth(line + fullSweep).judgeSweep(name)
		ok = ok && passed
	}
	return ok
}

// compareInOneJob runs the collectives as one job of ncclrun, and as one job each of nccl-tests.
func (v *versus) compareInOneJob(collectives []string) bool {
	byName := map[string]bothTimes{}
	for _, name := range collectives {
		byName[name] = newBothTimes()
	}

	v.printWall(fmt.Sprint(len(collectives), " collectives"), func(s side) float64 {
		if s == ours {
			return v.sweepOurs(collectives, byName)
		}
		return v.sweepNCCLTests(collectives, byName)
	})

	ok := true
	for _, name := range collectives {
		passed := byName[name].judgeSweep(name)
		ok = ok && passed
	}
	return ok
}

// sweepNCCLTests adds one run of each collective to byName, and returns the seconds that they took in all.
func (v *versus) sweepNCCLTests(collectives []string, byName map[string]bothTimes) float64 {
	seconds := 0.0
	for _, name := range collectives {
		o := v.mustRun(nccltests, v.ranks, name+"_perf"+fullSweep)
		byName[name][nccltests].add(o)
		seconds += o.seconds
	}
	return seconds
}

// sweepOurs adds one run of all the collectives to byName, and returns the seconds that it took.
func (v *versus) sweepOurs(collectives []string, byName map[string]bothTimes) float64 {
	dir := tempDir()
	defer os.RemoveAll(dir)
	path := dir + "/run.json"
	o := v.mustRun(ours, v.ranks, "ncclrun "+strings.Join(collectives, ",")+fullSweep+" --json "+path)
	file, err := runfile.Load(path)
	if err != nil {
		fatal(err)
	}

	for _, row := range file.Rows() {
		if !row.InPlace {
			t := byName[row.Collective][ours]
			t[row.Bytes] = append(t[row.Bytes], row.TimeUS)
		}
	}
	return o.seconds
}

// compareKernels judges our tuned all-reduce kernel against the faster of nccl-tests' two, at each size.
func (v *versus) compareKernels() bool {
	const line = "all_reduce_perf -R 2 -b 8K -e 256M -f 32 -n 200 -D "
	const plainKernel, tunedKernel = "1", "2"
	tuned := newBothTimes()
	theirPlain := times{}
	v.alternate(func(s side) {
		if s == nccltests {
			theirPlain.add(v.mustRun(s, v.ranks, line+plainKernel))
		}
		tuned[s].add(v.mustRun(s, v.ranks, line+tunedKernel))
	})

	for bytes, theirTuned := range tuned[nccltests] {
		if result.Median(theirPlain[bytes]) < result.Median(theirTuned) {
			tuned[nccltests][bytes] = theirPlain[bytes]
		}
	}
	return tuned.judge("all_reduce -D", 1)
}
