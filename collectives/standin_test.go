package collectives_test

import (
	"sync"
	"testing"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// standInRank is one rank of a test on the stand-in driver, with its own GPU and a stream there.
type standInRank struct {
	*collectives.Comm
	t      *testing.T
	stream *gpu.Stream
}

// standInWith returns the usual machine with another release of NCCL, and with some variables set.
func standInWith(release int, env ...string) standin.Machine {
	machine := standin.EightGPUs()
	machine.NCCL = release
	machine.Env = env
	return machine
}

// standInDevices opens the first n GPUs until the test ends.
func standInDevices(t *testing.T, n int) []*gpu.Device {
	var devices []*gpu.Device
	for index := range n {
		dev := standin.Must(gpu.Open(index))
		t.Cleanup(func() { standin.WantOK(t, dev.Close()) })
		devices = append(devices, dev)
	}
	return devices
}

// standInRanks makes a communicator over the first n GPUs.
func standInRanks(t *testing.T, config collectives.Config, n int) []standInRank {
	var ranks []standInRank
	for _, comm := range standin.Must(config.InitAll(t.Context(), standInDevices(t, n))) {
		ranks = append(ranks, standInAdopt(t, comm))
	}
	return ranks
}

// standInAdopt gives comm a stream, and closes comm when the test ends.
func standInAdopt(t *testing.T, comm *collectives.Comm) standInRank {
	t.Cleanup(func() { standin.WantOK(t, comm.Close()) })
	return standInRank{Comm: comm, t: t, stream: standin.Must(comm.Device().NewStream())}
}

// standInEach calls step for all ranks at once.
func standInEach(ranks []standInRank, step func(r standInRank)) {
	var running sync.WaitGroup
	for _, r := range ranks {
		running.Go(func() { step(r) })
	}
	running.Wait()
}

// standInBothModes runs a subtest for blocking communicators, and one for non-blocking ones.
func standInBothModes(t *testing.T, machine standin.Machine, test func(*testing.T, *standin.Host, collectives.Config)) {
	t.Parallel()
	for name, nonBlocking := range map[string]bool{"blocking": false, "non-blocking": true} {
		t.Run(name, func(t *testing.T) {
			standin.Run(t, machine, func(host *standin.Host) {
				test(t, host, collectives.Config{NonBlocking: nonBlocking})
			})
		})
	}
}

// buffer returns memory on the rank's GPU that holds values.
func (r standInRank) buffer(values ...int32) gpu.Buffer[int32] {
	buffer := standin.Must(gpu.Alloc[int32](r.Device(), len(values)))
	standin.WantOK(r.t, buffer.Write(r.Device().NullStream(), values))
	return buffer
}

// wantHolds waits for the rank's work, and then checks a buffer.
func (r standInRank) wantHolds(what string, buffer gpu.Buffer[int32], want ...int32) {
	r.t.Helper()
	standin.WantOK(r.t, r.Wait(r.t.Context(), r.stream))
	got := make([]int32, buffer.Len())
	standin.WantOK(r.t, buffer.Read(r.stream, got))
	standin.WantEqual(r.t, what, got, want)
}

// wantSum checks that the communicator works, and that the numbers which its ranks give add up to want.
func (r standInRank) wantSum(mine, want int32) {
	r.t.Helper()
	buffer := r.buffer(mine)
	standin.WantOK(r.t, collectives.AllReduce(r.Comm, buffer, buffer, collectives.Sum, r.stream))
	r.wantHolds("the sum", buffer, want)
}

// queueSum queues an all-reduce whose result does not matter.
func (r standInRank) queueSum() error {
	buffer := r.buffer(1)
	return collectives.AllReduce(r.Comm, buffer, buffer, collectives.Sum, r.stream)
}
