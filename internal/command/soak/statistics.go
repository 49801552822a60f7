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

// An operation has stalled if it took more than stallFactor times the median of its case, and more than minStallUS,
// or if a process stood still for that long around it. The median counts once it rests on minSamples times.
const (
	stallFactor = 10
	minStallUS  = 50_000
	minSamples  = 5
)

const stallEvent = "stall"

// operation is the account of one operation that all the processes share. Its figures are those of the worst rank.
type operation struct {
	mixedCase
	timeUS float64
	pause  pause
	// endedAt counts from the start of the soak.
	endedAt time.Duration
	wrong   bool
	// includesSetUp marks the first pass on a communicator, in which NCCL connects. Its times are left out.
	includesSetUp bool

	temperatureC int
	throttled    bool
	// hasSensorNews says that some GPU has shown a new kind of error or throttling.
	hasSensorNews bool
}

// caseKey names the operations whose times are counted together.
type caseKey struct {
	collective plan.Collective
	bytes      int64
}

// statistics keeps a soak's figures, in memory that does not grow with the soak's length.
type statistics struct {
	result.Soak
	ranks []result.Rank
	// times has each case's times in nanoseconds, and order has its keys as they were first seen.
	times map[caseKey]*histogram.Histogram
	order []caseKey
	// nowSeconds is when the last operation ended.
	nowSeconds float64

	// point is the stretch of the timeline that is being filled. It is closed after pointSeconds.
	point        openPoint
	pointSeconds float64
}

// openPoint is a point of the timeline, with the totals that will give its bandwidth.
type openPoint struct {
	result.SoakPoint
	busBytes, busyUS float64
}

func newStatistics(options Options, ranks []result.Rank) *statistics {
	seconds := options.Duration.Seconds()
	return &statistics{
		Soak: result.Soak{
			PlannedSeconds: seconds,
			OnFault:        options.OnFault,
			Timeline:       []result.SoakPoint{},
			Events:         []result.SoakEvent{},
			GPUs:           []result.SoakGPU{},
		},
		ranks:        ranks,
		times:        map[caseKey]*histogram.Histogram{},
		pointSeconds: max(seconds/(result.MaxSoakPoints-1), 0.1),
	}
}

func (s *statistics) add(op operation) {
	s.Operations++
	s.nowSeconds = op.endedAt.Seconds()
	if op.wrong {
		s.Wrong++
	}
	if op.includesSetUp {
		return
	}

	times := s.timesOf(caseKey{collective: op.Collective, bytes: op.askedBytes})
	s.countStall(op, times)
	times.Add(int64(op.timeUS * 1e3))

	p := &s.point
	p.Operations++
	p.busBytes += op.Throughput(1) * 1e9
	p.busyUS += op.timeUS
	p.MaxUS = max(p.MaxUS, op.timeUS)
	p.TemperatureC = max(p.TemperatureC, op.temperatureC)
	p.Throttled = p.Throttled || op.throttled
}

func (s *statistics) timesOf(key caseKey) *histogram.Histogram {
	if s.times[key] == nil {
		s.times[key] = new(histogram.Histogram)
		s.order = append(s.order, key)
	}
	return s.times[key]
}

// countStall records op as a stall, if it is one beside the earlier times of its case.
func (s *statistics) countStall(op operation, earlier *histogram.Histogram) {
	heldUS := max(op.timeUS, op.pause.us)
	if heldUS <= minStallUS || earlier.Count() < minSamples {
		return
	}
	usualUS := earlier.Quantile(0.5) / 1e3
	if heldUS <= stallFactor*usualUS {
		return
	}

	s.Stalls++
	s.StalledSeconds += (heldUS - usualUS) / 1e6
	s.point.Stalls++
	message := fmt.Sprintf("%s took %s, and usually takes %s",
		op.Case, human.Microseconds(heldUS), human.Microseconds(usualUS))
	var paused []int
	if len(op.pause.ranks) > 0 && op.pause.us >= heldUS/2 {
		paused = op.pause.ranks
		host := s.ranks[paused[0]].Host
		s.countPause(host, paused)
		message += fmt.Sprintf("; %s on %s stood still for %s",
			human.Ranks(paused), human.Line(host), human.Microseconds(op.pause.us))
	}
	s.addEvent(op.endedAt, stallEvent, message, paused)
}

func (s *statistics) countPause(host string, ranks []int) {
	at := slices.IndexFunc(s.Pauses, func(p result.SoakPauses) bool { return p.Host == host })
	if at < 0 {
		at = len(s.Pauses)
		s.Pauses = append(s.Pauses, result.SoakPauses{Host: host})
	}
	all := slices.Concat(s.Pauses[at].Ranks, ranks)
	slices.Sort(all)
	s.Pauses[at].Ranks = slices.Compact(all)
	s.Pauses[at].Stalls++
}

// endPass closes the open point of the timeline if it is long enough. Points hold whole passes, so that their
// bandwidths can be compared. The last pass may be cut short, and so closes none.
func (s *statistics) endPass() (closedPoint bool) {
	p := &s.point
	p.Seconds = s.nowSeconds - p.StartSeconds
	if p.Seconds < s.pointSeconds || p.Operations == 0 || s.nowSeconds >= s.PlannedSeconds {
		return false
	}

	p.BusBW = p.busBytes / p.busyUS / 1e3
	s.Timeline = append(s.Timeline, p.SoakPoint)
	s.point = openPoint{SoakPoint: result.SoakPoint{StartSeconds: s.nowSeconds}}
	return true
}

// addEvent adds to the history. When that is full, a stall makes room for another kind of event, as those matter more.
func (s *statistics) addEvent(at time.Duration, kind, message string, ranks []int) {
	if len(s.Events) == result.MaxSoakEvents {
		oldestStall := slices.IndexFunc(s.Events, func(event result.SoakEvent) bool { return event.Kind == stallEvent })
		if kind == stallEvent || oldestStall < 0 {
			return
		}
		s.Events = slices.Delete(s.Events, oldestStall, oldestStall+1)
	}
	s.Events = append(s.Events, result.SoakEvent{
		AtSeconds: at.Seconds(),
		Kind:      kind,
		Message:   message,
		Ranks:     append([]int{}, ranks...), // The JSON has a list even if it is empty.
	})
}

// section gives the figures so far for the report. Later operations do not change it.
func (s *statistics) section(elapsed time.Duration) *result.Soak {
	section := s.Soak
	// Operations are dated by the clock that is furthest on, which need not be this process's.
	section.Seconds = max(elapsed.Seconds(), s.nowSeconds)
	section.Events = slices.Clone(s.Events)
	section.Pauses = slices.Clone(s.Pauses)
	section.DriftPercent = driftPercent(s.Timeline)

	section.Cases = []result.SoakCase{}
	for _, key := range s.order {
		times := s.times[key]
		quantileUS := func(q float64) float64 { return math.Round(times.Quantile(q)) / 1e3 }
		section.Cases = append(section.Cases, result.SoakCase{
			Collective: key.collective.String(),
			Bytes:      key.bytes,
			Operations: times.Count(),
			P50US:      quantileUS(0.5),
			P99US:      quantileUS(0.99),
			P999US:     quantileUS(0.999),
			MaxUS:      quantileUS(1),
		})
	}
	return &section
}
