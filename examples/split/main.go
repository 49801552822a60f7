// Split a communicator under a deadline: the even ranks sum their numbers, and so do the odd ones.
//
//	mpirun -np 4 split
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/examples/internal/must"
	"github.com/ncclrun/ncclrun/gpu"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	world := must.Get(bootstrap.Init(ctx))
	defer world.Close()
	// With too few GPUs ranks share them, if NCCL_MULTI_RANK_GPU_ENABLE=1 is set.
	dev := must.Get(gpu.ChooseN(ctx, world, gpu.Choice{Share: true}))[0]
	defer dev.Close()
	all := must.Get(collectives.Config{NonBlocking: true}.Connect(ctx, world, dev))
	defer all.Close()
	half := must.Get(all.Split(ctx, all.Rank()%2, all.Rank(), nil))
	defer half.Close()

	stream, buf := must.Get(dev.NewStream()), must.Get(gpu.Alloc[int32](dev, 1))
	sum := []int32{int32(all.Rank())}
	must.Do(buf.Write(stream, sum))
	must.Do(collectives.AllReduce(half, buf, buf, collectives.Sum, stream))
	must.Do(half.Wait(ctx, stream))
	must.Do(buf.Read(stream, sum))
	fmt.Printf("rank %d is %d of %d in its half, whose sum is %d\n", all.Rank(), half.Rank(), half.Size(), sum[0])
}
