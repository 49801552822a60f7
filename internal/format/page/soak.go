package page

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// soakView draws a soak.
type soakView struct {
	*result.Soak
	run *run
	// start is the time of day from which the soak's offsets count. It is zero if unknown.
	start time.Time
}

func soakSection(r *run) section {
	v := soakView{Soak: r.Soak, run: r, start: r.Soak.Started}
	facts := fmt.Sprintf("%s in %s; %d wrong, %d stalled; recoveries: %d",
		human.Count(int(v.Operations), "operation"), formatSeconds(v.Seconds), v.Wrong, v.Stalls, v.Recoveries)
	if v.DriftPercent != nil {
		facts += "; drift " + formatChange(*v.DriftPercent/100)
	}
	blocks := []block{paragraph("%s.", facts)}

	// The soak lies somewhere inside the run, and set-up takes longer than the ending.
	if v.start.IsZero() && !r.Finished.IsZero() && !r.Started.IsZero() {
		v.start = r.Finished.Add(-toDuration(v.Seconds))
		blocks = append(blocks, paragraph("Times of day are counted back from the run's end, and may be up to %s late.",
			formatSeconds(max(v.start.Sub(r.Started).Seconds(), 0.1))))
	}

	blocks = append(blocks, block{Charts: slices.Concat(
		v.chart("Bus bandwidth", func(p result.SoakPoint) float64 { return p.BusBW }, human.Bandwidth),
		v.chart("Slowest operation", func(p result.SoakPoint) float64 { return p.MaxUS }, human.Microseconds),
		v.chart("Hottest GPU", func(p result.SoakPoint) float64 { return float64(p.TemperatureC) }, formatCelsius),
	)})
	blocks = append(blocks, folded("The timeline, as a table", v.timeline()))
	blocks = append(blocks, v.events().foldedAfter(shownRows)...)
	blocks = append(blocks, v.pauses(), v.cases())
	blocks = append(blocks, v.gpus().foldedAfter(shownRows)...)
	if v.Load != nil {
		blocks = append(blocks, tabulateLoad(v.Load).foldedAfter(shownRows)...)
	}
	return section{Title: "Soak", Blocks: blocks}
}

// chart draws one value over time, with the events. It gives nothing if the value was never measured.
func (v soakView) chart(title string, valueOf func(result.SoakPoint) float64, format func(float64) string) []chart {
	if !slices.ContainsFunc(v.Timeline, func(p result.SoakPoint) bool { return valueOf(p) > 0 }) {
		return nil
	}

	var data dataLine
	for _, point := range v.Timeline {
		data.marks = append(data.marks, mark{X: point.StartSeconds + point.Seconds/2, Y: valueOf(point)})
	}
	var events []mark
	for _, event := range v.Events {
		events = append(events, mark{X: event.AtSeconds, Text: joinFacts(v.timeOfDay(event.AtSeconds), event.Message)})
	}
	return []chart{drawChart(title, elapsedScale(v.Seconds), linearScale(tickLabel(format)), []dataLine{data}, events)}
}

func (v soakView) timeOfDay(offsetSeconds float64) string {
	if v.start.IsZero() {
		return ""
	}
	return v.start.Add(toDuration(offsetSeconds)).Format("2006-01-02 15:04:05.0 MST")
}

func (v soakView) timeline() block {
	t := newTable("Timeline", "from", "time of day", "operations", "bus bandwidth", "slowest", "stalls", "hottest GPU")
	for _, p := range v.Timeline {
		heat := cell{Text: ifKnown(float64(p.TemperatureC), formatCelsius)}
		if p.Throttled {
			heat = shaded(warned, joinFacts(heat.Text, "throttled"))
		}
		t.addCells(append(cells(formatSeconds(p.StartSeconds), v.timeOfDay(p.StartSeconds), fmt.Sprint(p.Operations),
			human.Bandwidth(p.BusBW), human.Microseconds(p.MaxUS), fmt.Sprint(p.Stalls)), heat)...)
	}
	return t.block()
}

func (v soakView) events() *table {
	t := newProseTable("Events, which are the dotted lines in the charts", "after", "time of day", "event", "at fault")
	for _, e := range v.Events {
		t.add(formatSeconds(e.AtSeconds), v.timeOfDay(e.AtSeconds), e.Message, v.run.nameRanks(e.Ranks))
	}
	return t
}

func (v soakView) pauses() block {
	t := newTable("Hosts that stood still while the others ran", "host", "ranks", "stalls")
	for _, p := range v.Pauses {
		t.add(p.Host, listRanks(p.Ranks), fmt.Sprint(p.Stalls))
	}
	return t.block()
}

func (v soakView) cases() block {
	t := newTable("Times of operations", "collective", "size", "operations", "p50", "p99", "p99.9", "max")
	for _, c := range v.Cases {
		t.add(c.Collective, human.Bytes(c.Bytes), fmt.Sprint(c.Operations), human.Microseconds(c.P50US),
			human.Microseconds(c.P99US), human.Microseconds(c.P999US), human.Microseconds(c.MaxUS))
	}
	return t.block()
}

func (v soakView) gpus() *table {
	t := newProseTable("GPUs", "host", "rank", "hottest", "most power", "throttling", "new errors")
	for _, gpu := range v.GPUs {
		var grown []string
		for _, counter := range slices.Sorted(maps.Keys(gpu.NewErrors)) {
			if n := gpu.NewErrors[counter]; n > 0 {
				grown = append(grown, fmt.Sprint(counter, " +", n))
			}
		}
		t.add(v.run.rank(gpu.Rank).Host, strconv.Itoa(gpu.Rank), ifKnown(float64(gpu.MaxTemperatureC), formatCelsius),
			ifKnown(gpu.MaxPowerW, formatWatts), strings.Join(gpu.Throttling, ", "), strings.Join(grown, ", "))
	}
	return t
}

func tabulateLoad(load *result.GPUStage) *table {
	t := newTable("Full load, in "+load.Unit+", worst first", "host", "rank", "figure", "good GPUs", "grade")
	readings := readingsOfGPUStage(*load, 0)
	slices.SortStableFunc(readings, compareReadings)
	for _, r := range readings {
		t.addCells(cell{Text: r.host}, cell{Text: listRanks(r.ranks)}, r.cell(),
			cell{Text: ifKnown(r.reference, human.Figure)}, cell{Text: meanings[r.shade]})
	}
	return t
}

func formatCelsius(degrees float64) string { return fmt.Sprintf("%.0f °C", degrees) }

func formatWatts(watts int) string { return fmt.Sprint(watts, " W") }

func toDuration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// formatSeconds formats a duration to a tenth of a second, such as "1h2m3.4s".
func formatSeconds(seconds float64) string {
	return toDuration(seconds).Round(100 * time.Millisecond).String()
}
