// Two GPUs for each MPI rank, driven by one goroutine through a group: gather every NCCL rank's number.
//
//	mpirun -np 4 two-per-rank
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
	devs, err := gpu.ChooseN(ctx, world, gpu.Choice{Count: 2, Share: true})
	if err != nil {
		return err
	}
	comms, err := collectives.Config{}.ConnectAll(ctx, world, devs)
	if err != nil {
		return err
	}

	var streams [2]*gpu.Stream
	var mine, all [2]gpu.Buffer[int32]
	for i, comm := range comms {
		streams[i], err = devs[i].NewStream()
		if err != nil {
			return err
		}
		all[i], err = gpu.Alloc[int32](devs[i], comm.Size())
		if err != nil {
			return err
		}
		mine[i] = all[i].Slice(comm.Rank(), comm.Rank()+1)
		if err := mine[i].Write(streams[i], []int32{int32(comm.Rank())}); err != nil {
			return err
		}
	}

	// Outside a group, the first call could wait for the rank that this goroutine has yet to call for.
	err = collectives.Group(ctx, func() error {
		return errors.Join(
			collectives.AllGather(comms[0], mine[0], all[0], streams[0]),
			collectives.AllGather(comms[1], mine[1], all[1], streams[1]))
	})
	if err != nil {
		return err
	}
	if err := collectives.WaitAll(ctx, comms, streams[:]); err != nil {
		return err
	}

	for i, comm := range comms {
		got := make([]int32, comm.Size())
		if err := all[i].Read(streams[i], got); err != nil {
			return err
		}
		fmt.Printf("rank %d: %v\n", comm.Rank(), got)
	}
	return errors.Join(comms[0].Close(), comms[1].Close(), devs[0].Close(), devs[1].Close())
}
