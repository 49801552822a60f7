// A kernel of your own on NCCL's device API: each rank reads a number from the next. It needs NCCL 2.29.
//
//	mpirun -np 2 custom-kernel
package main

// In a project of your own: nvcc --fatbin -std=c++17 -arch=sm_90 -I$NCCL_HOME/include rotate.cu
//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --nccl nccl-2.29.2 --archs 80,90 rotate.cu

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/examples/internal/must"
	"github.com/ncclrun/ncclrun/gpu"
)

//go:embed rotate.fatbin
var image []byte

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

	buf := must.Get(collectives.Alloc[int32](dev, 2))
	values := []int32{int32(10 + comm.Rank()), 0}
	must.Do(buf.Write(stream, values))
	window := must.Get(comm.RegisterWindow(ctx, buf))

	module := must.Get(dev.Load(image))
	deviceComm := must.Get(comm.NewDeviceComm(ctx, module, collectives.Requirements{LSABarriers: 1}))
	rotate := must.Get(module.Kernel("rotate"))
	must.Do(rotate.Launch(stream, gpu.Shape{Blocks: 1, Threads: 32}, must.Get(deviceComm.Argument()), must.Get(window.Handle())))
	must.Do(comm.Wait(ctx, stream))

	must.Do(buf.Read(stream, values))
	fmt.Printf("rank %d read %d\n", comm.Rank(), values[1])
	must.Do(world.Barrier(ctx)) // no window may close while a peer uses it
}
