package standin_test

import (
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// Package gpu refuses such mistakes itself, so the test hides them from it with Wrap.
func TestStandInMisusedMemoryIsRefusedAndReported(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		owner, other := standin.Must(gpu.Open(0)), standin.Must(gpu.Open(1))
		defer owner.Close()
		defer other.Close()
		buffer := standin.Must(gpu.Alloc[uint8](owner, 16))
		pointer := standin.Must(buffer.Pointer())
		zero := func(dev *gpu.Device, bytes int) error {
			return standin.Must(gpu.Wrap(dev, pointer, bytes, nil)).Zero(dev.NullStream())
		}

		standin.WantOK(t, zero(owner, 16))
		standin.WantError(t, zero(other, 16), nil, "CUDA_ERROR_1")
		standin.WantError(t, zero(owner, 17), nil, "CUDA_ERROR_1")
		standin.WantOK(t, buffer.Close())
		standin.WantError(t, zero(owner, 16), nil, "CUDA_ERROR_1")

		standin.WantEqual(t, "misuses", host.Misuses(), []string{
			"cuMemsetD8Async: the memory belongs to another context",
			"cuMemsetD8Async: the bytes are not within a live allocation",
			"cuMemsetD8Async: the bytes are not within a live allocation",
		})
	})
}

func TestStandInOpenListsWhatWasNotClosed(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		dev := standin.Must(gpu.Open(3))
		defer dev.Close()
		standin.Must(dev.NewEvent())
		standin.WantOK(t, standin.Must(gpu.Alloc[uint8](dev, 1)).Close())

		// The stream is the context's null stream.
		standin.WantEqual(t, "open", host.Open(), []string{"context on GPU 3", "event on GPU 3", "stream on GPU 3"})
	})
}

func TestStandInFaultFiresAtTheNthCallOnItsGPU(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		host.Inject(standin.Fault{Call: "cuEvent*", GPU: new(1), Nth: 2, Code: 999})
		var failed [2][3]bool
		for index := range failed {
			dev := standin.Must(gpu.Open(index))
			defer dev.Close()
			for call := range failed[index] {
				_, err := dev.NewEvent()
				failed[index][call] = err != nil
			}
		}
		standin.WantEqual(t, "failed calls by GPU", failed, [2][3]bool{{}, {false, true, false}})
	})
}

func TestStandInNVMLShowsHiddenAndLostGPUs(t *testing.T) {
	machine := standin.EightGPUs()
	machine.GPUs[2].Lost = true
	machine.Env = []string{"CUDA_VISIBLE_DEVICES=0"}
	standin.Run(t, machine, func(*standin.Host) {
		session := standin.Must(health.Open())
		defer session.Close()

		var got []string
		for _, card := range standin.Must(session.GPUs()) {
			got = append(got, card.PCIAddress+card.Unreachable)
		}
		var want []string
		for _, card := range machine.GPUs {
			want = append(want, card.PCIAddress)
		}
		want[2] = "the GPU is lost"
		standin.WantEqual(t, "GPUs", got, want)
	})
}
