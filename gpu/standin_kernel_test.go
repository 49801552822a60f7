package gpu_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// standInWithKernel has the kernel scale(float *, int64_t, float) and the variable int limits[2].
func standInWithKernel() standin.Machine {
	machine := standin.EightGPUs()
	machine.Kernels = map[string][]int{"scale": {8, 8, 4}}
	machine.Globals = map[string][]int{"limits": {3, 70000}}
	return machine
}

func standInScale(dev *gpu.Device) *gpu.Kernel {
	return standin.Must(standin.Must(dev.Load([]byte("image"))).Kernel("scale"))
}

func TestStandInALaunchHasItsShapeAndArguments(t *testing.T) {
	standin.Run(t, standInWithKernel(), func(host *standin.Host) {
		dev, stream, buffer := standInOpen(t, 7, 1, 2, 3)
		part := buffer.Slice(1, 3)
		shape := gpu.Shape{Blocks: 5, Threads: 64, SharedBytes: 100 << 10}
		standin.WantOK(t, standInScale(dev).Launch(stream, shape, part, int64(2), float32(1.5)))

		pointer := binary.NativeEndian.AppendUint64(nil, uint64(standin.Must(part.Pointer())))
		launch := host.Calls("cuLaunchKernel")[0]
		standin.WantEqual(t, "the GPU", launch.GPU, 7)
		standin.WantEqual(t, "the launch", launch.Args, map[string]string{
			"name": "scale", "blocks": "5", "threads": "64", "shared": "102400",
			"arguments": fmt.Sprintf("%x,0200000000000000,0000c03f", pointer),
		})
	})
}

func TestStandInABadLaunchIsExplained(t *testing.T) {
	standin.Run(t, standInWithKernel(), func(*standin.Host) {
		dev, stream, buffer := standInOpen(t, 0, 1)
		kernel := standInScale(dev)
		one := gpu.Shape{Blocks: 1, Threads: 1}
		good := []any{buffer, int64(1), float32(1)}

		for _, c := range []struct {
			shape gpu.Shape
			args  []any
			want  string
		}{
			{shape: one, args: good[:2], want: "it takes 3 arguments, not 2"},
			{shape: one, args: []any{buffer, int64(1), 1.5}, want: "argument 3, of type float64, has 8 bytes"},
			{shape: one, args: []any{new(1), int64(1), float32(1)}, want: "*int holds Go pointers"},
			{shape: one, args: []any{nil, int64(1), float32(1)}, want: "nil has no size"},
			{shape: gpu.Shape{Blocks: 1}, args: good, want: "cannot have the shape"},
			{shape: gpu.Shape{Blocks: 1, Threads: 2048}, args: good, want: "launching scale as 1 blocks of 2048"},
			{shape: gpu.Shape{Blocks: 1, Threads: 1, SharedBytes: 1 << 20}, args: good, want: "bytes of shared memory"},
		} {
			standin.WantError(t, kernel.Launch(stream, c.shape, c.args...), nil, c.want)
		}
	})
}

func TestStandInADriverThatCannotListParametersStillLaunches(t *testing.T) {
	machine := standInWithKernel()
	machine.Driver = 12020
	standin.Run(t, machine, func(host *standin.Host) {
		dev, stream, buffer := standInOpen(t, 0, 1)
		standin.WantOK(t, standInScale(dev).Launch(stream, gpu.Shape{Blocks: 1, Threads: 1}, buffer, 1, float32(1)))
		standin.WantEqual(t, "launches", len(host.Calls("cuLaunchKernel")), 1)
	})
}

func TestStandInACooperativeLaunchTakesItsShareOfTheGPU(t *testing.T) {
	machine := standInWithKernel()
	machine.GPUs[1].Multiprocessors = 30
	standin.Run(t, machine, func(host *standin.Host) {
		dev, stream, buffer := standInOpen(t, 1, 1)
		kernel := standInScale(dev)
		launch := func(sharers, blocks int) error {
			dev.SetSharers(sharers)
			return kernel.LaunchCooperative(stream, gpu.Shape{Blocks: blocks, Threads: 512}, buffer, 1, float32(1))
		}
		standin.WantOK(t, launch(1, 0))
		standin.WantOK(t, launch(3, 0))
		standin.WantOK(t, launch(3, 7))
		standin.WantError(t, launch(121, 0), nil, "GPU 1 holds 120 blocks of 512 threads, too few for 121 ranks")

		var blocks []int
		for _, call := range host.Calls("cuLaunchCooperativeKernel") {
			blocks = append(blocks, call.Int("blocks"))
		}
		standin.WantEqual(t, "blocks", blocks, []int{120, 40, 7})
	})
}

func TestStandInAModulesSymbolsEndWithIt(t *testing.T) {
	standin.Run(t, standInWithKernel(), func(*standin.Host) {
		dev, stream, buffer := standInOpen(t, 0, 1)
		module := standin.Must(dev.Load([]byte("image")))
		kernel := standin.Must(module.Kernel("scale"))
		limits := gpu.Typed[int32](standin.Must(module.Global("limits")))
		standin.WantEqual(t, "the variable", standInRead(limits), []int32{3, 70000})
		standin.WantError(t, standin.ErrorOf(module.Kernel("limits")), nil, `no kernel "limits"`)
		standin.WantError(t, standin.ErrorOf(module.Global("scale")), nil, `no variable "scale"`)

		standin.WantOK(t, module.Close())
		standin.WantError(t, limits.Zero(stream), gpu.ErrClosed)
		err := kernel.Launch(stream, gpu.Shape{Blocks: 1, Threads: 1}, buffer, 1, float32(1))
		standin.WantError(t, err, gpu.ErrClosed)
	})
}
