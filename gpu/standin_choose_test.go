package gpu_test

import (
	"errors"
	"testing"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// standInChoice is what one process got from ChooseN.
type standInChoice struct {
	gpus, sharers []int // The GPUs are indices into the machine.
	err           error
}

func standInChoose(t *testing.T, host *standin.Host, processes int, choice gpu.Choice) []standInChoice {
	choices := make([]standInChoice, processes)
	standin.Processes(t, processes, func(world *bootstrap.World) {
		mine := &choices[world.Rank()]
		var devices []*gpu.Device
		devices, mine.err = gpu.ChooseN(t.Context(), world, choice)
		for _, dev := range devices {
			mine.gpus = append(mine.gpus, standInIndices(host.Machine, []gpu.Info{dev.Info()})...)
			mine.sharers = append(mine.sharers, dev.Sharers())
			standin.WantOK(t, dev.Close())
		}
	})
	return choices
}

func TestStandInEachProcessGetsItsOwnGPUs(t *testing.T) {
	for name, c := range map[string]struct {
		env     []string
		choice  gpu.Choice
		want    [][]int
		sharers int
	}{
		"one each": {want: [][]int{{7}, {6}, {5}, {4}, {3}, {2}, {1}, {0}}, sharers: 1},
		"by address": {
			env: []string{"CUDA_DEVICE_ORDER=PCI_BUS_ID"}, want: [][]int{{0}, {1}, {2}}, sharers: 1,
		},
		"four each":  {choice: gpu.Choice{Count: 4}, want: [][]int{{7, 6, 5, 4}, {3, 2, 1, 0}}, sharers: 1},
		"from first": {choice: gpu.Choice{Count: 2, First: new(5)}, want: [][]int{{2, 1}}, sharers: 1},
		"shared": {
			env: []string{"CUDA_VISIBLE_DEVICES=1,4"}, choice: gpu.Choice{Share: true},
			want: [][]int{{6}, {3}, {6}, {3}}, sharers: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			machine := standin.EightGPUs()
			machine.CUDAOrder = []int{7, 6, 5, 4, 3, 2, 1, 0}
			machine.Env = c.env
			standin.Run(t, machine, func(host *standin.Host) {
				var got [][]int
				for _, chosen := range standInChoose(t, host, len(c.want), c.choice) {
					standin.WantOK(t, chosen.err)
					got = append(got, chosen.gpus)
					for _, sharers := range chosen.sharers {
						standin.WantEqual(t, "sharers", sharers, c.sharers)
					}
				}
				standin.WantEqual(t, "GPUs by process", got, c.want)
			})
		})
	}
}

func TestStandInChooseOpensOnlyTheChosenGPU(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		standin.Processes(t, 2, func(world *bootstrap.World) {
			dev := standin.Must(gpu.Choose(t.Context(), world))
			defer dev.Close()
			standin.WantEqual(t, "the GPU's index", dev.Info().Index, world.Rank())
		})
		standin.WantEqual(t, "contexts opened", len(host.Calls("cuDevicePrimaryCtxRetain")), 2)
	})
}

func TestStandInALostGPULeavesTooFew(t *testing.T) {
	machine := standin.EightGPUs()
	machine.GPUs[3].Lost = true
	standin.Run(t, machine, func(host *standin.Host) {
		for _, chosen := range standInChoose(t, host, 8, gpu.Choice{}) {
			standin.WantError(t, chosen.err, gpu.ErrTooFewGPUs, "8 processes x 1 GPU = 8 needed, 7 visible")
		}
	})
}

func TestStandInNoVisibleGPUNamesTheMask(t *testing.T) {
	machine := standin.EightGPUs()
	machine.Env = []string{"CUDA_VISIBLE_DEVICES=9"}
	standin.Run(t, machine, func(host *standin.Host) {
		for _, chosen := range standInChoose(t, host, 2, gpu.Choice{}) {
			standin.WantError(t, chosen.err, gpu.ErrTooFewGPUs, "no GPU is visible", `CUDA_VISIBLE_DEVICES="9"`)
		}
	})
}

func TestStandInOneBusyGPUFailsEveryProcess(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		host.Inject(standin.Fault{Call: "cuDevicePrimaryCtxRetain", GPU: new(5), Code: 46})
		for _, chosen := range standInChoose(t, host, 4, gpu.Choice{Count: 2}) {
			standin.WantError(t, chosen.err, nil, "rank 2 on ", "opening GPU 5", "exclusive mode")

			failed, _ := errors.AsType[*gpu.Error](chosen.err)
			standin.WantEqual(t, "the failed call", failed, &gpu.Error{Call: "cuDevicePrimaryCtxRetain", Code: 46})
			chooseErr, ok := errors.AsType[*gpu.ChooseError](chosen.err)
			if !ok {
				t.Fatalf("got %T, want a *gpu.ChooseError", chosen.err)
			}
			standin.WantEqual(t, "the ranks that failed", chooseErr.Ranks(), []int{2})
		}
	})
}
