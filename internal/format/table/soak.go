package table

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// writeSoak writes the times of each case of a soak, its totals, and what NVML saw of its GPUs.
func writeSoak(columns io.Writer, soak *result.Soak) {
	writeCells(columns, "collective", "size", "operations", "p50", "p99", "p99.9", "max")
	for _, c := range soak.Cases {
		cells := []string{c.Collective, human.Bytes(c.Bytes), strconv.FormatInt(c.Operations, 10)}
		for _, us := range []float64{c.P50US, c.P99US, c.P999US, c.MaxUS} {
			cells = append(cells, human.Microseconds(us))
		}
		writeCells(columns, cells...)
	}

	operations := human.Count(int(soak.Operations), "operation")
	elapsed := time.Duration(soak.Seconds * float64(time.Second)).Round(100 * time.Millisecond)
	stalls := human.Count(int(soak.Stalls), "stall")
	drift := "too short to tell drift"
	if soak.DriftPercent != nil {
		drift = fmt.Sprintf("bandwidth drifted by %+.1f%%", *soak.DriftPercent)
	}
	fmt.Fprintf(columns, "\n%s verified in %s: %d wrong, %s, %d recovered from; %s\n",
		operations, elapsed, soak.Wrong, stalls, soak.Recoveries, drift)

	if len(soak.GPUs) > 0 {
		writeSoakGPUs(columns, soak.GPUs)
	}
	if load := soak.Load; load != nil {
		graded := asStage(*load)
		fmt.Fprintf(columns, "Under full load the median GPU reached %s %s, and the slowest %s: %s\n",
			human.Figure(load.Median), load.Unit, human.Figure(graded.Lowest()), graded.Grades())
	}
}

func writeSoakGPUs(out io.Writer, gpus []result.SoakGPU) {
	hottest := slices.MaxFunc(gpus, func(a, b result.SoakGPU) int {
		return cmp.Compare(a.MaxTemperatureC, b.MaxTemperatureC)
	})

	var throttled, newErrors int
	for _, gpu := range gpus {
		if result.IsThrottled(gpu.Throttling) {
			throttled++
		}
		for _, count := range gpu.NewErrors {
			newErrors += int(count)
		}
	}
	fmt.Fprintf(out, "The hottest GPU was rank %d's, at %d C; %d throttled; %s\n",
		hottest.Rank, hottest.MaxTemperatureC, throttled, human.Count(newErrors, "new error"))
}
