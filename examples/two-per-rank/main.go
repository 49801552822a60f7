// Two GPUs for each MPI rank, driven by one goroutine through a group: gather every NCCL rank's number.
//
//	mpirun -np 4 two-per-rank
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/examples/internal/must"
	"github.com/ncclrun/ncclrun/gpu"
)

func main() {
	ctx := context.Background()
	world := must.Get(bootstrap.Init(ctx))
	defer world.Close()
	// With too few GPUs ranks share them, if NCCL_MULTI_RANK_GPU_ENABLE=1 is set.
	devs := must.Get(gpu.ChooseN(ctx, world, gpu.Choice{Count: 2, Share: true}))
	comms := must.Get(collectives.Config{}.ConnectAll(ctx, world, devs))

	var streams [2]*gpu.Stream
	var mine, all [2]gpu.Buffer[int32]
	for i, comm := range comms {
		streams[i] = must.Get(devs[i].NewStream())
		all[i] = must.Get(gpu.Alloc[int32](devs[i], comm.Size()))
		mine[i] = all[i].Slice(comm.Rank(), comm.Rank()+1)
		must.Do(mine[i].Write(streams[i], []int32{int32(comm.Rank())}))
	}
	must.Do(collectives.Group(ctx, func() error {
		return errors.Join(
			collectives.AllGather(comms[0], mine[0], all[0], streams[0]),
			collectives.AllGather(comms[1], mine[1], all[1], streams[1]))
	}))
	must.Do(collectives.WaitAll(ctx, comms, streams[:]))

	for i, comm := range comms {
		got := make([]int32, comm.Size())
		must.Do(all[i].Read(streams[i], got))
		fmt.Printf("rank %d: %v\n", comm.Rank(), got)
	}
	must.Do(errors.Join(comms[0].Close(), comms[1].Close(), devs[0].Close(), devs[1].Close()))
}
