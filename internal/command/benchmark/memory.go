package benchmark

import (
	"cmp"
	"context"

	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// memoryGauge follows how much free memory each stage of a run takes. A nil one does nothing.
type memoryGauge struct {
	session *measure.Session
	free    []int64 // of each device, at the last reading
	taken   []float64
	err     error
}

func newMemoryGauge(session *measure.Session, wanted bool) *memoryGauge {
	if !wanted {
		return nil
	}
	g := &memoryGauge{session: session, free: make([]int64, len(session.Backend.Devices()))}
	g.read()
	g.taken = nil
	return g
}

// read ends a stage.
func (g *memoryGauge) read() {
	if g == nil {
		return
	}
	var most int64
	for i, device := range g.session.Backend.Devices() {
		free, err := device.FreeBytes()
		most, g.free[i], g.err = max(most, g.free[i]-free), free, cmp.Or(g.err, err)
	}
	g.taken = append(g.taken, float64(most))
}

func (g *memoryGauge) finish() error {
	if g == nil {
		return nil
	}
	g.read()
	err := cmp.Or(g.err, g.session.Job.World.Max(context.Background(), g.taken))
	g.session.Job.Update(func(r *result.Report) {
		r.Memory = &result.Memory{Init: int64(g.taken[0]), Buffers: int64(g.taken[1]), Collectives: int64(g.taken[2])}
	})
	return err
}
