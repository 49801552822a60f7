// One GPU for each MPI rank: sum 32 Mi floats over all of them.
//
//	mpirun -np 8 one-per-rank
package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/examples/internal/must"
	"github.com/ncclrun/ncclrun/gpu"
)

func main() {
	ctx := context.Background()
	world := must.Get(bootstrap.Init(ctx))
	defer world.Close()
	dev := must.Get(gpu.Choose(ctx, world))
	defer dev.Close()
	comm := must.Get(collectives.Connect(ctx, world, dev))
	defer comm.Close()
	stream := must.Get(dev.NewStream())

	values := slices.Repeat([]float32{float32(comm.Rank() + 1)}, 32<<20)
	buf := must.Get(gpu.Alloc[float32](dev, len(values)))
	must.Do(buf.Write(stream, values))
	must.Do(collectives.AllReduce(comm, buf, buf, collectives.Sum, stream))
	must.Do(comm.Wait(ctx, stream))
	must.Do(buf.Read(stream, values))
	fmt.Printf("rank %d of %d: sums from %v to %v\n", comm.Rank(), comm.Size(), slices.Min(values), slices.Max(values))
}
