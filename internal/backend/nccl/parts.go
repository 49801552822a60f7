package nccl

import (
	"context"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
)

// Parts is Comm.FirstRank for one of this back end's communicators.
func Parts(of backend.Comm) (*collectives.Comm, *gpu.Stream) { return of.(*Comm).FirstRank() }

// CopyRate calls the device's method of that name.
func CopyRate(ctx context.Context, of backend.Device, bytes int, withHost bool) (float64, error) {
	return of.CopyRate(ctx, bytes, withHost)
}
