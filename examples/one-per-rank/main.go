// One GPU for each MPI rank: sum 32 Mi floats over all of them.
//
//	mpirun -np 8 one-per-rank
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
)

func main() {
	if err := bootstrap.Run(context.Background(), run); err != nil {
		log.Fatal(err)
	}
}

// run defers no Close: after an error that could wait for the other ranks, and Run ends the job anyway.
func run(ctx context.Context, world *bootstrap.World) error {
	dev, err := gpu.Choose(ctx, world)
	if err != nil {
		return err
	}
	comm, err := collectives.Connect(ctx, world, dev)
	if err != nil {
		return err
	}
	stream, err := dev.NewStream()
	if err != nil {
		return err
	}

	values := slices.Repeat([]float32{float32(comm.Rank() + 1)}, 32<<20)
	buf, err := gpu.Alloc[float32](dev, len(values))
	if err != nil {
		return err
	}
	if err := buf.Write(stream, values); err != nil {
		return err
	}

	if err := collectives.AllReduce(comm, buf, buf, collectives.Sum, stream); err != nil {
		return err
	}
	if err := comm.Wait(ctx, stream); err != nil {
		return err
	}

	if err := buf.Read(stream, values); err != nil {
		return err
	}
	least, most := slices.Min(values), slices.Max(values)
	fmt.Printf("rank %d of %d: sums from %v to %v\n", comm.Rank(), comm.Size(), least, most)
	return errors.Join(comm.Close(), dev.Close())
}
