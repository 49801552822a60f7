// Symmetric windows: put a number into the next rank's window, then sum what arrived. It needs NCCL 2.29.
//
//	mpirun -np 2 windows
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
	if err := bootstrap.Run(context.Background(), run); err != nil {
		log.Fatal(err)
	}
}

// run defers no Close: after an error that could wait for the other ranks, and Run ends the job anyway.
func run(ctx context.Context, world *bootstrap.World) error {
	// With too few GPUs ranks share them, if NCCL_MULTI_RANK_GPU_ENABLE=1 is set.
	devs, err := gpu.ChooseN(ctx, world, gpu.Choice{Share: true})
	if err != nil {
		return err
	}
	dev := devs[0]
	comm, err := collectives.Connect(ctx, world, dev)
	if err != nil {
		return err
	}
	stream, err := dev.NewStream()
	if err != nil {
		return err
	}

	values := []float32{float32(10 + comm.Rank()), 0, 0}
	buf, err := collectives.Alloc[float32](dev, len(values))
	if err != nil {
		return err
	}
	if err := buf.Write(stream, values); err != nil {
		return err
	}
	window, err := comm.RegisterWindow(ctx, buf)
	if err != nil {
		return err
	}
	mine, inbox, sum := buf.Slice(0, 1), buf.Slice(1, 2), buf.Slice(2, 3)
	inboxOffset := mine.Bytes()

	next := collectives.Peer{Rank: (comm.Rank() + 1) % comm.Size()}
	previous := collectives.Peer{Rank: (comm.Rank() + comm.Size() - 1) % comm.Size()}
	if err := collectives.PutSignal(comm, mine, next, window, inboxOffset, stream); err != nil {
		return err
	}
	if err := collectives.WaitSignal(comm, []collectives.Signals{{From: previous, Count: 1}}, stream); err != nil {
		return err
	}
	if err := collectives.AllReduce(comm, inbox, sum, collectives.Sum, stream); err != nil {
		return err
	}
	if err := comm.Wait(ctx, stream); err != nil {
		return err
	}

	if err := buf.Read(stream, values); err != nil {
		return err
	}
	fmt.Printf("rank %d received %v, and the sum is %v\n", comm.Rank(), values[1], values[2])

	// No window may close while a peer uses it.
	if err := world.Barrier(ctx); err != nil {
		return err
	}
	return errors.Join(comm.Close(), dev.Close())
}
