package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// Wrong is the wrong data that one device held.
type Wrong struct {
	Device int // among those of its process
	Count  int64
	Text   string // says which element was first, and what it held
}

// Verify runs check rounds, and gives what was wrong in the first that failed on each device.
func (m *Meter) Verify(ctx context.Context, c plan.Case, rounds int) ([]Wrong, error) {
	return m.verify(ctx, c, rounds, (*lane).operate)
}

// VerifyTimed is one check round whose operation is also timed, from a barrier.
func (m *Meter) VerifyTimed(ctx context.Context, c plan.Case) (us float64, wrong []Wrong, err error) {
	wrong, err = m.verify(ctx, c, 1, func(l *lane, ctx context.Context) error {
		if err := l.barrier(ctx); err != nil {
			return err
		}
		start := time.Now()
		err := l.once(ctx)
		l.timeUS = microseconds(time.Since(start))
		return err
	})
	return m.lanes[0].timeUS, wrong, err
}

// SetRound chooses the data of the next check round, so that a meter which follows another does not repeat its data.
func (m *Meter) SetRound(round uint64) { m.round = round }

func (m *Meter) verify(ctx context.Context, c plan.Case, rounds int, operate func(*lane, context.Context) error) ([]Wrong, error) {
	for _, l := range m.lanes {
		l.wrong = make([]Wrong, len(l.devices))
	}
	stages := []func(*lane, context.Context) error{func(l *lane, ctx context.Context) error { return l.fill(ctx, c) }, operate, (*lane).check}
	if c.Collective == plan.SignalBarrier {
		stages[1], stages = (*lane).holdOneBack, stages[:2]
	}
	for range rounds {
		m.round++
		for _, stage := range stages {
			if err := m.step(ctx, job.Checking, c, stage); err != nil {
				return nil, err
			}
		}
	}
	var all []Wrong
	for i, l := range m.lanes {
		for d, wrong := range l.wrong {
			if wrong.Device = i*len(l.devices) + d; wrong.Count > 0 {
				all = append(all, wrong)
			}
		}
	}
	return all, nil
}

func (l *lane) layout(device int) layout {
	return layOut(l.c, l.first+device, l.meter.round, int64(l.meter.Timing.Unalign))
}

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
	return l.settle(ctx)
}

// operate runs the operation as the timed loop will: through a graph, if that does.
func (l *lane) operate(ctx context.Context) error {
	if l.c.Collective.OneSided() { // a put does not ask whether its target has been filled yet
		if err := l.barrier(ctx); err != nil {
			return err
		}
	}
	if l.meter.Timing.GraphLaunches == 0 {
		return l.once(ctx)
	}
	graph, err := l.Capture(func() error { return l.Enqueue(ctx, int64(l.meter.Timing.Unalign)) })
	if err != nil {
		return err
	}
	if err := cmp.Or(graph.Launch(), l.settle(ctx)); err != nil {
		return err
	}
	return graph.Close()
}

func (l *lane) check(context.Context) error {
	for d, device := range l.devices {
		layout := l.layout(d)
		if layout.output.Count > 0 && l.meter.Watcher.Injected(inject.Corrupt) {
			if err := l.corrupt(d, layout); err != nil {
				return err
			}
		}
		var wrong Wrong
		for _, p := range layout.after {
			if p.span.Count == 0 {
				continue
			}
			found, err := device.Check(p.span, p.spec)
			if err != nil {
				return err
			}
			if found.Count > 0 && wrong.Count == 0 {
				wrong.Text = describe(found, p, layout.output)
			}
			wrong.Count += found.Count
		}
		l.wrong[d] = cmp.Or(l.wrong[d], wrong)
	}
	return nil
}

// corrupt spoils one element for a drill.
func (l *lane) corrupt(device int, layout layout) error {
	for _, p := range layout.after {
		if p.span.Count > 0 {
			p.span.Count, p.spec.Inverted = 1, true
			return l.devices[device].Fill(p.span, p.spec)
		}
	}
	return nil
}

func describe(found pattern.Mismatch, p piece, output plan.Span) string {
	index, where := p.span.Offset+found.Index-output.Offset, ""
	if index >= output.Count {
		where = ", past the end of the output"
	}
	return fmt.Sprintf("first at index %d%s: wanted %s, got %s", index, where, pattern.Format(p.spec.Type, found.Want), pattern.Format(p.spec.Type, found.Got))
}

// holdOneBack checks a barrier, which moves no data: one process enters late, and no other may leave before then.
func (l *lane) holdOneBack(ctx context.Context) error {
	const patience = 20 * time.Millisecond
	if err := l.once(ctx); err != nil { // connecting needs everyone
		return err
	}
	m := l.meter
	processes := l.c.Ranks / (len(m.lanes) * len(l.devices))
	late := l.first/(len(m.lanes)*len(l.devices)) == int(m.round%uint64(processes))
	if !late {
		brief, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err := l.Enqueue(ctx, 0); err != nil {
			return err
		}
		if err := l.Wait(brief); err == nil || m.Watcher.Injected(inject.Corrupt) {
			l.wrong[0] = Wrong{Count: 1, Text: "it left the barrier before every rank had entered"}
		} else if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	if err := l.barrier(ctx); err != nil {
		return err
	}
	if late {
		return l.once(ctx)
	}
	return l.settle(ctx)
}
