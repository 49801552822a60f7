// Split a communicator under a deadline: the even ranks sum their numbers, and so do the odd ones.
//
//	mpirun -np 4 split
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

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
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	// With too few GPUs ranks share them, if NCCL_MULTI_RANK_GPU_ENABLE=1 is set.
	devs, err := gpu.ChooseN(ctx, world, gpu.Choice{Share: true})
	if err != nil {
		return err
	}
	dev := devs[0]
	all, err := collectives.Config{NonBlocking: true}.Connect(ctx, world, dev)
	if err != nil {
		return err
	}
	half, err := all.Split(ctx, all.Rank()%2, all.Rank(), nil)
	if err != nil {
		return err
	}

	stream, err := dev.NewStream()
	if err != nil {
		return err
	}
	sum := []int32{int32(all.Rank())}
	buf, err := gpu.Alloc[int32](dev, len(sum))
	if err != nil {
		return err
	}
	if err := buf.Write(stream, sum); err != nil {
		return err
	}

	if err := collectives.AllReduce(half, buf, buf, collectives.Sum, stream); err != nil {
		return err
	}
	if err := half.Wait(ctx, stream); err != nil {
		return err
	}

	if err := buf.Read(stream, sum); err != nil {
		return err
	}
	fmt.Printf("rank %d is %d of %d in its half, whose sum is %d\n", all.Rank(), half.Rank(), half.Size(), sum[0])
	return errors.Join(half.Close(), all.Close(), dev.Close())
}
