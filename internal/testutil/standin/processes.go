package standin

import (
	"sync"
	"testing"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

// Processes runs a job on one host whose processes are goroutines, so that it needs no MPI. It calls process for each
// rank, and returns when all have returned.
func Processes(t testing.TB, size int, process func(world *bootstrap.World)) {
	t.Helper()
	host, err := hosthash.Local()
	check(t, err)
	network := memory.NewNetwork(size)

	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() {
			world := Must(bootstrap.Over(t.Context(), network.Transport(rank), host))
			process(world)
			WantOK(t, world.Close())
		})
	}
	running.Wait()
}
