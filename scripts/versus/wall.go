package main

import (
	"fmt"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// compareWall prints how long whole jobs take, and the largest size that each side can verify. It judges nothing.
func (v *versus) compareWall() bool {
	compare := func(name string, measure func(side) float64) {
		if v.wanted(name) {
			v.printWall(name, measure)
		}
	}
	compareJob := func(name string, processes int, line string) {
		compare(name, func(s side) float64 { return v.mustRun(s, processes, line).seconds })
	}

	compareJob("types and operators", v.ranks, "all_reduce_perf -b 8 -e 256M -f 32 -d all -o all -n 5")
	for _, dataType := range []string{"float", "bfloat16"} {
		compare("check round, "+dataType, func(s side) float64 { return v.checkRoundSeconds(s, dataType) })
	}
	const shortest = "all_reduce_perf -b 8 -e 8"
	compareJob("start to finish", 1, shortest)
	compareJob("start, cold cache", 1, "CUDA_CACHE_DISABLE=1 "+shortest)
	compare("start, no launcher", func(s side) float64 {
		if s == nccltests {
			return v.mustRun(s, 1, shortest).seconds
		}
		return v.mustRun(s, noLauncher, shortest).seconds
	})
	if v.wanted("largest") {
		theirs := v.largestSize(nccltests)
		mine := v.largestSize(ours)
		fmt.Printf("%-22s nccl-tests %d  ours %d bytes  %.2f times larger\n",
			"largest verified", theirs, mine, float64(mine)/float64(theirs))
	}
	return true
}

// checkRoundSeconds returns the time that one check of 8 GiB takes, from a job with checks and a job without.
func (v *versus) checkRoundSeconds(s side, dataType string) float64 {
	// Each side runs enough rounds for them to stand out from the noise of start-up.
	rounds := 15
	if s == ours {
		rounds = 100
	}
	line := "all_reduce_perf -b 8G -e 8G -n 1 -d " + dataType + " -c "
	checked := v.mustRun(s, 1, line+strconv.Itoa(rounds))
	unchecked := v.mustRun(s, 1, line+"0")

	const placements = 2
	return (checked.seconds - unchecked.seconds) / float64(placements*rounds)
}

// largestSize asks for more than any GPU holds, and returns the size to which the program cuts that down.
func (v *versus) largestSize(s side) int64 {
	t := times{}
	t.add(v.mustRun(s, 1, "all_reduce_perf -b 1000G -e 1000G -n 1"))
	return t.sizes()[0]
}

// printWall prints the seconds that measure returns for each side.
func (v *versus) printWall(name string, measure func(side) float64) {
	var seconds [2][]float64
	v.alternate(func(s side) { seconds[s] = append(seconds[s], measure(s)) })
	printSeconds(name, seconds[nccltests], seconds[ours])
}

// printSeconds prints each side's median, and the seconds of every run.
func printSeconds(name string, theirRuns, ourRuns []float64) {
	theirs := result.Median(theirRuns)
	mine := result.Median(ourRuns)
	fmt.Printf("%-22s nccl-tests %.4f s %.4f  ours %.4f s %.4f  %.2f times faster\n",
		name, theirs, theirRuns, mine, ourRuns, theirs/mine)
}
