package nccl_test

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

func TestStandInEveryCollectiveIsRightOnFourGPUs(t *testing.T) {
	for name, c := range map[string]struct {
		machine   standin.Machine
		processes int
		change    func(*plan.Plan)
	}{
		"a process each":   {processes: 4, change: func(*plan.Plan) {}},
		"one thread":       {processes: 1, change: func(p *plan.Plan) { p.Timing.Unalign = 3 }},
		"in graphs":        {processes: 2, change: func(p *plan.Plan) { p.Timing.GraphLaunches = 1 }},
		"non-blocking":     {processes: 2, change: func(p *plan.Plan) { p.Comm.NonBlocking = true }},
		"the oldest NCCL":  {processes: 2, machine: standInWith(21805), change: func(*plan.Plan) {}},
		"on a null stream": {processes: 2, change: func(p *plan.Plan) { p.Devices.NullStream = true }},
		"a thread each": {processes: 1, change: func(p *plan.Plan) {
			p.Devices.Threads, p.Devices.PerThread = 4, 1
			p.Comm.ParallelInit = true
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.machine.GPUs == nil {
				c.machine = standin.EightGPUs()
			}
			standin.Run(t, c.machine, func(*standin.Host) {
				p := standInPlan(4 / c.processes)
				c.change(&p)
				standInOnComm(t, c.processes, p, func(process standInProcess, comm backend.Comm) {
					for _, collective := range plan.Standard() {
						process.verify(comm, process.world, process.series(process.world, collective))
					}
				})
			})
		})
	}
}

func TestStandInEveryOperatorIsRight(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		standInOnComm(t, 1, standInPlan(3), func(process standInProcess, comm backend.Comm) {
			series := process.series(process.world, plan.AllReduce)
			for _, series.Type = range []element.Type{element.Int8, element.BFloat16} {
				for _, series.Op = range element.Ops() {
					process.verify(comm, process.world, series)
				}
			}
		})
	})
}

func TestStandInWrongDataIsFoundOnItsDevice(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		host.Inject(standin.Fault{Call: "ncclAllReduce", GPU: new(5), Effect: standin.Corrupt})
		standInOnComm(t, 1, standInPlan(8), func(process standInProcess, comm backend.Comm) {
			c := process.series(process.world, plan.AllReduce).At(standInCaseBytes)
			wrong := process.wrongData(comm, process.world, c)
			for i := range wrong {
				wrong[i].Text, _, _ = strings.Cut(wrong[i].Text, ":")
			}
			standin.WantEqual(t, "wrong data", wrong, []measure.Wrong{{Device: 5, Count: 1, Text: "first at index 0"}})
		})
	})
}

func TestStandInTheVariableMakesACommunicatorNonBlocking(t *testing.T) {
	standin.Run(t, standInWith(23203, "NCCL_COMM_BLOCKING=0"), func(*standin.Host) {
		standInOnComm(t, 2, standInPlan(1), func(process standInProcess, comm backend.Comm) {
			standin.WantEqual(t, "non-blocking", comm.NonBlocking(), true)
			process.verifySum(comm, process.world)
			process.verify(comm, process.world, process.series(process.world, plan.SendRecv))
		})
	})
}

func TestStandInRepeatReachesEverySlotAndMarksTimeIt(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		standInOnComm(t, 2, standInPlan(1), func(process standInProcess, comm backend.Comm) {
			const first, stride, repeats = 4, 512, 3
			c := process.series(process.world, plan.Broadcast).At(standInCaseBytes)
			lane, device := comm.Lanes()[0], process.Devices()[0]
			dataOf := func(rank int, slot int64) pattern.Spec {
				return pattern.Spec{Kind: pattern.Moved, Type: c.Type, Ranks: c.Ranks, Rank: rank, Round: uint64(slot)}
			}
			for slot := range int64(repeats + 1) {
				send, _ := c.Buffers(0, first+slot*stride)
				standin.WantOK(t, device.Fill(send, dataOf(process.world.Rank(), slot)))
			}

			standin.WantOK(t, errors.Join(lane.Prepare(c), device.ReserveMarks(2), device.Mark(0)))
			standin.WantOK(t, lane.Repeater().Repeat(t.Context(), first, stride, repeats))
			standin.WantOK(t, device.Mark(1))
			if took := standin.Must(device.Elapsed(0, 1)); took <= 0 {
				t.Errorf("the marks are %v apart, want more than 0", took)
			}

			var written []bool
			for slot := range int64(repeats + 1) {
				_, recv := c.Buffers(0, first+slot*stride)
				written = append(written, standin.Must(device.Check(recv, dataOf(c.Root, slot))).Count == 0)
			}
			standin.WantEqual(t, "slots written", written, []bool{true, true, true, false})
		})
	})
}

func TestStandInOneSidedCollectivesAreRight(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		p := standInPlan(2)
		p.Comm.Register = plan.Symmetric
		standInOnComm(t, 2, p, func(process standInProcess, comm backend.Comm) {
			for _, collective := range []plan.Collective{plan.PutPingPong, plan.PutAllToAll, plan.SignalBarrier} {
				process.verify(comm, process.world, process.series(process.world, collective))
			}
			standin.WantEqual(t, "notes", comm.Notes(), nil)
		})
	})
}

func TestStandInWithoutWindowsBuffersAreOnlyRegistered(t *testing.T) {
	standin.Run(t, standInWith(23203, "NCCL_WIN_ENABLE=0"), func(host *standin.Host) {
		p := standInPlan(2)
		p.Comm.Register = plan.Symmetric
		p.Comm.Kernel = 1
		standInOnComm(t, 1, p, func(process standInProcess, comm backend.Comm) {
			if notes := fmt.Sprint(comm.Notes()); !strings.Contains(notes, "registered as by -R 1") {
				t.Errorf("got the notes %s, want one on -R 1", notes)
			}
			err := comm.Ready(t.Context(), process.series(process.world, plan.PutAllToAll))
			standin.WantEqual(t, "the exit code for puts", exit.CodeOf(err), exit.Unsupported)
			err = comm.Ready(t.Context(), process.series(process.world, plan.AllReduce))
			standin.WantEqual(t, "the exit code for a device kernel", exit.CodeOf(err), exit.DeviceAPI)
		})
		standin.WantEqual(t, "registrations", len(host.Calls("ncclCommRegister")), 4)
	})
}

func TestStandInADeviceKernelIsLaunchedOnEachGPU(t *testing.T) {
	const deviceCommBytes, operandsBytes = 16, 40
	machine := standin.EightGPUs()
	machine.Globals = map[string][]int{"nccl_headers": {22902, deviceCommBytes}}
	machine.Kernels = map[string][]int{"all_reduce_plain_float": {deviceCommBytes, operandsBytes}}
	standin.Run(t, machine, func(host *standin.Host) {
		p := standInPlan(2)
		p.Comm.Register = plan.Symmetric
		p.Comm.Kernel = 1
		standInOnComm(t, 1, p, func(process standInProcess, comm backend.Comm) {
			series, lane := process.series(process.world, plan.AllReduce), comm.Lanes()[0]
			standin.WantOK(t, errors.Join(comm.Ready(t.Context(), series), lane.Prepare(series.At(standInCaseBytes))))
			standin.WantOK(t, errors.Join(lane.Enqueue(t.Context(), 8), lane.Wait(t.Context())))
		})

		var got []string
		for _, launch := range host.Calls("cuLaunchKernel") {
			// The operands are the send window and offset, the receive window and offset, and the count.
			_, text, _ := strings.Cut(launch.Args["arguments"], ",")
			var operands [5]uint64
			standin.Must(binary.Decode(standin.Must(hex.DecodeString(text)), binary.NativeEndian, &operands))
			got = append(got, fmt.Sprintf("GPU %d: %d blocks of %d, offsets %d and %d, count %d",
				launch.GPU, launch.Int("blocks"), launch.Int("threads"), operands[1], operands[3], operands[4]))
		}
		standin.WantEqual(t, "launches", got, []string{
			"GPU 0: 16 blocks of 512, offsets 32 and 32, count 256",
			"GPU 1: 16 blocks of 512, offsets 32 and 32, count 256",
		})
	})
}
