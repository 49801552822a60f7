package gpu_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// standInIndices returns the index in the machine of each GPU that CUDA lists.
func standInIndices(machine standin.Machine, infos []gpu.Info) []int {
	indices := []int{}
	for _, info := range infos {
		for index, card := range machine.GPUs {
			if card.UUID == info.UUID {
				indices = append(indices, index)
			}
		}
	}
	return indices
}

func TestStandInListJoinsCUDAAndNVMLByUUID(t *testing.T) {
	machine := standin.EightGPUs()
	machine.CUDAOrder = []int{5, 4, 7, 6, 1, 0, 3, 2}
	machine.GPUs[7].Capability = 86
	machine.GPUs[7].Multiprocessors = 84
	standin.Run(t, machine, func(host *standin.Host) {
		var want []gpu.Info
		for index, inMachine := range machine.CUDAOrder {
			card := machine.GPUs[inMachine]
			want = append(want, gpu.Info{
				Index: index, Name: card.Name, UUID: card.UUID, PCIAddress: card.PCIAddress,
				Capability: card.Capability, Multiprocessors: card.Multiprocessors,
				TotalBytes: card.MemoryBytes, FreeBytes: card.MemoryBytes,
			})
		}
		standin.WantEqual(t, "GPUs", standin.Must(gpu.List()), want)
		standin.WantEqual(t, "contexts opened", len(host.Calls("cuDevicePrimaryCtxRetain")), 0)
		standin.WantEqual(t, "driver", standin.Must(gpu.DriverVersion()), machine.Driver)
	})
}

func TestStandInListWorksWithoutNVML(t *testing.T) {
	machine := standin.EightGPUs()
	machine.NoNVML = true
	standin.Run(t, machine, func(*standin.Host) {
		card := machine.GPUs[3]
		standin.WantEqual(t, "GPU 3", standin.Must(gpu.List())[3], gpu.Info{
			Index: 3, Name: card.Name, UUID: card.UUID, PCIAddress: card.PCIAddress,
			Capability: card.Capability, Multiprocessors: card.Multiprocessors,
		})
	})
}

func TestStandInHiddenAndLostGPUsAreNotListed(t *testing.T) {
	cards := standin.EightGPUs().GPUs
	for name, c := range map[string]struct {
		env  []string
		lost []int
		want []int
	}{
		"by index":        {env: []string{"CUDA_VISIBLE_DEVICES=6,1"}, want: []int{6, 1}},
		"by UUID":         {env: []string{"CUDA_VISIBLE_DEVICES=" + cards[4].UUID}, want: []int{4}},
		"all hidden":      {env: []string{"CUDA_VISIBLE_DEVICES="}, want: []int{}},
		"lost":            {lost: []int{0, 5}, want: []int{1, 2, 3, 4, 6, 7}},
		"lost and hidden": {env: []string{"CUDA_VISIBLE_DEVICES=0,7"}, lost: []int{0}, want: []int{1}},
	} {
		t.Run(name, func(t *testing.T) {
			machine := standin.EightGPUs()
			machine.Env = c.env
			for _, index := range c.lost {
				machine.GPUs[index].Lost = true
			}
			standin.Run(t, machine, func(*standin.Host) {
				standin.WantEqual(t, "GPUs", standInIndices(machine, standin.Must(gpu.List())), c.want)

				_, err := gpu.Open(len(c.want))
				standin.WantError(t, err, gpu.ErrTooFewGPUs, fmt.Sprint("there is no GPU ", len(c.want)))
			})
		})
	}
}

func TestStandInABadDriverIsExplained(t *testing.T) {
	for name, c := range map[string]struct {
		driver, initCode int
		target           error
		text             string
	}{
		"absent":     {target: gpu.ErrNoDriver, text: "docker run --gpus all"},
		"old":        {driver: 11080, target: gpu.ErrOldDriver, text: "it supports CUDA 11.8, and 12.0 is needed"},
		"stub":       {driver: 13000, initCode: 34, target: gpu.ErrNoDriver, text: "the CUDA toolkit's stub"},
		"no fabric":  {driver: 13000, initCode: 802, target: exit.ErrCUDA, text: "start nvidia-fabricmanager"},
		"mismatched": {driver: 13000, initCode: 803, target: exit.ErrCUDA, text: "reboot after a driver upgrade"},
	} {
		t.Run(name, func(t *testing.T) {
			machine := standin.EightGPUs()
			machine.Driver = c.driver
			standin.Run(t, machine, func(host *standin.Host) {
				host.Inject(standin.Fault{Call: "cuInit", Code: c.initCode})
				_, err := gpu.Open(0)
				standin.WantError(t, err, c.target, c.text)
				_, err = gpu.List()
				standin.WantError(t, err, c.target, c.text)
			})
		})
	}
}

func TestStandInAFailedCallGivesItsNameAndCode(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		dev := standin.Must(gpu.Open(1))
		defer dev.Close()
		open := func() error { return standin.ErrorOf(gpu.Open(0)) }

		for call, do := range map[string]func() error{
			"cuDeviceGetUuid_v2":       open,
			"cuDeviceGetAttribute":     open,
			"cuDevicePrimaryCtxRetain": open,
			"cuMemGetInfo_v2":          func() error { return standin.ErrorOf(dev.FreeBytes()) },
			"cuMemAlloc_v2":            func() error { return standin.ErrorOf(gpu.Alloc[int32](dev, 1)) },
			"cuStreamCreate":           func() error { return standin.ErrorOf(dev.NewStream()) },
			"cuEventCreate":            func() error { return standin.ErrorOf(dev.NewEvent()) },
			"cuModuleLoadData":         func() error { return standin.ErrorOf(dev.Load([]byte("image"))) },
			"cuStreamQuery":            func() error { return dev.NullStream().Wait(t.Context()) },
		} {
			host.Inject(standin.Fault{Call: call, Code: 214})
			err := do()
			host.ClearFaults()

			standin.WantError(t, err, exit.ErrCUDA, call+": stand-in error 214 (CUDA_ERROR_214)", "this GPU is faulty")
			failed, _ := errors.AsType[*gpu.Error](err)
			standin.WantEqual(t, "the error's fields", failed, &gpu.Error{Call: call, Code: 214})
		}
	})
}

func TestStandInClosingADeviceClosesAllThatWasMadeOnIt(t *testing.T) {
	machine := standin.EightGPUs()
	machine.Kernels = map[string][]int{"empty": nil}
	standin.Run(t, machine, func(host *standin.Host) {
		dev := standin.Must(gpu.Open(5))
		stream := standin.Must(dev.NewStream())
		event := standin.Must(dev.NewEvent())
		buffer := standin.Must(gpu.Alloc[float32](dev, 8))
		kernel := standin.Must(standin.Must(dev.Load([]byte("image"))).Kernel("empty"))
		graph := standin.Must(stream.Capture(func() error { return buffer.Zero(stream) }))
		_, _, err := gpu.AllocMapped[int32](dev, 1)
		standin.WantOK(t, err)

		standin.WantOK(t, dev.Close())
		standin.WantEqual(t, "left open", host.Open(), nil)

		for _, err := range []error{
			stream.Wait(t.Context()), event.Record(stream), buffer.Zero(stream), graph.Launch(stream),
			kernel.Launch(stream, gpu.Shape{Blocks: 1, Threads: 1}), standin.ErrorOf(stream.Handle()),
			standin.ErrorOf(dev.NewStream()),
		} {
			standin.WantError(t, err, gpu.ErrClosed)
		}
		standin.WantOK(t, errors.Join(graph.Close(), buffer.Close(), event.Close(), stream.Close(), dev.Close()))
	})
}

func TestStandInAGPUOpenedTwiceIsOneGPU(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		first, second := standin.Must(gpu.Open(2)), standin.Must(gpu.Open(2))
		defer second.Close()
		buffer := standin.Must(gpu.Alloc[int32](second, 2))
		standin.WantOK(t, buffer.Write(standin.Must(first.NewStream()), []int32{3, 4}))

		standin.WantOK(t, first.Close())
		standin.WantEqual(t, "the other's buffer", standInRead(buffer), []int32{3, 4})
	})
}

func TestStandInDoRestoresTheOuterContext(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		outer, inner := standin.Must(gpu.Open(1)), standin.Must(gpu.Open(6))
		defer outer.Close()
		defer inner.Close()

		// The raw call stands for one of another library, which uses whatever context the thread has.
		var totals []int64
		readTotal := func() error {
			_, total, err := cuda.MemoryInfo()
			totals = append(totals, total)
			return err
		}
		standin.WantOK(t, outer.Do(func() error { return errors.Join(readTotal(), inner.Do(readTotal), readTotal()) }))

		want := []int64{host.GPUs[1].MemoryBytes, host.GPUs[6].MemoryBytes, host.GPUs[1].MemoryBytes}
		standin.WantEqual(t, "memory of the current GPU", totals, want)
	})
}
