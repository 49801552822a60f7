package nccl

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// Parts gives the first rank of one of this back end's communicators, for work that is no collective.
func Parts(of backend.Comm) (*collectives.Comm, *gpu.Stream) {
	return of.(*Comm).FirstRank()
}

// CopyRate measures, in GB/s, a copy between one of this back end's devices' buffers, or else the slower direction
// between a buffer and host memory.
func CopyRate(ctx context.Context, of backend.Device, bytes int, withHost bool) (float64, error) {
	return of.CopyRate(ctx, bytes, withHost)
}

func (d *device) CopyRate(ctx context.Context, bytes int, withHost bool) (float64, error) {
	a, b := d.buffers[plan.Send].Slice(0, bytes), d.buffers[plan.Recv].Slice(0, bytes)
	if !withHost {
		return d.copyRate(ctx, a, b)
	}
	host, _, err := gpu.AllocMapped[uint8](d.gpu, bytes)
	if err != nil {
		return 0, err
	}
	defer host.Close()
	in, inErr := d.copyRate(ctx, a, host.View)
	out, outErr := d.copyRate(ctx, host.View, a)
	return min(in, out), cmp.Or(inErr, outErr)
}

func (d *device) copyRate(ctx context.Context, to, from gpu.View) (float64, error) {
	const tries, copies = 3, 4
	best := time.Duration(math.MaxInt64)
	for range tries {
		start := time.Now()
		for range copies {
			if err := to.CopyFrom(d.stream, from); err != nil {
				return 0, err
			}
		}
		if err := d.stream.Wait(ctx); err != nil {
			return 0, err
		}
		best = min(best, time.Since(start))
	}
	return float64(copies*to.Bytes()) / float64(best), nil
}
