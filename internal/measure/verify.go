package measure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// Wrong is the wrong data that one device held.
type Wrong struct {
	Device int    // its place among the devices of its process
	Count  int64  // the number of wrong elements
	Text   string // says which element was first, and what it held
}

// Verify runs check rounds. For each device that had wrong data, it gives what was wrong in the first such round.
func (m *Meter) Verify(ctx context.Context, c plan.Case, rounds int) ([]Wrong, error) {
	return m.verify(ctx, c, rounds, (*lane).runAsTimed)
}

// VerifyTimed is one check round whose operation is also timed, from a barrier. It gives the slowest lane's time.
func (m *Meter) VerifyTimed(ctx context.Context, c plan.Case) (us float64, wrong []Wrong, err error) {
	wrong, err = m.verify(ctx, c, 1, func(l *lane, ctx context.Context) error {
		if err := l.barrier(ctx); err != nil {
			return err
		}
		return l.runOnce(ctx)
	})
	if err != nil {
		return 0, nil, err
	}
	return m.lastOperationUS(), wrong, nil
}

// SetRound chooses the data of the next check round, so that a meter which follows another does not repeat its data.
func (m *Meter) SetRound(round uint64) { m.round = round }

// verify runs rounds of three steps: fill the buffers, operate, and check the buffers.
func (m *Meter) verify(ctx context.Context, c plan.Case, rounds int, operate laneFunc) ([]Wrong, error) {
	if m.failure != nil { // A lane may still be using what is reset below.
		return nil, m.failure
	}
	for _, l := range m.lanes {
		l.wrong = make([]Wrong, len(l.devices))
	}

	fill := func(l *lane, ctx context.Context) error { return l.fill(ctx, c) }
	steps := []laneFunc{fill, operate, (*lane).check}
	if c.Collective == plan.SignalBarrier {
		steps = []laneFunc{fill, (*lane).checkSignalBarrier}
	}
	for range rounds {
		m.round++
		for _, run := range steps {
			if err := m.step(ctx, job.Checking, c, run); err != nil {
				return nil, err
			}
		}
	}

	var all []Wrong
	for i, l := range m.lanes {
		for d, wrong := range l.wrong {
			if wrong.Count > 0 {
				wrong.Device = i*len(l.devices) + d
				all = append(all, wrong)
			}
		}
	}
	return all, nil
}

// layout gives the buffers of one of the lane's devices in the current round.
func (l *lane) layout(device int) layout {
	return layOut(l.c, l.firstRank+device, l.meter.round, int64(l.meter.Timing.Unalign))
}

// fill prepares the case, and writes what the buffers hold before the operation.
func (l *lane) fill(ctx context.Context, c plan.Case) error {
	if err := l.prepare(c); err != nil {
		return err
	}
	for d, device := range l.devices {
		for _, p := range l.layout(d).before {
			if p.span.Count == 0 {
				continue
			}
			if err := device.Fill(p.span, p.spec); err != nil {
				return err
			}
		}
	}
	return l.waitAndTick(ctx)
}

// runAsTimed runs one operation as the timed loop will: through a graph, if the loop uses one.
func (l *lane) runAsTimed(ctx context.Context) error {
	if l.c.Collective.OneSided() { // A put does not wait until its target has been filled.
		if err := l.barrier(ctx); err != nil {
			return err
		}
	}
	if l.meter.Timing.GraphLaunches == 0 {
		return l.runOnce(ctx)
	}

	graph, err := l.Capture(func() error { return l.Enqueue(ctx, int64(l.meter.Timing.Unalign)) })
	if err != nil {
		return err
	}
	if err := graph.Launch(); err != nil {
		return err
	}
	if err := l.waitAndTick(ctx); err != nil {
		return err
	}
	return graph.Close()
}

// check compares each device's buffers with what they should hold, and keeps the first wrong outcome of each.
func (l *lane) check(context.Context) error {
	for d, device := range l.devices {
		want := l.layout(d)
		if want.output.Count > 0 && l.meter.Watcher.Injected(inject.Corrupt) {
			if err := corrupt(device, want); err != nil {
				return err
			}
		}

		wrong, err := checkDevice(device, want)
		if err != nil {
			return err
		}
		if l.wrong[d].Count == 0 {
			l.wrong[d] = wrong
		}
	}
	return nil
}

func checkDevice(device backend.Device, want layout) (Wrong, error) {
	var wrong Wrong
	for _, p := range want.after {
		if p.span.Count == 0 {
			continue
		}
		found, err := device.Check(p.span, p.spec)
		if err != nil {
			return Wrong{}, err
		}
		if found.Count > 0 && wrong.Count == 0 {
			wrong.Text = describe(found, p, want.output)
		}
		wrong.Count += found.Count
	}
	return wrong, nil
}

// corrupt makes one element wrong, as an injected fault.
func corrupt(device backend.Device, want layout) error {
	for _, p := range want.after {
		if p.span.Count > 0 {
			p.span.Count = 1
			p.spec.Inverted = true
			return device.Fill(p.span, p.spec)
		}
	}
	return nil
}

// describe formats the first wrong element of a piece, with its index counted from the start of the output.
func describe(found pattern.Mismatch, p piece, output plan.Span) string {
	index := p.span.Offset + found.Index - output.Offset
	where := ""
	if index >= output.Count {
		where = ", past the end of the output"
	}
	want, got := pattern.Format(p.spec.Type, found.Want), pattern.Format(p.spec.Type, found.Got)
	return fmt.Sprintf("first at index %d%s: wanted %s, got %s", index, where, want, got)
}

// checkSignalBarrier checks the one collective that moves no data. One process enters it late, and no other may leave
// before then. Each round has another process be late.
func (l *lane) checkSignalBarrier(ctx context.Context) error {
	if err := l.runOnce(ctx); err != nil { // NCCL connects on first use, which needs every rank.
		return err
	}

	ranksPerProcess := len(l.meter.lanes) * len(l.devices)
	processes := l.c.Ranks / ranksPerProcess
	lateProcess := int(l.meter.round % uint64(processes))
	if l.firstRank/ranksPerProcess == lateProcess {
		if err := l.barrier(ctx); err != nil {
			return err
		}
		return l.runOnce(ctx)
	}

	if err := l.enterEarly(ctx); err != nil {
		return err
	}
	if err := l.barrier(ctx); err != nil {
		return err
	}
	return l.waitAndTick(ctx)
}

// enterEarly queues the signal barrier, and counts it as wrong if it ends while the late process is still held back.
func (l *lane) enterEarly(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	if err := l.Enqueue(ctx, 0); err != nil {
		return err
	}

	err := l.Wait(brief)
	if err == nil || l.meter.Watcher.Injected(inject.Corrupt) {
		l.wrong[0] = Wrong{Count: 1, Text: "it left the barrier before every rank had entered"}
		return nil
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}
