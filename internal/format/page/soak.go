package page

import (
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// soakView is what the page shows of a soak, apart from its tables.
type soakView struct {
	Facts  string
	Charts []chart
}

func drawSoak(soak *result.Soak) *soakView {
	operations := human.Count(int(soak.Operations), "operation")
	view := &soakView{Facts: fmt.Sprintf("%s in %s; %d wrong, %d stalled; recoveries: %d",
		operations, formatSeconds(soak.Seconds), soak.Wrong, soak.Stalls, soak.Recoveries)}
	if soak.DriftPercent != nil {
		view.Facts += fmt.Sprintf("; drift %+.1f%%", *soak.DriftPercent)
	}

	busBW := func(p result.SoakPoint) float64 { return p.BusBW }
	slowest := func(p result.SoakPoint) float64 { return p.MaxUS }
	temperature := func(p result.SoakPoint) float64 { return float64(p.TemperatureC) }
	view.addChart(soak, "Bus bandwidth", busBW, human.Bandwidth)
	view.addChart(soak, "Slowest operation", slowest, human.Microseconds)
	view.addChart(soak, "Hottest GPU", temperature, formatCelsius)
	return view
}

// addChart charts one value of a soak over time, with its events. It adds nothing if the value was never measured.
func (v *soakView) addChart(
	soak *result.Soak, title string, valueOf func(result.SoakPoint) float64, format func(float64) string,
) {
	if !slices.ContainsFunc(soak.Timeline, func(p result.SoakPoint) bool { return valueOf(p) > 0 }) {
		return
	}

	var data dataLine
	for _, point := range soak.Timeline {
		value := valueOf(point)
		tip := formatSeconds(point.StartSeconds) + ": " + format(value)
		if point.Throttled {
			tip += ", throttled"
		}
		data.marks = append(data.marks, mark{X: point.StartSeconds + point.Seconds/2, Y: value, Text: tip})
	}

	var events []mark
	for _, event := range soak.Events {
		events = append(events, mark{X: event.AtSeconds, Text: event.Message})
	}
	c := drawChart(title, elapsedScale(soak.Seconds), linearScale(tickLabel(format)), []dataLine{data}, events)
	v.Charts = append(v.Charts, c)
}

func formatCelsius(degrees float64) string { return fmt.Sprintf("%.0f °C", degrees) }

// formatSeconds formats a duration to a tenth of a second, such as "1h2m3.4s".
func formatSeconds(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
}
