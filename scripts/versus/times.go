package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// tolerance is how many times as long as nccl-tests an operation may take.
const tolerance = 1.03

// times holds out-of-place times in microseconds, by size in bytes. Each size has one time for each run.
type times map[int64][]float64

// bothTimes holds the times of each side.
type bothTimes [2]times

func newBothTimes() bothTimes { return bothTimes{nccltests: {}, ours: {}} }

// add reads the rows of a run in nccl-tests' format. For each size, it adds the median over the run's cycles.
func (t times) add(o outcome) {
	// A row ends with four fields for each placement, the first of which is the time. The labels before them vary.
	const leastFields, timeFromEnd = 12, 8
	cycles := times{}
	for line := range strings.Lines(o.stdout) {
		fields := strings.Fields(line)
		if len(fields) < leastFields || fields[0] == "#" {
			continue
		}
		bytes, sizeErr := strconv.ParseInt(fields[0], 10, 64)
		us, timeErr := strconv.ParseFloat(fields[len(fields)-timeFromEnd], 64)
		if sizeErr == nil && timeErr == nil {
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

// sizes returns the sizes in ascending order.
func (t times) sizes() []int64 { return slices.Sorted(maps.Keys(t)) }

// judge prints a line for each size, and reports whether ours passed at all of them. Ours fails if its median is above
// both limit times nccl-tests' median and nccl-tests' slowest run.
func (b bothTimes) judge(name string, limit float64) bool {
	ok := true
	for _, bytes := range b[nccltests].sizes() {
		theirRuns := b[nccltests][bytes]
		theirs := result.Median(theirRuns)
		mine := result.Median(b[ours][bytes])
		verdict := "ok"
		if mine > limit*theirs && mine > slices.Max(theirRuns) {
			verdict = "SLOWER"
			ok = false
		}
		fmt.Printf("%-22s %8s  nccl-tests %9.2f us (%.2f to %.2f)  ours %9.2f us  ratio %.3f  %s\n",
			name, human.Bytes(bytes), theirs, slices.Min(theirRuns), slices.Max(theirRuns), mine, mine/theirs, verdict)
	}
	return ok
}

// judgeSweep judges a full sweep at four of its sizes, and prints one ratio for all the small sizes together.
func (b bothTimes) judgeSweep(name string) bool {
	theirs := b[nccltests]
	delete(theirs, 0) // A size that is too small for the ranks to share is reported as 0.
	var smallRatios []float64
	for bytes, us := range theirs {
		if bytes <= 64<<10 {
			smallRatios = append(smallRatios, result.Median(b[ours][bytes])/result.Median(us))
		}
	}

	judged := judgedSizes(theirs.sizes())
	maps.DeleteFunc(theirs, func(bytes int64, _ []float64) bool { return !slices.Contains(judged, bytes) })
	ok := b.judge(name, tolerance)
	fmt.Printf("%-22s median ratio over all sizes to 64 KiB %.3f\n", name, result.Median(smallRatios))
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
