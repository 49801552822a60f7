// A kernel of your own on NCCL's device API: each rank reads a number from the next. It needs NCCL 2.29.
//
//	mpirun -np 2 custom-kernel
package main

// In a project of your own: nvcc --fatbin -std=c++17 -arch=sm_90 -I$NCCL_HOME/include rotate.cu
//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --nccl nccl-2.29.2 --archs 80,90 rotate.cu

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
)

//go:embed rotate.fatbin
var image []byte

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

	values := []int32{int32(10 + comm.Rank()), 0}
	buf, err := collectives.Alloc[int32](dev, len(values))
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

	if err := launchRotate(ctx, comm, window, stream); err != nil {
		return err
	}
	if err := comm.Wait(ctx, stream); err != nil {
		return err
	}

	if err := buf.Read(stream, values); err != nil {
		return err
	}
	fmt.Printf("rank %d read %d\n", comm.Rank(), values[1])

	// No window may close while a peer uses it.
	if err := world.Barrier(ctx); err != nil {
		return err
	}
	return errors.Join(comm.Close(), dev.Close())
}

// launchRotate queues the kernel of rotate.cu, with the device communicator that it needs.
func launchRotate(ctx context.Context, comm *collectives.Comm, window *collectives.Window, stream *gpu.Stream) error {
	module, err := comm.Device().Load(image)
	if err != nil {
		return err
	}
	deviceComm, err := comm.NewDeviceComm(ctx, module, collectives.Requirements{LSABarriers: 1})
	if err != nil {
		return err
	}
	rotate, err := module.Kernel("rotate")
	if err != nil {
		return err
	}

	commArgument, err := deviceComm.Argument()
	if err != nil {
		return err
	}
	windowArgument, err := window.Handle()
	if err != nil {
		return err
	}
	return rotate.Launch(stream, gpu.Shape{Blocks: 1, Threads: 32}, commArgument, windowArgument)
}
