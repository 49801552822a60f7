package table

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func writeCheck(table io.Writer, check *result.Check) {
	if check == nil {
		return
	}
	fmt.Fprintf(table, "stage\trounds\tmedian\tworst\tceiling\tlatency\tgrades\n")
	for _, stage := range check.Stages {
		if len(stage.Scores) == 0 {
			continue
		}
		worst, grades := stage.Scores[0].Bandwidth, map[result.Grade]int{}
		for _, score := range stage.Scores {
			worst = min(worst, score.Bandwidth)
			grades[score.Grade]++
		}
		var counts []string
		for _, grade := range slices.Sorted(maps.Keys(grades)) {
			counts = append(counts, fmt.Sprintf("%d %s", grades[grade], grade))
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\n", stage.Title(), stage.Rounds, human.Bandwidth(stage.Median), human.Bandwidth(worst),
			orDash(stage.Ceiling, human.Bandwidth), orDash(stage.LatencyUS(), human.Microseconds), strings.Join(counts, ", "))
	}
	fmt.Fprintln(table)
	if m := check.WorstMatrix(); m != nil && len(m.Ranks) > 2 {
		writeMatrix(table, m)
	}
}

func orDash(value float64, format func(float64) string) string {
	if value == 0 {
		return "-"
	}
	return format(value)
}

func writeMatrix(table io.Writer, m *result.Matrix) {
	fmt.Fprintf(table, "Pairs on %s, the host with the worst one: GB/s above the diagonal, microseconds below\nrank", human.Line(m.Host))
	for _, rank := range m.Ranks {
		fmt.Fprintf(table, "\t%d", rank)
	}
	for _, a := range m.Ranks {
		fmt.Fprintf(table, "\n%d", a)
		for _, b := range m.Ranks {
			figure := 0.0
			if score := m.Pairs[[2]int{a, b}]; score != nil && a < b {
				figure = score.Bandwidth
			} else if score != nil {
				figure = score.LatencyUS
			}
			fmt.Fprintf(table, "\t%s", orDash(figure, human.Figure))
		}
	}
	fmt.Fprint(table, "\n\n")
}

func writeSoak(table io.Writer, soak *result.Soak) {
	if soak == nil {
		return
	}
	fmt.Fprintln(table, "collective\tsize\toperations\tp50\tp99\tp99.9\tmax")
	for _, c := range soak.Cases {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\t%s\n", c.Collective, human.Bytes(c.Bytes), c.Operations,
			human.Microseconds(c.P50US), human.Microseconds(c.P99US), human.Microseconds(c.P999US), human.Microseconds(c.MaxUS))
	}
	drift := "too short to tell drift"
	if soak.DriftPercent != nil {
		drift = fmt.Sprintf("bandwidth drifted by %+.1f%%", *soak.DriftPercent)
	}
	fmt.Fprintf(table, "\n%s verified in %s: %d wrong, %s, %d recovered from; %s\n", human.Count(int(soak.Operations), "operation"),
		time.Duration(soak.Seconds*float64(time.Second)).Round(100*time.Millisecond), soak.Wrong, human.Count(int(soak.Stalls), "stall"), soak.Recoveries, drift)
	if len(soak.GPUs) > 0 {
		hottest := slices.MaxFunc(soak.GPUs, func(a, b result.SoakGPU) int { return a.MaxTemperatureC - b.MaxTemperatureC })
		var throttled int
		var errors uint64
		for _, gpu := range soak.GPUs {
			throttled += min(1, len(gpu.Throttling))
			for _, count := range gpu.NewErrors {
				errors += count
			}
		}
		fmt.Fprintf(table, "The hottest GPU was rank %d's, at %d C; %d throttled; %s\n", hottest.Rank, hottest.MaxTemperatureC, throttled, human.Count(int(errors), "new error"))
	}
}

func writeLoop(table io.Writer, loop *result.Loop) {
	if loop == nil {
		return
	}
	fmt.Fprintf(table, "%s of %d x %d on each rank\nway\tstep\tspeed-up\tcheck\n", human.Count(loop.Steps, "step"), loop.Rows, loop.Columns)
	for _, way := range loop.Ways {
		check := "ok"
		if way.Wrong > 0 {
			check = "WRONG"
		}
		fmt.Fprintf(table, "%s\t%s\t%.1fx\t%s\n", way.Name, human.Microseconds(way.StepUS), loop.Ways[0].StepUS/way.StepUS, check)
	}
}

func writeTune(table io.Writer, tune *result.Tune) {
	if tune == nil {
		return
	}
	advice := map[string]bool{}
	for _, size := range tune.Sizes {
		for name := range size.Advice {
			advice[name] = true
		}
	}
	names := slices.Sorted(maps.Keys(advice))
	fmt.Fprintln(table, strings.Join(append([]string{"collective", "size", "tried", "default", "best", "tuned"}, names...), "\t"))
	for _, size := range tune.Sizes {
		gain := func(us float64) string { return fmt.Sprintf("%s (%.2fx)", human.Microseconds(us), size.DefaultUS/us) }
		best, tuned := "the default", "-"
		if w := size.Winner; w != nil {
			best, tuned = w.Algorithm+" "+w.Protocol, gain(size.TunedUS)
			if w.Channels > 0 {
				best += ", " + human.Count(w.Channels, "channel")
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s", size.Collective, human.Bytes(size.Bytes), size.Tried, orDash(size.DefaultUS, human.Microseconds), best, tuned)
		for _, name := range names {
			fmt.Fprintf(table, "\t%s", orDash(size.Advice[name], gain))
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table)
}

// TuneAdvice says how to put a table, saved at path, to use.
func (t *Table) TuneAdvice(tune *result.Tune, path string) {
	if tune.Rules == 0 {
		t.Printf("NCCL's defaults are best of all that was tried, so %s has no rules.\n", path)
		return
	}
	t.Printf("To use the %s in any NCCL program, put these lines in /etc/nccl.conf or the environment of every rank:\n  NCCL_TUNER_PLUGIN=%s\n  NCCL_TUNER_CONFIG_FILE=%s\n",
		human.Count(tune.Rules, "rule"), tune.Plugin, path)
}
