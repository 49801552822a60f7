package main

import (
	"fmt"
	"os"
	"slices"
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

// sweeps holds the times of each collective, by name.
type sweeps map[string]times

func newSweeps(collectives []string) sweeps {
	s := sweeps{}
	for _, name := range collectives {
		s[name] = times{}
	}
	return s
}

// compareInOneJob runs the collectives as one job each of nccl-tests, and as one job of ncclrun, with and without
// -n auto.
func (v *versus) compareInOneJob(collectives []string) bool {
	theirs := newSweeps(collectives)
	fixed := newSweeps(collectives)
	auto := newSweeps(collectives)
	var theirSeconds, fixedSeconds, autoSeconds []float64
	v.alternate(func(s side) {
		if s == nccltests {
			theirSeconds = append(theirSeconds, v.sweepNCCLTests(collectives, theirs))
			return
		}
		fixedSeconds = append(fixedSeconds, v.sweepOurs(collectives, fullSweep, fixed))
		autoSeconds = append(autoSeconds, v.sweepOurs(collectives, fullSweep+" -n auto", auto))
	})
	printSeconds(fmt.Sprint(len(collectives), " collectives"), theirSeconds, fixedSeconds)
	printSeconds("the same, -n auto", theirSeconds, autoSeconds)

	long := newSweeps(collectives)
	v.sweepOurs(collectives, " -b 16M -e 1G -f 2 -n 200", long)
	passes := []bool{judgeRepeatability(theirs, auto), judgeAccuracy(long, auto)}
	for _, name := range collectives {
		passes = append(passes, bothTimes{nccltests: theirs[name], ours: fixed[name]}.judgeSweep(name))
	}
	return !slices.Contains(passes, false)
}

// sweepNCCLTests adds one run of each collective to into, and returns the seconds that they took in all.
func (v *versus) sweepNCCLTests(collectives []string, into sweeps) float64 {
	seconds := 0.0
	for _, name := range collectives {
		o := v.mustRun(nccltests, v.ranks, name+"_perf"+fullSweep)
		into[name].add(o)
		seconds += o.seconds
	}
	return seconds
}

// sweepOurs adds one run of all the collectives to into, and returns the seconds that it took.
func (v *versus) sweepOurs(collectives []string, flags string, into sweeps) float64 {
	dir := tempDir()
	defer os.RemoveAll(dir)
	path := dir + "/run.json"
	o := v.mustRun(ours, v.ranks, "ncclrun "+strings.Join(collectives, ",")+flags+" --json "+path)
	file, err := runfile.Load(path)
	if err != nil {
		fatal(err)
	}

	for _, row := range file.Rows() {
		if !row.InPlace {
			t := into[row.Collective]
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
