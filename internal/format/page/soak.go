package page

import (
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

type soak struct {
	Facts  string
	Charts []chart
}

func drawSoak(s *result.Soak) *soak {
	view := &soak{Facts: fmt.Sprintf("%s in %s; %d wrong, %d stalled; recoveries: %d",
		human.Count(int(s.Operations), "operation"), clock(s.Seconds), s.Wrong, s.Stalls, s.Recoveries)}
	if s.DriftPercent != nil {
		view.Facts += fmt.Sprintf("; drift %+.1f%%", *s.DriftPercent)
	}
	var events []mark
	for _, event := range s.Events {
		events = append(events, mark{X: event.AtSeconds, Text: event.Message})
	}
	plot := func(title string, word func(float64) string, value func(result.SoakPoint) float64) {
		var t trace
		measured := false
		for _, point := range s.Timeline {
			text := clock(point.StartSeconds) + ": " + word(value(point))
			if point.Throttled {
				text += ", throttled"
			}
			t.marks, measured = append(t.marks, mark{point.StartSeconds + point.Seconds/2, value(point), text}), measured || value(point) > 0
		}
		if measured {
			view.Charts = append(view.Charts, draw(title, elapsed(s.Seconds), linear(round(word)), []trace{t}, events))
		}
	}
	plot("Bus bandwidth", human.Bandwidth, func(p result.SoakPoint) float64 { return p.BusBW })
	plot("Slowest operation", human.Microseconds, func(p result.SoakPoint) float64 { return p.MaxUS })
	plot("Hottest GPU", func(c float64) string { return fmt.Sprintf("%.0f °C", c) }, func(p result.SoakPoint) float64 { return float64(p.TemperatureC) })
	return view
}

// elapsed ends with the run, and counts in the unit that suits its length.
func elapsed(seconds float64) scale {
	return func(_, high float64) axis {
		high = max(high, seconds)
		unit, name := 1.0, "s"
		if high >= 3*3600 {
			unit, name = 3600, "h"
		} else if high >= 180 {
			unit, name = 60, "min"
		}
		a := axis{high: high, label: func(at float64) string { return fmt.Sprintf("%.4g %s", at/unit, name) }}
		for _, tick := range linear(nil)(0, high/unit).ticks {
			if tick*unit <= high {
				a.ticks = append(a.ticks, tick*unit)
			}
		}
		return a
	}
}

func clock(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
}
