package nccl

import (
	"context"
	"math"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

func (d *device) CopyRate(ctx context.Context, bytes int, withHost bool) (float64, error) {
	onGPU := d.buffers[plan.Send].Slice(0, bytes)
	if !withHost {
		return d.bestCopyRate(ctx, onGPU, d.buffers[plan.Recv].Slice(0, bytes))
	}

	onHost, _, err := gpu.AllocMapped[uint8](d.gpu, bytes)
	if err != nil {
		return 0, err
	}
	defer onHost.Close()

	toGPU, err := d.bestCopyRate(ctx, onGPU, onHost.View)
	if err != nil {
		return 0, err
	}
	toHost, err := d.bestCopyRate(ctx, onHost.View, onGPU)
	return min(toGPU, toHost), err
}

// bestCopyRate gives the best of a few tries in GB/s, since noise only ever slows one.
func (d *device) bestCopyRate(ctx context.Context, to, from gpu.View) (float64, error) {
	const tries, copiesPerTry = 3, 4

	best := time.Duration(math.MaxInt64)
	for range tries {
		start := time.Now()
		for range copiesPerTry {
			if err := to.CopyFrom(d.stream, from); err != nil {
				return 0, err
			}
		}
		if err := d.stream.Wait(ctx); err != nil {
			return 0, err
		}
		best = min(best, time.Since(start))
	}
	return float64(copiesPerTry*to.Bytes()) / float64(best), nil // Bytes per nanosecond are GB/s.
}
