package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// judgeRepeatability reports whether, below 64 KiB, the rows of -n auto vary no more from run to run than those of
// nccl-tests. It goes by the median row's standard deviation, as a percentage of its mean.
func judgeRepeatability(theirs, auto sweeps) bool {
	variation := func(s sweeps) float64 {
		var percentages []float64
		for _, t := range s {
			for bytes, us := range t {
				if bytes > 0 && bytes < 64<<10 {
					percentages = append(percentages, result.SpreadOf(us).VariationPercent())
				}
			}
		}
		return result.Median(percentages)
	}
	fmt.Printf("%-22s from run to run, nccl-tests varies by %.2f%%, and -n auto by %.2f%%\n",
		"below 64 KiB", variation(theirs), variation(auto))
	return variation(auto) <= variation(theirs)
}

// judgeAccuracy reports whether the median of each row of -n auto is within 3% of a long run. It also counts the
// single runs that are.
func judgeAccuracy(long, auto sweeps) bool {
	isClose := func(ratio float64) bool { return math.Abs(ratio-1) <= 0.03 }
	var medians, singles []float64
	for name, t := range long {
		for _, bytes := range t.sizes() {
			ratio := result.Median(auto[name][bytes]) / t[bytes][0]
			if !isClose(ratio) {
				fmt.Printf("%-22s %8s  -n auto over -n 200 %.3f  OFF\n", name, human.Bytes(bytes), ratio)
			}
			medians = append(medians, ratio)
			for _, us := range auto[name][bytes] {
				singles = append(singles, us/t[bytes][0])
			}
		}
	}

	summarise := func(name string, ratios []float64) bool {
		off := len(slices.DeleteFunc(slices.Clone(ratios), isClose))
		fmt.Printf("%-22s %s of -n auto over -n 200: %.3f to %.3f, median %.3f; %d of %d off by over 3%%\n",
			"from 16 MiB", name, slices.Min(ratios), slices.Max(ratios), result.Median(ratios), off, len(ratios))
		return off == 0
	}
	summarise("single runs", singles)
	return summarise("medians", medians)
}
