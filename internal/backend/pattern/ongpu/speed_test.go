package ongpu

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
)

// perCall is the wall time of call, with the work that it queues.
func (on bench) perCall(b *testing.B, call func() error) time.Duration {
	must(b, call())
	must(b, on.stream.Wait(context.Background()))
	start := time.Now()
	for range b.N {
		must(b, call())
	}
	must(b, on.stream.Wait(context.Background()))
	return time.Since(start) / time.Duration(b.N)
}

func (on bench) time(b *testing.B, view gpu.View, spec pattern.Spec) (fill, check time.Duration) {
	fill = on.perCall(b, func() error { return on.Fill(on.stream, view, spec) })
	check = on.perCall(b, func() error {
		wrong, err := on.Check(on.stream, view, spec)
		if wrong.Count != 0 {
			return fmt.Errorf("%+v", wrong)
		}
		return err
	})
	return fill, check
}

// BenchmarkBandwidth sets each kernel beside a copy that moves as many bytes: half of them read, half written.
func BenchmarkBandwidth(b *testing.B) {
	const bytes = 8 << 30
	on := newBench(b, bytes)
	measure := func(name string, spec pattern.Spec) {
		b.Run(spec.Type.String()+"/"+name, func(b *testing.B) {
			fill, check := on.time(b, on.memory.As(gpu.DataType(spec.Type)), spec)
			copying := on.perCall(b, func() error {
				return on.memory.Slice(0, bytes/2).CopyFrom(on.stream, on.memory.View.Slice(bytes/2, bytes))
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
	measure("unaligned/sum", pattern.Spec{Kind: pattern.Input, Type: element.Float32, Ranks: 8, First: 1})
	measure("unaligned/max", pattern.Spec{Kind: pattern.Input, Type: element.Float32, Op: element.Max, Ranks: 8, First: 1})
}

func BenchmarkLatency(b *testing.B) {
	on := newBench(b, 256<<20)
	for _, typ := range []element.Type{element.Float32, element.Float8E4M3} {
		for _, bytes := range []int{8, 8 << 10, 8 << 20, 256 << 20} {
			b.Run(fmt.Sprintf("%v/%d", typ, bytes), func(b *testing.B) {
				fill, check := on.time(b, on.memory.Slice(0, bytes).As(gpu.DataType(typ)), pattern.Spec{Kind: pattern.Input, Type: typ, Ranks: 2})
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(fill)/1e3, "fill-us")
				b.ReportMetric(float64(check)/1e3, "check-us")
			})
		}
	}
}
