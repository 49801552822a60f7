// Symmetric windows: put a number into the next rank's window, then sum what arrived. It needs NCCL 2.29.
//
//	mpirun -np 2 windows
package main

import (
	"context"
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
	dev := must.Get(gpu.ChooseN(ctx, world, gpu.Choice{Share: true}))[0]
	defer dev.Close()
	comm := must.Get(collectives.Connect(ctx, world, dev))
	defer comm.Close()
	stream := must.Get(dev.NewStream())

	buf := must.Get(collectives.Alloc[float32](dev, 3))
	values := []float32{float32(10 + comm.Rank()), 0, 0}
	must.Do(buf.Write(stream, values))
	window := must.Get(comm.RegisterWindow(ctx, buf))
	mine, inbox, sum := buf.Slice(0, 1), buf.Slice(1, 2), buf.Slice(2, 3)

	next := collectives.Peer{Rank: (comm.Rank() + 1) % comm.Size()}
	previous := collectives.Peer{Rank: (comm.Rank() + comm.Size() - 1) % comm.Size()}
	must.Do(collectives.PutSignal(comm, mine, next, window, mine.Bytes(), stream))
	must.Do(collectives.WaitSignal(comm, []collectives.Signals{{From: previous, Count: 1}}, stream))
	must.Do(collectives.AllReduce(comm, inbox, sum, collectives.Sum, stream))
	must.Do(comm.Wait(ctx, stream))

	must.Do(buf.Read(stream, values))
	fmt.Printf("rank %d received %v, and the sum is %v\n", comm.Rank(), values[1], values[2])
	must.Do(world.Barrier(ctx)) // no window may close while a peer uses it
}
