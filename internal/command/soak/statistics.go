package soak

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/histogram"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// An operation stalled if it took this many times its usual time, and a while longer than that too.
const (
	stallFactor = 10
	stallUS     = 50_000
	// settled is the number of times that make a usual one.
	settled = 5
)

type operation struct {
	c     plan.Case
	asked int64
	us    float64
	at    time.Duration
	// connects marks the first pass on a communicator, whose times include setting up.
	connects, wrong, throttled bool
	temperature                int
	news                       bool // some GPU has something new to tell
}

type caseKey struct {
	collective plan.Collective
	bytes      int64
}

// ledger keeps a soak's figures in memory that does not grow with its length.
type ledger struct {
	result.Soak
	order []caseKey
	times map[caseKey]*histogram.Histogram

	point             result.SoakPoint
	busBytes, busyUS  float64
	now, pointSeconds float64
}

func newLedger(options Options) *ledger {
	seconds := options.Duration.Seconds()
	return &ledger{
		Soak:  result.Soak{PlannedSeconds: seconds, OnFault: options.OnFault, Timeline: []result.SoakPoint{}, Events: []result.SoakEvent{}, GPUs: []result.SoakGPU{}},
		times: map[caseKey]*histogram.Histogram{}, pointSeconds: max(seconds/(result.MaxSoakPoints-1), 0.1),
	}
}

func (l *ledger) add(op operation) {
	l.Operations, l.now = l.Operations+1, op.at.Seconds()
	if op.wrong {
		l.Wrong++
	}
	if op.connects {
		return
	}
	key := caseKey{op.c.Collective, op.asked}
	if l.times[key] == nil {
		l.times[key], l.order = new(histogram.Histogram), append(l.order, key)
	}
	times, p := l.times[key], &l.point
	if op.us > stallUS && times.Count() >= settled && op.us > stallFactor*times.Quantile(0.5)/1e3 {
		l.Stalls, p.Stalls = l.Stalls+1, p.Stalls+1
		l.event(op.at, "stall", fmt.Sprintf("%s took %s, and usually takes %s", op.c, human.Microseconds(op.us), human.Microseconds(times.Quantile(0.5)/1e3)), nil)
	}
	times.Add(int64(op.us * 1e3))
	l.busBytes, l.busyUS = l.busBytes+op.c.Throughput(1)*1e9, l.busyUS+op.us
	p.Operations, p.MaxUS, p.TemperatureC, p.Throttled = p.Operations+1, max(p.MaxUS, op.us), max(p.TemperatureC, op.temperature), p.Throttled || op.throttled
}

// endPass may close a point of the timeline. Points hold whole passes, so that their bandwidths compare.
func (l *ledger) endPass() (closed bool) {
	p := &l.point
	if p.Seconds = l.now - p.StartSeconds; p.Seconds < l.pointSeconds || p.Operations == 0 || l.now >= l.PlannedSeconds {
		return false
	}
	p.BusBW = l.busBytes / l.busyUS / 1e3
	l.Timeline, l.point, l.busBytes, l.busyUS = append(l.Timeline, *p), result.SoakPoint{StartSeconds: l.now}, 0, 0
	return true
}

// event drops stalls first when there are too many, as the others are few and matter more.
func (l *ledger) event(at time.Duration, kind, message string, ranks []int) {
	if len(l.Events) == result.MaxSoakEvents {
		stall := slices.IndexFunc(l.Events, func(e result.SoakEvent) bool { return e.Kind == "stall" })
		if kind == "stall" || stall < 0 {
			return
		}
		l.Events = slices.Delete(l.Events, stall, stall+1)
	}
	l.Events = append(l.Events, result.SoakEvent{AtSeconds: at.Seconds(), Kind: kind, Message: message, Ranks: append([]int{}, ranks...)})
}

func (l *ledger) section(elapsed time.Duration) *result.Soak {
	s := l.Soak
	// Operations are dated by the clock that is furthest on, which need not be this process's.
	s.Seconds, s.Events, s.Cases = max(elapsed.Seconds(), l.now), slices.Clone(s.Events), []result.SoakCase{}
	for _, key := range l.order {
		times := l.times[key]
		us := func(q float64) float64 { return math.Round(times.Quantile(q)) / 1e3 }
		s.Cases = append(s.Cases, result.SoakCase{
			Collective: key.collective.String(), Bytes: key.bytes, Operations: times.Count(), P50US: us(0.5), P99US: us(0.99), P999US: us(0.999), MaxUS: us(1),
		})
	}
	if quarter := len(s.Timeline) / 4; quarter >= 2 {
		if first := medianBus(s.Timeline[:quarter]); first > 0 {
			s.DriftPercent = new(100 * (medianBus(s.Timeline[len(s.Timeline)-quarter:])/first - 1))
		}
	}
	return &s
}

func medianBus(points []result.SoakPoint) float64 {
	rates := make([]float64, len(points))
	for i, point := range points {
		rates[i] = point.BusBW
	}
	return result.Median(rates)
}
