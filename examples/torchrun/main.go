// A program that needs no MPI: each rank puts its number on its GPU, and all get the sum.
// It runs the same way under srun, and under mpirun if it was built with -tags mpi.
//
//	go build -o sum ./examples/torchrun
//	torchrun --nproc-per-node 8 --no-python ./sum
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
)

func main() {
	ctx := context.Background()
	world, err := bootstrap.Join(ctx, bootstrap.JoinOptions{})
	if err != nil {
		log.Fatal(err)
	}
	if err := world.Run(ctx, sumRanks); err != nil {
		log.Fatal(err)
	}
}

func sumRanks(ctx context.Context, world *bootstrap.World) error {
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
	buf, err := gpu.Alloc[int32](dev, 1)
	if err != nil {
		return err
	}

	value := []int32{int32(world.Rank())}
	if err := buf.Write(stream, value); err != nil {
		return err
	}
	if err := collectives.AllReduce(comm, buf, buf, collectives.Sum, stream); err != nil {
		return err
	}
	if err := buf.ReadContext(ctx, stream, value); err != nil {
		return err
	}
	fmt.Printf("rank %d of %d: the ranks add up to %d\n", world.Rank(), world.Size(), value[0])
	return errors.Join(comm.Close(), dev.Close())
}
