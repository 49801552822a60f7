package collectives_test

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// window makes a window over new memory from NCCL's allocator, which holds values.
func (r standInRank) window(values ...int32) (*collectives.Window, gpu.Buffer[int32]) {
	buffer := standin.Must(collectives.Alloc[int32](r.Device(), len(values)))
	standin.WantOK(r.t, buffer.Write(r.stream, values))
	return standin.Must(r.RegisterWindow(r.t.Context(), buffer)), buffer
}

func TestStandInAllocUsesItsDevicesMemory(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		dev := standInDevices(t, 3)[2]
		buffer := standin.Must(collectives.Alloc[int32](dev, 4<<30))
		_, err := collectives.Alloc[uint8](dev, 3<<30)
		standin.WantError(t, err, gpu.ErrOutOfMemory, "allocating 3 GiB on GPU 2, which has 2 GiB free")
		standin.WantError(t, standin.ErrorOf(collectives.Alloc[uint8](dev, 0)), collectives.ErrInvalid)

		standin.WantOK(t, buffer.Close())
		standin.WantEqual(t, "free bytes", standin.Must(dev.FreeBytes()), 18<<30)
	})
}

func TestStandInAPutLandsInThePeersWindow(t *testing.T) {
	standInBothModes(t, standin.EightGPUs(), func(t *testing.T, _ *standin.Host, config collectives.Config) {
		standInEach(standInRanks(t, config, 3), func(r standInRank) {
			next, previous := collectives.Peer{Rank: (r.Rank() + 1) % 3}, collectives.Peer{Rank: (r.Rank() + 2) % 3}
			window, buffer := r.window(int32(r.Rank()), -1, -1)
			standin.WantOK(t, collectives.PutSignal(r.Comm, buffer.Slice(0, 1), next, window, 8, r.stream))
			standin.WantOK(t, collectives.Signal(r.Comm, next, r.stream))
			both := []collectives.Signals{{From: previous, Count: 2}}
			standin.WantOK(t, collectives.WaitSignal(r.Comm, both, r.stream))
			r.wantHolds("the window", buffer, int32(r.Rank()), -1, int32(previous.Rank))

			err := collectives.PutSignal(r.Comm, buffer, next, window, 4, r.stream)
			standin.WantError(t, err, collectives.ErrInvalid, "12 bytes at offset 4 are outside a window of 12")
			err = collectives.WaitSignal(r.Comm, []collectives.Signals{{From: previous}}, r.stream)
			standin.WantError(t, err, collectives.ErrInvalid, "cannot wait for 0 signals")
			standin.WantOK(t, errors.Join(window.Close(), window.Close()))
			err = collectives.PutSignal(r.Comm, buffer, next, window, 0, r.stream)
			standin.WantError(t, err, collectives.ErrClosed)
		})
	})
}

func TestStandInWindowPointersReachEachRank(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(*standin.Host) {
		ranks := standInRanks(t, collectives.Config{}, 2)
		var windows [2]*collectives.Window
		var buffers [2]gpu.Buffer[int32]
		standInEach(ranks, func(r standInRank) { windows[r.Rank()], buffers[r.Rank()] = r.window(1, 2) })

		window, want := windows[0], standin.Must(buffers[1].Slice(1, 2).Pointer())
		standin.WantEqual(t, "bytes", window.Bytes(), 8)
		standin.WantEqual(t, "the peer pointer", standin.Must(window.PeerPointer(1, 4)), want)
		standin.WantEqual(t, "the LSA pointer", standin.Must(window.LSAPointer(1, 4)), want)
		standin.WantError(t, standin.ErrorOf(window.MultimemPointer(0)), collectives.ErrNotAvailable, "NVLink SHARP")
		standin.WantError(t, standin.ErrorOf(window.PeerPointer(1, 8)), collectives.ErrInvalid, "outside a window")
		_, err := ranks[0].RegisterWindow(t.Context(), buffers[0].Slice(1, 2))
		standin.WantError(t, err, collectives.ErrInvalid, "this one is 4 past")

		standin.WantOK(t, standin.ErrorOf(window.Handle()))
		standin.WantOK(t, ranks[0].Close())
		standin.WantError(t, standin.ErrorOf(window.Handle()), collectives.ErrClosed)
	})
}

func TestStandInARefusedWindowLeavesTheCommunicatorGood(t *testing.T) {
	standin.Run(t, standInWith(23203, "NCCL_WIN_ENABLE=0"), func(*standin.Host) {
		standInEach(standInRanks(t, collectives.Config{}, 2), func(r standInRank) {
			window, err := r.RegisterWindow(t.Context(), r.buffer(1))
			standin.WantError(t, err, collectives.ErrNotAvailable, "NCCL_WIN_ENABLE")
			standin.WantOK(t, window.Close())
			r.wantSum(1, 2)
		})
	})
}

// standInWithHeaders returns a machine whose modules say that they were compiled against a release of NCCL's headers.
func standInWithHeaders(release int) standin.Machine {
	const deviceCommBytes = 24
	machine := standin.EightGPUs()
	machine.Globals = map[string][]int{"nccl_headers": {release, deviceCommBytes}}
	return machine
}

func (r standInRank) deviceComm(needs collectives.Requirements) (*collectives.DeviceComm, error) {
	return r.NewDeviceComm(r.t.Context(), standin.Must(r.Device().Load([]byte("image"))), needs)
}

func TestStandInADeviceCommIsCopiedOnceNCCLHasFilledIt(t *testing.T) {
	standInBothModes(t, standInWithHeaders(22902), func(t *testing.T, _ *standin.Host, config collectives.Config) {
		standInEach(standInRanks(t, config, 3), func(r standInRank) {
			deviceComm := standin.Must(r.deviceComm(collectives.Requirements{LSABarriers: 4}))
			argument := standin.Must(deviceComm.Argument())
			standin.WantEqual(t, "bytes", len(argument), 24)
			// The stand-in puts the rank after a handle.
			standin.WantEqual(t, "the rank in it", int(binary.NativeEndian.Uint32(argument[8:])), r.Rank())

			rank, size, err := r.LSATeam()
			standin.WantOK(t, err)
			standin.WantEqual(t, "the LSA rank and size", []int{rank, size}, []int{r.Rank(), 3})
			standin.WantOK(t, deviceComm.Close())
			standin.WantError(t, standin.ErrorOf(deviceComm.Argument()), collectives.ErrClosed)
		})
	})
}

func TestStandInADeviceCommThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		machine standin.Machine
		needs   collectives.Requirements
		target  error
	}{
		"needs the line":     {machine: standin.EightGPUs(), target: collectives.ErrInvalid},
		"no kernel of newer": {machine: standInWithHeaders(23300), target: errors.ErrUnsupported},
		"multimem is not available": {
			machine: standInWithHeaders(23203), needs: collectives.Requirements{Multimem: true},
			target: collectives.ErrNotAvailable,
		},
		"GIN is not available": {
			machine: standInWithHeaders(23203), needs: collectives.Requirements{GIN: collectives.AllRanks},
			target: collectives.ErrNotAvailable,
		},
	} {
		t.Run(want, func(t *testing.T) {
			standin.Run(t, c.machine, func(*standin.Host) {
				r := standInRanks(t, collectives.Config{}, 1)[0]
				deviceComm, err := r.deviceComm(c.needs)
				standin.WantError(t, err, c.target, want)
				standin.WantOK(t, deviceComm.Close())
				r.wantSum(1, 1)
			})
		})
	}
}
