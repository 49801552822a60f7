package benchmark

import (
	"cmp"
	"context"

	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// memoryGauge measures the memory taken by three stages of a run: making the communicator, making the buffers, and
// running the collectives. A nil gauge does nothing.
type memoryGauge struct {
	session *measure.Session
	// free is the free memory of each device at the last reading.
	free []int64
	// taken has, for each stage that has ended, the most that it took on any device.
	taken []float64
	// err is the first error of any reading. It waits for finish, so that it does not cost the run its results.
	err error
}

// newMemoryGauge starts the first stage. It gives nil if no gauge is wanted.
func newMemoryGauge(session *measure.Session, wanted bool) *memoryGauge {
	if !wanted {
		return nil
	}
	g := &memoryGauge{session: session, free: make([]int64, len(session.Backend.Devices()))}
	g.read()
	return g
}

// read gives the most memory that any device has lost since the last reading.
func (g *memoryGauge) read() (mostTaken int64) {
	for i, device := range g.session.Backend.Devices() {
		free, err := device.FreeBytes()
		g.err = cmp.Or(g.err, err)
		mostTaken = max(mostTaken, g.free[i]-free)
		g.free[i] = free
	}
	return mostTaken
}

func (g *memoryGauge) endStage() {
	if g != nil {
		g.taken = append(g.taken, float64(g.read()))
	}
}

// finish ends the last stage, and records the largest figures of any process. Every process calls it.
func (g *memoryGauge) finish() error {
	if g == nil {
		return nil
	}
	g.endStage()

	j := g.session.Job
	exchangeErr := j.World.Max(context.Background(), g.taken)
	memory := &result.Memory{Init: int64(g.taken[0]), Buffers: int64(g.taken[1]), Collectives: int64(g.taken[2])}
	j.Record(func(report *result.Report) { report.Memory = memory })
	return cmp.Or(g.err, exchangeErr)
}
