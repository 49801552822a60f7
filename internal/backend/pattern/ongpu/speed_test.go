package ongpu

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// perCall is the wall time of call, with the work that it queues.
func (f fixture) perCall(b *testing.B, call func() error) time.Duration {
	testenv.Must(b, call())
	testenv.Must(b, f.stream.Wait(context.Background()))
	start := time.Now()
	for range b.N {
		testenv.Must(b, call())
	}
	testenv.Must(b, f.stream.Wait(context.Background()))
	return time.Since(start) / time.Duration(b.N)
}

// timeBoth gives the time of one Fill, and of one Check.
func (f fixture) timeBoth(b *testing.B, view gpu.View, spec pattern.Spec) (fill, check time.Duration) {
	fill = f.perCall(b, func() error { return f.Fill(f.stream, view, spec) })
	check = f.perCall(b, func() error {
		wrong, err := f.Check(f.stream, view, spec)
		if wrong.Count != 0 {
			return fmt.Errorf("wrong data: %+v", wrong)
		}
		return err
	})
	return fill, check
}

// BenchmarkBandwidth sets each kernel beside a copy that moves as many bytes: half of them read, half written.
func BenchmarkBandwidth(b *testing.B) {
	const bytes = 8 << 30
	f := newFixture(b, bytes)
	measure := func(name string, spec pattern.Spec) {
		b.Run(spec.Type.String()+"/"+name, func(b *testing.B) {
			fill, check := f.timeBoth(b, f.memory.As(gpu.DataType(spec.Type)), spec)
			copying := f.perCall(b, func() error {
				return f.memory.Slice(0, bytes/2).CopyFrom(f.stream, f.memory.View.Slice(bytes/2, bytes))
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(bytes/float64(copying), "copy-GB/s")
			b.ReportMetric(100*float64(copying)/float64(fill), "fill-%")
			b.ReportMetric(100*float64(copying)/float64(check), "check-%")
		})
	}
	for _, typ := range element.Types() {
		measure("moved", pattern.Spec{Type: typ, Chunk: int64(bytes / 8 / typ.Size())})
		for _, op := range element.Ops() {
			measure(op.String()+"/input", pattern.Spec{Kind: pattern.Input, Type: typ, Op: op, Ranks: 8})
			measure(op.String()+"/reduced", pattern.Spec{Kind: pattern.Reduced, Type: typ, Op: op, Ranks: 8})
		}
	}

	measure("unaligned/moved", pattern.Spec{Type: element.Float32, First: 1})
	unaligned := pattern.Spec{Kind: pattern.Input, Type: element.Float32, Ranks: 8, First: 1}
	measure("unaligned/sum", unaligned)
	unaligned.Op = element.Max
	measure("unaligned/max", unaligned)
}

func BenchmarkLatency(b *testing.B) {
	f := newFixture(b, 256<<20)
	for _, typ := range []element.Type{element.Float32, element.Float8E4M3} {
		for _, bytes := range []int{8, 8 << 10, 8 << 20, 256 << 20} {
			b.Run(fmt.Sprintf("%v/%d", typ, bytes), func(b *testing.B) {
				view := f.memory.Slice(0, bytes).As(gpu.DataType(typ))
				fill, check := f.timeBoth(b, view, pattern.Spec{Kind: pattern.Input, Type: typ, Ranks: 2})
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(fill)/1e3, "fill-us")
				b.ReportMetric(float64(check)/1e3, "check-us")
			})
		}
	}
}
